"""The app under `func start`, wherever Azure Functions Core Tools is installed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.deploy.project import ROOT, read_json
from tests.support.real_proxies import free_port
from tests.support.rig import tree
from tests.support.waiting import wait_until


@pytest.mark.skipif(not shutil.which("func"), reason="Azure Functions Core Tools (func) is not on the PATH")
@pytest.mark.azurite
def test_a_message_ends_in_stored_pages_under_func_start(rig, web, tmp_path):
    shutil.copytree(ROOT / "shared", tmp_path / "shared")
    for name in ("function_app.py", "host.json", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    settings = read_json("local.settings.sample.json")
    settings["Values"] |= {"AzureWebJobsStorage": rig.storage, "PILOTFISH_ALLOW_NETWORKS": "127.0.0.0/8"}
    (tmp_path / "local.settings.json").write_text(json.dumps(settings))
    environment = {name: value for name, value in os.environ.items() if name not in settings["Values"]}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["FUNCTIONS_CORE_TOOLS_TELEMETRY_OPTOUT"] = "1"
    host = subprocess.Popen(
        [shutil.which("func"), "start", "--port", str(free_port())], cwd=tmp_path, env=environment
    )
    try:
        wait_until(lambda: rig.alive() == ["local"], 180)
        url = tree(web, "a", 13)
        rig.app.queues.send("targets", json.dumps({"url": url, "delay": 0}))
        wait_until(lambda: rig.domains() and len(rig.rows(url)) == 13, 60)
        assert b"a.localhost 12" in rig.body(url + "12")
    finally:
        for process in [*psutil.Process(host.pid).children(recursive=True), host]:
            process.kill()
        host.wait()
