"""Runs a real changedetection.io or urlwatch on the shop, and keeps its file and when it alerted.

    python -m tests.operations.importers.record changedetection|urlwatch VENV NAME

NAME is a file in `files/`: a .zip for a backup, or else the tool's own file. The tool reaches only loopback.
"""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import requests
import yaml

from tests.entry.cli.running import closed_port
from tests.operations.importers.site import CHANGEDETECTION, EDITS, HOST, RECORDED_ORIGIN, URLWATCH, serve
from tests.support.waiting import wait_until
from tests.support.web import Web

FILES = Path(__file__).with_name("files")
_SET_UP = """
import json, os, sys
from changedetectionio import processors, store
folder, origin, watches = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
data = store.ChangeDetectionStore(folder, include_default_watches=False)
settings = data.data["settings"]["application"]
settings.update(notification_urls=[origin.replace("http", "post") + "/hook"], api_access_token_enabled=False)
settings.update(api_access_token="none", rss_access_token="none")
tag = settings["tags"][data.add_tag("No adverts")]
tag["subtractive_selectors"] = [".advert"]
for path, extras in watches.items():
    restock = extras.pop("restock", None)
    id = data.add_watch(origin + path, extras.pop("tag", ""), extras)
    if restock and hasattr(processors, "save_processor_config"):
        processors.save_processor_config(data, id, {"restock_diff": restock})
    elif restock:
        data.data["watching"][id]["restock_settings"] = restock
data.sync_to_json() if hasattr(data, "sync_to_json") else (tag.commit(), data.commit())
os._exit(0)
"""


def changedetection(venv, folder, web, parts, name):
    quiet = {
        "DISABLE_VERSION_CHECK": "true",
        "ALLOW_IANA_RESTRICTED_ADDRESSES": "true",
        "WEBDRIVER_URL": f"{RECORDED_ORIGIN}/no-browser",  # its default is another host
        "LOGGER_LEVEL": "ERROR",
    }
    environ, port = {"PATH": os.environ["PATH"], "HOME": str(folder), **quiet}, closed_port()
    arguments = folder, RECORDED_ORIGIN, json.dumps(CHANGEDETECTION)
    subprocess.run([venv / "python", "-c", _SET_UP, *arguments], env=environ, check=True)
    command = [venv / "changedetection.io", "-d", folder, "-h", HOST, "-p", str(port)]
    app, session = f"http://{HOST}:{port}", requests.Session()

    def recheck():
        for id, watch in session.get(f"{app}/api/v1/watch").json().items():
            if not watch["url"].endswith("/paused"):
                session.get(f"{app}/api/v1/watch/{id}?recheck=1")

    def check(start=recheck):
        seen = len(web.hits())
        start()
        wait_until(lambda: set(CHANGEDETECTION) - {hit.path for hit in web.hits()[seen:]} == {"/paused"}, 120)
        while len(web.hits()) > seen:  # its notifications are queued
            seen = len(web.hits())
            time.sleep(4)

    started = []
    try:
        check(lambda: started.append(subprocess.Popen(command, env=environ)))
        for edit, change in EDITS.items():
            told = len(web.hits())
            parts.update(change)
            check()
            bodies = (hit.body.decode() for hit in web.hits()[told:] if hit.path.startswith("/hook"))
            yield edit, [re.search(r":18731(/[\w/-]+)", body)[1] for body in bodies]
        if not name.endswith(".zip"):
            session.get(f"{app}/backups/request-backup")  # which saves its file
            wait_until(lambda: list(folder.glob("*.zip")))
            (FILES / name).write_text(
                (folder / "url-watches.json").read_text().replace(str(folder), "/datastore")
            )
            return
        token = re.search(r'csrf_token" value="([^"]+)', session.get(f"{app}/backups/", timeout=60).text)[1]
        session.post(f"{app}/backups/request-backup", {"csrf_token": token})
        wait_until(lambda: list(folder.glob("*.zip")))
        _keep_small(next(folder.glob("*.zip")).read_bytes(), FILES / name)
    finally:
        for process in started:
            process.kill()


def _keep_small(backup, path):
    """Only the first watch keeps its snapshots."""
    with (
        zipfile.ZipFile(io.BytesIO(backup)) as whole,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as kept,
    ):
        first = next(name for name in whole.namelist() if name.endswith("/watch.json")).partition("/")[0]
        for name in whole.namelist():
            if name.endswith(".json") or name.startswith((first, "url-list")):
                kept.writestr(name, whole.read(name))


def urlwatch(venv, folder, web, parts, name):
    jobs = [{"url": RECORDED_ORIGIN + path, **job} for path, job in URLWATCH.items()]
    jobs.append({"name": "Disk", "command": "echo full", "enabled": False})
    (folder / "urls.yaml").write_text(yaml.safe_dump_all(jobs))

    def run(*arguments):
        files = [f"--{kind}={folder / kind}.yaml" for kind in ("urls", "config", "hooks", "cache")]
        command, environ = [venv / "urlwatch", *files, *arguments], {"HOME": str(folder)}
        return subprocess.run(command, env=environ, check=True, capture_output=True, text=True).stdout

    run()
    for edit, change in EDITS.items():
        parts.update(change)
        report = run().replace("The whole shop", ":18731/whole")
        assert "ERROR" not in report, report
        yield edit, re.findall(r"^\d+\. CHANGED: .*:18731(\S+)", report, re.MULTILINE)
    run("--add", f"navigate={RECORDED_ORIGIN}/browser,wait_for=.price,enabled=")  # it writes the file anew
    (FILES / name).write_bytes((folder / "urls.yaml").read_bytes())


def main(tool, venv, name):
    with tempfile.TemporaryDirectory() as folder:
        web = Web()
        web.port = int(RECORDED_ORIGIN.rpartition(":")[2])
        web.listen_on(HOST)
        try:
            run = {"changedetection": changedetection, "urlwatch": urlwatch}[tool]
            alerts = {
                edit: sorted(paths)
                for edit, paths in run(Path(venv, "bin"), Path(folder), web, serve(web), name)
            }
        finally:
            web.stop()
    lines = ",\n".join(f" {json.dumps(edit)}: {json.dumps(paths)}" for edit, paths in alerts.items())
    (FILES / f"{name}.alerts").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
