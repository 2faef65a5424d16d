"""Every way in tells what adding a known target did to it."""

import json
import logging

import azure.functions as func

from pilotfish.entry.client import Client
from pilotfish.entry.functions.app import take_in
from tests.entry.cli.running import Cli
from tests.entry.http.hosting import HttpHost
from tests.storage.conftest import app_on

A, B, C = (f"https://{name}.test/" for name in "abc")
NEW = {"every": "2h", "notify": "https://hooks.test/s3cret-2"}
IN_WORDS = "every: 3600 -> 7200; notify: another secret"


def watching(storage):
    """A differs from NEW, B is the same, and C is unknown."""
    app = app_on(storage)
    assert Client(app).add(A, every="1h", notify="https://hooks.test/s3cret-1") == []
    assert Client(app).add(B, **NEW) == []
    return app


def test_python(storage):
    assert Client(watching(storage)).add(A, B, C, **NEW) == [f"changed {A}: {IN_WORDS}"]


def test_the_command_line(storage, tmp_path):
    watching(storage)
    with Cli(tmp_path, storage) as cli:
        shown = cli("add", A, B, C, "--every", NEW["every"], "--notify", NEW["notify"]).stdout
    assert shown == f"~ {A}  {IN_WORDS}\nAdded 1 target and changed 1; 1 unchanged.\n"


def test_the_api(storage):
    with HttpHost(watching(storage)) as host:
        answer = host.add([{"url": url, **NEW} for url in (A, B, C)])
    settings = {"every": [3600, 7200], "notify": [["https://hooks.test/***"]] * 2}
    assert (answer["accepted"], answer["added"], answer["unchanged"]) == (3, [C], 1)
    assert answer["changed"] == [{"url": A, "settings": settings}]


def test_a_queue_message(storage, caplog):
    body = json.dumps([*({"url": url, **NEW} for url in (A, B, C)), "https://d.test/"])
    with caplog.at_level(logging.INFO, "pilotfish"):
        take_in(watching(storage), func.QueueMessage(id="1", body=body))
    counts = {"added": 1, "changed": 1, "unchanged": 1, "bare_urls": 1}
    assert [json.loads(line) for line in caplog.messages] == [
        {"event": "message_accepted", "id": "1", **counts, "changes": [f"{A}: {IN_WORDS}"]}
    ]
