import json
import threading

import pytest

from pilotfish import Client
from tests.support.rig import links, tree
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


def alerts(web):
    return [json.loads(hit.body) for hit in web.hits("hook")]


@on_both_stores
def test_one_alert_comes_when_every_domain_that_an_add_reaches_has_ended(rig, web):
    client, release = Client(rig.app), threading.Event()
    web.route("hook", "/", Reply(status=204))
    web.route("b", "/", links(web.url("far.b.localhost")))
    web.route("far.b.localhost", "/", lambda hit: release.wait(30) and links("/missing"))
    web.route("old", "/", Reply(status=301, headers={"Location": tree(web, "new", 2)}))
    urls = tree(web, "a", 4), web.url("b"), web.url("old")
    client.add(*urls, delay=0, scope="subdomains", on_finish=[web.url("hook")])

    assert client.wait("a.localhost", "old.localhost", timeout=60)["visited"] == 6
    wait_until(lambda: web.hits("far.b.localhost", "/"))
    with pytest.raises(TimeoutError):
        client.wait(web.url("b"), timeout=0.7)
    assert not alerts(web)
    release.set()
    counts = client.wait(timeout=60)
    assert (counts["domains"], counts["visited"], counts["failed"], counts["redirected"]) == (5, 8, 1, 1)
    wait_until(lambda: alerts(web) and rig.app.registry.control().finishing is None)
    assert [(each["type"], each["fields"]) for each in alerts(web)] == [("crawl_finished", counts)]
    assert "hook" not in json.dumps(client.status()["domains"])

    client.add(urls[0])  # the setting stays with the target
    wait_until(lambda: len(alerts(web)) == 2)
    assert alerts(web)[1]["fields"]["visited"] == 4


def test_a_paused_crawl_has_not_ended_and_each_pass_on_a_schedule_ends(idle_rig, web):
    rig, client, url = idle_rig, Client(idle_rig.app), tree(web, "a", 3)
    rig.settings["lease_seconds"] = 3  # a domain that is never at rest is announced after a lease
    web.route("hook", "/", Reply(status=204))
    client.add(url, delay=0, depth=2, every="1s", on_finish=[web.url("hook")])
    assert client.pause(url) == 1
    rig.start()
    assert client.wait(timeout=60)["paused"]
    rig.wait_for_ticks()
    assert not alerts(web)
    assert client.resume("a.localhost") == 1
    wait_until(lambda: len(alerts(web)) >= 2, 60)
    assert {each["fields"]["visited"] for each in alerts(web)} == {3}
    assert client.remove(url) == 1
    wait_until(lambda: client.status()["domains"][0]["targets"] == 0)
