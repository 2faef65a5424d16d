"""Alerts across a fleet that loses instances."""

import json
import threading

import pytest

from tests.support.fault_proxy import FaultProxy, Hold
from tests.support.waiting import wait_until


@pytest.mark.parametrize("moment", ["before it is posted", "after it is sent"])
@pytest.mark.azurite
def test_a_kill_between_commit_and_delivery_loses_no_alert(rig, web, moment):
    rig.settings |= {"tick_seconds": 0.5, "lease_seconds": 3}
    url, never = web.url("a"), threading.Event()
    web.route("a", "/", "one")
    web.route("hook", "/", "ok")
    with FaultProxy(rig.storage) as proxy:
        rig.serve_all("one", storage=proxy.connection)
        rig.crawl(url, every="1d", notify=web.url("hook"))
        if moment == "before it is posted":
            proxy.rule = lambda call: (
                Hold(never) if b"Event0" in call.body or b"Alert0" in call.body else None
            )
        else:
            proxy.rule = lambda call: Hold(never) if web.hits("hook") else None
        web.route("a", "/", "two")
        rig.add(url)
        wait_until(lambda: any(call.action for call in proxy.log))
        rig.processes["one"].kill()
    assert len(rig.row(url).versions) == 2
    sent = len(web.hits("hook"))
    assert sent == (moment == "after it is sent")
    rig.serve("two")
    wait_until(lambda: len(web.hits("hook")) > sent)
    alerts = [json.loads(hit.body) for hit in web.hits("hook")]
    assert {(alert["id"], alert["diff"]) for alert in alerts} == {(alerts[0]["id"], "- one\n+ two")}


def test_an_instances_death_and_return_are_each_told_once(rig, web):
    web.route("hook", "/", "ok")
    rig.settings |= {"notify": web.url("hook"), "tick_seconds": 0.5, "lease_seconds": 3}
    rig.serve_all("one", "two")
    rig.processes["two"].kill()
    wait_until(lambda: web.log)
    rig.serve("two")
    wait_until(lambda: len(web.log) > 1 and not rig.app.registry.control().channels)
    assert [json.loads(hit.body)["type"] for hit in web.log] == ["instance_died", "instance_returned"]
