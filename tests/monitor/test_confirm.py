"""`--confirm`: a change counts once a second request has seen it."""

from dataclasses import replace

import pytest

from pilotfish.monitor.confirmation import Confirmation
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.visit import Visit
from pilotfish.urls.url import parse_url
from tests.monitor.test_pages import feed
from tests.support.proxy import HttpProxy
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


def in_turn(*replies):
    """The last one stays."""
    left = list(replies)
    return lambda hit: left.pop(0) if len(left) > 1 else left[0]


@on_both_stores
def test_a_page_that_is_wrong_once_sends_nothing_and_a_lasting_change_one_alert(rig, web, hook, check):
    right = "<p id=price>£10"
    web.route("a", "/closed", "<p id=price>Closed")
    check(right, confirm=True, select="#price", notify=hook.url)
    for wrong in ("<p id=price>£0", "<p>Oops", Reply(status=302, headers={"Location": "/closed"})):
        check(in_turn(wrong, right))
    assert hook.alerts == [] and len(rig.blobs(web.url("a"))) == 1 and len(web.hits("a", "/")) == 7

    check("<p id=price>£9")
    check("<p id=price>£9")
    assert [alert["diff"] for alert in hook.alerts] == ["- £10\n+ £9"] and len(web.hits("a", "/")) == 10
    first, second = web.hits("a", "/")[7:9]
    assert second.started - first.started >= 2


def test_a_page_that_flips_is_reported_once_with_what_to_ignore(web, hook, check):
    one, other = "<p>Pot<p>Banner (A)", "<p>Pot<p>Banner (B)"
    check(one, confirm=True, notify=hook.url)
    for replies in ((other, one), (other, one), (other, other)):
        check(in_turn(*replies))
    (alert,) = hook.alerts
    assert (alert["type"], alert["diff"]) == ("page_unstable", "- Banner (A)\n+ Banner (B)")
    check(one, ignore=alert["fields"]["ignore"])
    asked = len(web.hits("a", "/"))
    check(other)
    assert len(hook.alerts) == 1 and len(web.hits("a", "/")) == asked + 1


def test_a_feeds_entry_is_confirmed_through_another_proxy(rig, web, hook, check):
    with HttpProxy("p1") as one, HttpProxy("p2") as two:
        rig.add_proxies(one.url, two.url)
        check(feed(1), confirm=True, notify=hook.url)
        check(in_turn(feed(9, 1), feed(1)))
        check(feed(2, 1))
    assert [alert["title"] for alert in hook.alerts] == ["Post 2"]
    proxies = [hit.headers["via"] for hit in web.hits("a", "/")]
    assert len(proxies) == 5 and proxies[1] != proxies[2] and proxies[3] != proxies[4]


def test_a_kill_between_the_two_requests_loses_nothing(idle_rig, web, hook, recheck):
    rig = idle_rig
    rig.settings["lease_seconds"] = 3
    rig.serve_all("one")
    web.route("a", "/", in_turn("one", "two", Reply(delay=60), "two"))
    recheck(confirm=True, notify=hook.url)
    rig.add(web.url("a"))
    wait_until(lambda: len(web.hits("a", "/")) == 3)
    rig.processes["one"].kill()
    rig.processes["one"].wait()
    rig.start("one")
    hook.wait_for(1)
    recheck()
    assert [alert["diff"] for alert in hook.alerts] == ["- one\n+ two"]


def outcomes(responses):
    """What each check comes to, for a page that began as "a" and answers with these in turn."""
    row, told = PageRow("0", "http://a.test/", "", compare_hash="a"), []
    visit = first = Visit(parse_url(row.url), "0")
    for digest in responses:
        row.visited_count += visit is first
        confirmation = Confirmation(Visit.load(visit.dump()), row, "", 0)
        if not confirmation.doubts_content(digest, str) and digest != row.compare_hash:
            row = replace(row, compare_hash=digest)
            told.append(digest)
        told += ["unstable"] * len(confirmation.alerts)
        visit = confirmation.again or first
    return told


@pytest.mark.parametrize(
    ("responses", "expected"),
    [
        ("ba" + "ca" + "a", []),
        ("ba" + "bb", ["b"]),
        ("bcb", ["b"]),
        ("bcd", ["d"]),
        ("bb" + "aa" + "bb", ["b", "a", "b"]),  # stock that comes and goes
        ("ba" * 9, ["unstable"]),
        ("ba" * 2 + "bb" * 4 + "a" + "bb" * 4, ["unstable"]),
        ("ba" * 2 + "bb" * 5 + "aa" + "b", ["unstable", "b"]),
        ("ba" * 2 + "cc", ["unstable", "c"]),
        ("ba" + "a" * 60 + "ba", []),
        ("ba" * 2 + "a" * 60 + "bb", ["unstable", "b"]),
    ],
)
def test_what_counts_as_a_change(responses, expected):
    assert outcomes(responses) == expected
