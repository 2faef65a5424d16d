"""Whole jobs, while storage holds deleted names or throttles as Azure does."""

import threading

import pytest
from azure.data.tables import TableClient
from azure.storage.blob import ContainerClient

from tests.entry.cli.running import Cli
from tests.support.azurite import finish_deleting, throttle
from tests.support.rig import fetched, links, tree
from tests.support.waiting import wait_until

pytestmark = pytest.mark.azurite

TEMPLATE = """
def extract(page):
    page.add_row("Items", "🐟" * 256, {f"c{number}": "x" * 1000 for number in range(200)})
    page.add_blob("items", "item.txt", page.text)
    return {f"f{number}": number for number in range(200)}
"""


@pytest.fixture
def cli(connection_string, tmp_path):
    with Cli(tmp_path, connection_string) as running:
        yield running


def statuses(rig, url):
    return [row.status for row in rig.rows(url).values()]


def test_a_domain_is_purged_in_mid_crawl_and_added_again_at_once(rig, web, cli):
    url, go_on = tree(web, "a", 8), threading.Event()
    web.route("a", "/3", lambda hit: go_on.wait(60) and "late")
    rig.add(url)
    wait_until(lambda: web.hits("a", "/3"))
    old = rig.store(url).place
    cli("purge", "a.localhost", "--yes")
    cli("add", url, "--delay", 0)
    go_on.set()
    rig.wait_until_done()
    assert rig.store(url).place != old and statuses(rig, url) == ["visited"] * 8
    assert len(rig.blobs(url)) == 8


@pytest.mark.parametrize("deleted", ["table", "container"])
def test_a_templates_output_waits_for_its_deleted_table_or_container(rig, web, caplog, deleted):
    (rig.folder / "templates").mkdir()
    (rig.folder / "templates" / "items.py").write_text(TEMPLATE, encoding="utf-8")
    web.route("a", "/", "text")
    with (
        TableClient.from_connection_string(rig.storage, "OutItems") as table,
        ContainerClient.from_connection_string(rig.storage, "out-items") as container,
    ):
        if deleted == "table":
            table.create_table()
            table.delete_table()
        else:
            container.create_container()
            container.delete_container()
        rig.add(web.url("a"), template="items")
        wait_until(lambda: "BeingDeleted" in caplog.text)
        finish_deleting(rig.storage)
        rig.wait_until_done()
        assert not rig.row(web.url("a")).template_error
        assert [len(row) for row in table.list_entities()] == [202]
        assert container.download_blob("item.txt").readall() == b"text"


def test_a_crawl_and_a_command_ride_out_throttling(idle_rig, web, cli):
    rig, url = idle_rig, tree(web, "a", 8)
    rig.settings["lease_seconds"] = 60
    rig.start()

    def page(hit):
        throttle(rig.storage, 6)  # longer than the tries for other faults
        return links()

    web.route("a", "/3", page)
    rig.add(url)
    wait_until(lambda: web.hits("a", "/3"))
    assert [each["url"] for each in cli.json("targets")] == [url]
    rig.wait_until_done()
    assert statuses(rig, url) == ["visited"] * 8 and set(fetched(web).values()) == {1}


def test_crawl_waits_for_a_queue_that_is_being_deleted(connection_string, queues, web, cli):
    queues.create("alerts")
    queues.delete("alerts")
    crawl = cli.start("crawl", tree(web, "a", 2), "--delay", 0)
    crawl.wait_for("still deleting")
    finish_deleting(connection_string)
    assert crawl.wait(60) == 0 and fetched(web) == {"/": 1, "/1": 1}, crawl.output
