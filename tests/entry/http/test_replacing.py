"""Replacing a target, or its alert address."""

import pytest

from pilotfish.storage.records.alert_channels import channel_of
from tests.entry.http.hosting import HttpHost
from tests.support.waiting import wait_until
from tests.support.web import Reply

A, B = "https://a.test/1", "https://a.test/2"


def test_a_target_does_not_take_the_place_of_another(host):
    host.add([{"url": A, "every": "1h"}, {"url": B, "every": "2h"}])
    refused = host.call("POST", "targets/replace", json={"url": A, "to": B})
    assert (refused.status_code, "is a target already" in refused.text) == (400, True)
    assert sorted(each["every"] for each in host.get("targets")["targets"]) == [3600, 7200]


def test_what_is_cleared_goes_also_when_the_page_stays_the_same(host):
    host.add({"url": A, "every": "1h", "select": "h1"})
    change = {"url": A, "to": A.replace("//", "//me:pw@"), "clear": ["select"]}
    assert host.call("POST", "targets/replace", json=change).ok
    [target] = host.get("targets")["targets"]
    assert (target["select"], target["every"], [*target["headers"]]) == (None, 3600, ["Authorization"])


def test_a_paused_target_stays_paused_and_a_mask_does_not_follow_it_to_another_site(host):
    host.add({"url": A, "every": "1h", "headers": {"X-Key": "s3cret"}})
    host.call("POST", "targets/pause", json={"targets": [A]})
    move = {"url": A, "to": "https://b.test/"}
    assert (
        host.call("POST", "targets/replace", json=move | {"set": {"headers": ["X-Key: ***"]}}).status_code
        == 400
    )
    assert host.call("POST", "targets/replace", json=move | {"clear": ["headers"]}).ok
    [target] = host.get("targets")["targets"]
    assert (target["url"], target["paused"], target["headers"]) == ("https://b.test/", True, {})


@pytest.mark.parametrize(
    ("url", "settings", "to"),
    [
        ("http://a.test/", {"headers": {"X-Key": "s3cret"}}, "https://a.test/"),
        (A, {"steps": [{"click": "#accept"}]}, "https://b.test/"),
    ],
)
def test_https_on_the_same_host_keeps_a_secret_and_any_site_keeps_clicks(host, url, settings, to):
    [old] = host.add({"url": url, "every": "1h", **settings})["added"]
    assert host.call("POST", "targets/replace", json={"url": old, "to": to}).ok
    [target] = host.get("targets")["targets"]
    assert target["url"].startswith(to) and all(target[name] for name in settings)


@pytest.mark.parametrize("blank", [{"headers": None}, {"headers": ""}, {"body": ""}])
def test_a_blank_takes_nothing_stored_to_another_site(host, blank):
    host.add({"url": A, "every": "1h", **{name: {"X-Key": "s3cret"} for name in blank}})
    [target] = host.get("targets")["targets"]
    host.call("POST", "targets/replace", json={"url": target["url"], "to": "https://b.test/", "set": blank})
    moved = [each for each in host.get("targets")["targets"] if each["domain"] == "b.test"]
    assert not any(each[name] for each in moved for name in blank)


@pytest.mark.parametrize("route", ["targets/edit", "targets", "targets/sync"])
def test_alerts_that_wait_for_a_replaced_address_go_to_the_new_one(rig, web, route):
    url, new = web.url("a"), {"notify": [web.url("new")]}
    web.route("old", "/", Reply(status=500))
    web.route("new", "/", Reply(status=204))
    with HttpHost(rig.app) as host:
        for edition in ("First", "Second"):
            web.route("a", "/", edition)
            host.add({"url": url, "every": "1d", "delay": 0, "notify": web.url("old")})
            host.call("POST", "targets/check", json={"targets": [url]})
            wait_until(
                lambda edition=edition: edition in host.call("GET", "page/body", params={"url": url}).text
            )
        wait_until(lambda: web.hits("old"))
        bodies = {
            "targets/edit": {"targets": [url], "set": new},
            "targets": {"url": url, **new},
            "targets/sync": [{"url": url, "every": "1d", "delay": 0, **new}],
        }
        assert host.call("POST", route, json=bodies[route]).ok
        assert b"Second" in wait_until(lambda: web.hits("new"))[0].body
        wait_until(lambda: not [*rig.app.alerts.waiting.starting_with(channel_of(web.url("old")))])
        wait_until(lambda: host.get("target", url=url)["state"] == "ok")


def test_a_dry_run_refuses_alike_and_changes_nothing(host):
    host.add({"url": A, "every": "1h", "headers": {"X-Key": "s3cret"}})
    for to, status in ((B, 202), ("https://b.test/", 400)):
        reply = host.call("POST", "targets/replace", json={"url": A, "to": to, "dry_run": True})
        assert reply.status_code == status
    assert [each["url"] for each in host.get("targets")["targets"]] == [A]
