"""What the commands say when things are not well."""

import json
import re
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from pilotfish.storage.tables import Write
from tests.entry.cli.running import site
from tests.entry.http.hosting import HttpHost
from tests.support.waiting import wait_until
from tests.support.web import Reply


def test_a_mostly_refused_domain_is_failing_wherever_one_looks(cli, web, app):
    url = site(web, "a", 3)
    for number in range(3):
        web.route("a", f"/{number}", Reply(status=403))
    summary = cli("crawl", url, "--delay", 0).stdout
    assert re.match(r"Finished after .*, but 3 pages failed and 1 domain is failing\.\n", summary)
    assert "`pilotfish retry`" in summary
    with HttpHost(app) as host:
        record = host.get("domain", name="a.localhost")
    assert record["state"] == "failing"
    assert record["reason"].startswith("3 of 4 pages failed")
    for text in (summary, cli("status").stdout, cli("doctor").stdout):
        assert re.search(rf"failing.*: {re.escape(record['reason'])}", text)


def test_only_a_late_watch_reads_late(cli, app):
    def report(seconds_ago):
        summary = json.dumps({"next_check": time.time() - seconds_ago, "late": 0})
        values = {"Working": False, "Due": time.time() - 46, "Summary": summary}
        app.registry.rows.write(Write("amend", app.registry.domain("a.localhost").key, values))

    cli("add", "http://a.localhost/", "--every", "15s")
    report(1)
    assert "watching: next check due now" in cli("status").stdout
    report(125)
    doctor = cli("doctor", status=1).stdout
    assert "1 late, such as a.localhost: a check is 2 min overdue; no instance is running it" in doctor
    assert "none held up" not in doctor


@pytest.mark.azurite
def test_frozen_storage_is_reported_and_status_gives_up(cli):
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        address = f"127.0.0.1:{frozen.getsockname()[1]}"
        cli.env["AzureWebJobsStorage"] = re.sub(r"127\.0\.0\.1:\d+", address, cli.env["AzureWebJobsStorage"])
        status, *others = (cli.start(*words.split()) for words in ("status", "serve", "crawl a.localhost"))
        assert status.wait(60) == 1
        assert "Error: storage has not answered for 2" in status.output
        for command in (status, *others):
            assert re.search(r"Storage has not answered for \d s", command.output)
        assert [command.poll() for command in others] == [None, None]


def test_a_locked_built_in_store_is_reported_and_so_is_its_return(bare_cli):
    serve = bare_cli.start("serve")
    serve.wait_for("is running")
    with closing(sqlite3.connect(bare_cli.folder / ".pilotfish/store/pilotfish.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")  # as a process that is suspended in mid-write
        add = bare_cli.start("add", "http://a.localhost/")
        wait_until(lambda: all("Storage has not answered" in each.output for each in (serve, add)))
        assert bare_cli("export").stdout == ""
    serve.wait_for("Storage answers again")
    assert add.wait(60) == 0
