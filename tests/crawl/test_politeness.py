"""Pace and retries on one instance. tests/system has them under failover."""

import time
from email.utils import formatdate

import pytest

from pilotfish.crawl.frontier.retry import MAX_ATTEMPTS
from tests.support.judge import most_at_once, shortest_gap
from tests.support.rig import fetched, links, tree
from tests.support.waiting import wait_until
from tests.support.web import Reply


def test_the_politest_target_sets_the_pace_of_pages_retries_and_hops(idle_rig, web):
    web.route("a", "/", links("/hop", "/flaky"))
    web.route("a", "/hop", Reply(status=302, headers={"Location": "/end"}))
    web.route("a", "/flaky", lambda hit: Reply(status=500 if len(web.hits("a", "/flaky")) < 3 else 200))
    idle_rig.add(web.url("a"), delay=0.05, concurrency=8)
    idle_rig.add(web.url("www.a.localhost", "/other"), delay=0.4, concurrency=8)
    idle_rig.start()
    idle_rig.wait_until_done()
    assert fetched(web) == {"/": 1, "/other": 1, "/hop": 1, "/end": 1, "/flaky": 3}
    assert shortest_gap(web.log) > 0.3
    assert idle_rig.row(web.url("a", "/flaky")).visited_count == 1


def test_concurrency_is_used_and_not_exceeded(rig, web):
    rig.crawl(tree(web, "a", 25, delay=0.3, children=30), concurrency=5)
    assert most_at_once(web.log) == 5


@pytest.mark.parametrize(("ours", "theirs"), [(0.05, 0.4), (0.4, 0.05)])
def test_the_larger_of_our_delay_and_crawl_delay_applies(rig, web, ours, theirs):
    url = tree(web, "a", 4)
    web.route("a", "/robots.txt", f"User-agent: *\nCrawl-delay: {theirs}")
    rig.crawl(url, delay=ours, concurrency=4)
    assert len(web.log) == 5 and shortest_gap(web.log) > 0.3


def test_retry_after_in_all_its_forms(rig, web):
    forms = {
        "seconds": ("120", 120),
        "date": (formatdate(time.time() + 300, usegmt=True), 240),
        "huge": ("9999999999", 86_000),
        "fraction": ("0.5", 1),
        "past": (formatdate(0, usegmt=True), 0.2),
        "junk": ("1m0s", 0.2),
    }
    for host, (value, _) in forms.items():
        busy = Reply(status=429, headers={"Retry-After": value})
        web.route(host, "/", lambda hit, host=host, busy=busy: "ok" if web.hits(host, "/")[1:] else busy)
    rig.add(*map(web.url, forms))
    for host, (_, wait) in forms.items():
        if wait > 100:
            wait_until(lambda host=host: "Retry-After" in (rig.domain_status(web.url(host))["note"] or ""))
            (hit,) = web.hits(host, "/")
            assert wait <= rig.domain_status(web.url(host))["due"] - hit.started <= 86_460
        else:
            wait_until(lambda host=host: rig.domain_status(web.url(host))["pages"] == {"visited": 1})
            assert shortest_gap(web.hits(host, "/")) >= wait


def test_a_503_slows_the_domain_down_and_it_recovers(rig, web):
    menu = links(*(f"/{number}" for number in range(40)))
    web.route("a", "*", lambda hit: Reply(menu, 503 if len(web.log) in (4, 5) else 200))
    rig.crawl(web.url("a"))
    assert shortest_gap(web.log[4:6]) > 0.45 and shortest_gap(web.log[-10:]) < 0.06
    status = rig.domain_status(web.url("a"))
    assert (status["pages"], status["rate_limits"]) == ({"visited": 41}, 2)


def test_retries_are_bounded_and_permanent_failures_get_none(rig, web):
    web.route("a", "/", links("/down", "/absent"))
    web.route("a", "/down", Reply(status=500))
    rig.crawl(web.url("a"))
    assert fetched(web) == {"/": 1, "/down": MAX_ATTEMPTS, "/absent": 1}
    assert shortest_gap(web.hits("a", "/down")[-2:]) >= 1
    assert {path: row.reason for path, row in rig.rows(web.url("a")).items()} == {
        "/": "",
        "/down": "HTTP 500",
        "/absent": "HTTP 404",
    }
