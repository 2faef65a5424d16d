"""Killing every process just after the built-in store has said yes. KILL_ROUNDS=100 is the long form."""

import json
import os
import re
import signal
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from urllib.request import Request, urlopen

import pytest

from tests.entry.cli.running import Cli
from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")

ROUNDS = int(os.environ.get("KILL_ROUNDS", 6))


class Serve:
    def __init__(self, cli):
        self._process, self.killed = cli.start("serve", "--port", 0), threading.Event()
        self._process.wait_for("is running")
        self._api = re.search(r"(http://\S+)/dashboard", self._process.output)[1]

    def post(self, route, body):
        request = Request(
            f"{self._api}/{route}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        urlopen(request).close()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.killed.set()


def test_nothing_acknowledged_is_lost_and_no_alert_changes_its_id(tmp_path, web):
    watch, names, ids, edition = web.url("watch"), {}, defaultdict(set), 0

    def receive(hit):
        alert = json.loads(hit.body)
        is_new = alert["diff"] not in ids
        ids[alert["diff"]].add(alert["id"])
        if is_new:  # in turn before the sender has its answer, and as it takes it in
            serve.kill() if edition % 2 else threading.Timer(0.002, serve.kill).start()
        return "ok"

    web.route("*", "/", "text")
    web.route("watch", "/", lambda hit: f"Edition {edition}")
    web.route("hook", "/", receive)
    with Cli(tmp_path) as cli:
        cli.env |= {"PILOTFISH_ALLOW_NETWORKS": "127.0.0.0/8", "PILOTFISH_TICK_SECONDS": "0.5"}
        cli.env["PILOTFISH_LEASE_SECONDS"] = "3"
        cli("crawl", watch, "--every", "1d", "--delay", 0, "--notify", web.url("hook"))
        for number in range(ROUNDS):
            serve, url = Serve(cli), web.url(f"site{number // 3}")
            if number % 3 == 2:
                edition += 1
                cli("check", watch)
                assert serve.killed.wait(120)
            else:
                names[url] = f"Name {number}"
                if number % 3 == 0:
                    serve.post("targets", {"url": url, "depth": 0, "name": names[url]})
                else:
                    serve.post("targets/edit", {"targets": [url], "set": {"name": names[url]}})
                serve.kill()
            assert {
                each["url"]: each["name"] for each in cli.json("targets") if each["url"] != watch
            } == names

        serve = Serve(cli)
        wait_until(
            lambda: len(cli("export", "--status", "visited").stdout.splitlines()) == len(names) + 1, 120
        )
        wait_until(lambda: not cli.json("status")["undelivered"], 60)
        assert len(cli.json("show", watch)["versions"]) == min(30, edition + 1)
    assert list(ids) == [f"- Edition {number}\n+ Edition {number + 1}" for number in range(edition)]
    assert all(len(each) == 1 for each in ids.values())
    assert len(web.hits("hook")) > edition, "no alert was sent a second time"
