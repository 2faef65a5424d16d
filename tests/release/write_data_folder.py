"""Writes data_folder.tar.xz and data_folder.json by running the commands of release 1c1f864.

It must run at that commit. Copy it, data_folder.py and folder_sites.py, as they were when the fixture was
added, into tests/release/ of a checkout:

PYTHONPATH=shared python -m tests.release.write_data_folder
"""

import json
import lzma
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from urllib.request import urlopen

from azure.storage.queue import QueueClient

import pilotfish
from tests.cli.running import ROOT, Cli
from tests.release import sites
from tests.release.data_folder import ANSWERS_FILE, ARCHIVE, WRITTEN_AT, readings, records, set_clock
from tests.release.folder_sites import (
    ALERT_QUEUE,
    DIGEST,
    LISTING_TEMPLATE,
    NEWS,
    QUIET,
    SMALL,
    UNFINISHED_WARC,
    WAITING_PATHS,
    WATCHES,
    FolderSites,
)
from tests.release.sites import PAGES, QUEUED, UNFINISHED, WARC, url
from tests.support.waiting import wait_until
from tests.support.web import Reply

RELEASE = "1c1f864"
# Azurite's files name their folder, and an instance's row names its host.
FOLDER = Path("/tmp/example")
HOST_NAME = "import socket\nsocket.gethostname = lambda: 'example'\n"
# Azurite dates blobs and messages by its own clock.
NODE_CLOCK = """
const Real = Date, now = () => Real.now() + %d;
globalThis.Date = new Proxy(Real, {
  construct: (_, given) => new Real(...(given.length ? given : [now()])),
  get: (_, name) => (name === "now" ? now : Real[name]),
});
"""


def watch(cli, world):
    """Three editions of each watch. Returns the cursors from before the last."""
    (FOLDER / "templates").mkdir()
    cli.write("templates/jobs.py", sites.PYTHON_TEMPLATE)
    templates = {**sites.TOML_TEMPLATES, "kettles": LISTING_TEMPLATE}
    cli("templates", "add", *(cli.write(f"{name}.toml", source) for name, source in templates.items()))
    cli("proxies", "add", cli.write("proxies.txt", "\n".join(sites.PROXY_LINES)))
    cli("crawl", url(PAGES), *map(url, SMALL), "--delay", 0)
    cli("crawl", url(WARC), "--delay", 0, "--blobs", "warc")
    watches = cli.write("watches.json", json.dumps([{"url": each, **WATCHES[each]} for each in WATCHES]))
    for world.edition in (1, 2, 3):
        if world.edition == 3:
            cursors = {
                "all": records(cli, "changes")[-1]["cursor"],
                "one_domain": records(cli, "changes", "--domain", NEWS)[-1]["cursor"],
            }
        cli("crawl", "--from", watches, "--delay", 0, "--tag", "watch")
    assert cursors["all"].startswith("s"), "it should name a stored row"
    return cursors


def interrupt_crawls(cli, world):
    """Returns the events, which only the HTTP API lists."""
    for host, blobs in ((UNFINISHED, "page"), (UNFINISHED_WARC, "warc")):
        for path in WAITING_PATHS:
            world.web.route(host, path, Reply(delay=600))
        cli("add", url(host), "--delay", 0, "--blobs", blobs)
    serve = cli.start("serve", "--port", 0)
    serve.wait_for("is running")
    with urlopen(re.search(r"(http://\S+)/dashboard", serve.output)[1] + "/events?limit=200") as reply:
        events = json.load(reply)["events"]
    wait_until(lambda: all(world.web.hits(host, WAITING_PATHS[0]) for host in (UNFINISHED, UNFINISHED_WARC)))
    serve.terminate()
    assert serve.wait(60) == 0
    return events


def fill(cli, client, world):
    cursors = watch(cli, world)
    events = interrupt_crawls(cli, world)
    connection = cli("storage", "--print").stdout.strip()
    QueueClient.from_connection_string(connection, "targets").send_message(url(QUEUED), time_to_live=-1)
    unread = QueueClient.from_connection_string(connection, ALERT_QUEUE).peek_messages(32)
    return {
        "cursors": cursors,
        "changes": records(cli, "changes", "--after", cursors["all"]),
        "events": [event["id"] for event in events],
        "held": {
            address: [event["id"] for event in reversed(events) if event["url"] == address]
            for address in (QUIET, DIGEST)
        },
        "unread": [message.content for message in unread],
        "readings": readings(cli, client),
    }


def pack():
    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = int(WRITTEN_AT.timestamp())
        return None if "__pycache__" in member.name else member

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for name in (".pilotfish", "templates"):
            archive.add(FOLDER / name, name, filter=anonymous)
    written = lzma.decompress(ARCHIVE.read_bytes()) + ANSWERS_FILE.read_bytes()
    for private in (socket.gethostname(), Path.home(), ROOT, sys.prefix):
        assert not re.search(rf"(?<![\w+/]){re.escape(str(private))}\b".encode(), written), private


def main():
    subprocess.run(["git", "diff", "--exit-code", "--stat", RELEASE, "--", "shared"], cwd=ROOT, check=True)
    FOLDER.mkdir()
    try:
        os.chdir(FOLDER)
        Path("clock.cjs").write_text(NODE_CLOCK % (1000 * (WRITTEN_AT.timestamp() - time.time())))
        os.environ["NODE_OPTIONS"] = f"--require {FOLDER / 'clock.cjs'}"
        with Cli(FOLDER) as cli, FolderSites() as world:
            set_clock(cli, WRITTEN_AT, HOST_NAME)
            cli.env["PILOTFISH_ALLOW_NETWORKS"] = "127.0.0.0/8"
            with pilotfish.connect() as client:
                answers = fill(cli, client, world)
        ANSWERS_FILE.write_text(json.dumps(answers, indent=0) + "\n")
        pack()
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
