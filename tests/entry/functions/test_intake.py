"""Work that arrives on the `targets` queue, sent with the plain SDK."""

import json

import pytest
from azure.storage.queue import QueueClient, TextBase64EncodePolicy

from pilotfish.operations.targets import list_targets
from tests.support.rig import fetched, tree
from tests.support.waiting import wait_until

pytestmark = pytest.mark.azurite


def send(rig, text, queue="targets", **options):
    with QueueClient.from_connection_string(
        rig.storage, queue, api_version="2025-01-05", **options
    ) as client:
        client.send_message(text)


@pytest.mark.parametrize("options", [{}, {"message_encode_policy": TextBase64EncodePolicy()}])
def test_a_message_ends_in_stored_pages_without_waiting_for_a_tick(idle_rig, web, options):
    idle_rig.settings |= {"tick_seconds": 600, "lease_seconds": 1200}
    idle_rig.start()
    bare, crawled = tree(web, "a", 4), tree(web, "b", 4)
    send(idle_rig, bare, **options)
    send(idle_rig, json.dumps([{"url": crawled, "delay": 0}]), **options)
    wait_until(
        lambda: len(idle_rig.domains()) == 2 and idle_rig.rows(bare) and len(idle_rig.rows(crawled)) == 4
    )
    idle_rig.wait_until_done()
    assert b"a.localhost 0" in idle_rig.body(bare) and fetched(web, "a") == {"/": 1}


def test_a_bare_url_refetches_just_that_page_of_a_crawl(rig, web):
    url = tree(web, "a", 4)
    rig.crawl(url)
    send(rig, url)
    wait_until(lambda: rig.row(url).visited_count == 2)
    rig.wait_until_done()
    assert (
        fetched(web) == {"/": 2, "/1": 1, "/2": 1, "/3": 1} and next(list_targets(rig.app))["depth"] is None
    )


def test_bad_messages_are_kept_with_their_reasons(rig, web):
    send(rig, json.dumps([web.url("a"), {"url": web.url("a"), "dept": 1, "header": "Key: s3cret"}]))
    send(rig, json.dumps({"url": web.url("a"), "template": "absent"}))
    send(rig, web.url("a"), "crawl-one")
    rig.app.queues.send("crawl-one-poison", "{}")
    wait_until(lambda: len(rig.status()["rejected"]) == 4)
    shown = json.dumps(rig.status())
    for reason in ("item 2", "depth", "no template", "not a crawl message", "kept failing"):
        assert reason in shown
    assert "s3cret" not in shown and rig.domains() == []


def test_a_good_message_that_was_poisoned_by_an_outage_is_still_added(rig, web):
    url = tree(web, "a", 1)
    rig.app.queues.send("targets-poison", json.dumps({"url": url, "delay": 0}))
    wait_until(lambda: rig.domains() and rig.rows(url))
    assert rig.status()["rejected"] == []


def test_with_no_instance_alive_work_waits(idle_rig, web):
    url = tree(web, "a", 4)
    idle_rig.add(url)
    assert "No instance is alive" in idle_rig.status()["warnings"][0]
    assert idle_rig.story(url)["status"] == "new"
    idle_rig.start()
    idle_rig.wait_until_done()
    assert len(idle_rig.rows(url)) == 4
