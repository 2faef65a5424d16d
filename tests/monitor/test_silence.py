"""Watches that would have said nothing, or the wrong thing."""

import time
from email.utils import formatdate

import pytest

from tests.monitor.test_entries import THREE, TWO, atom, rss, trees
from tests.support.waiting import wait_until
from tests.support.web import Reply

CONSENT = "<!doctype html><title>Before you go on</title><p>May we use cookies?"


def test_a_price_needs_no_template_and_small_steps_add_up_past_the_history(hook, check):
    rules = {"select": ".price", "when": "price fell by 10% since last alert", "history": 1}
    for price in (100, 96, 93, 90, 85):
        check(f"<p>$5<p class=price><del>$120</del> ${price}", notify=hook.url, **rules)
    assert [(alert["type"], alert["fields"]["price"]) for alert in hook.alerts] == [("page_changed", 90)]


def test_a_condition_that_cannot_hold_is_reported_once_and_stops_no_other(web, hook, check):
    def page(price):
        tag = f'"{price}"'
        reply = Reply(f"<p>${price}", headers={"ETag": tag})
        return lambda hit: Reply(status=304) if hit.headers.get("if-none-match") == tag else reply

    check(page(10), notify=hook.url, when="price fell")
    check(page(10), when=["price fell", "prise rose"])
    assert hook.types == ["target_failing"] and 'did you mean "price"?' in hook.alerts[0]["message"]
    check(page(9))
    check(page(9), when="price fell")
    assert hook.types == ["target_failing", "page_changed", "target_recovered"]


def test_a_watch_that_was_never_vetted_is_told_only_at_a_change(rig, web, hook):
    """As after an upgrade: its scheduled checks meet a futile condition that nobody has just given."""
    rig.app.templates.save("shop", b'match = ["*"]\nfields.stock = "p"')
    web.route("a", "/", "<p>yes")
    rig.add(web.url("a"), every="1s", when="stock changed", notify=hook.url)
    wait_until(lambda: len(web.hits("a", "/")) > 1)
    rig.app.templates.save("shop", b'match = ["*"]\nfields.left = "p"')
    wait_until(lambda: "left" in rig.row(web.url("a")).current.fields)
    asked = len(web.hits("a", "/"))
    wait_until(lambda: len(web.hits("a", "/")) > asked + 1)
    assert hook.alerts == []
    web.route("a", "/", "<p>no")
    assert 'there is no field "stock"' in hook.wait_for(1)["message"]


@pytest.mark.parametrize(("when", "types"), [("price fell", []), ("prise fell", ["target_failing"])])
def test_a_crawl_is_told_if_no_page_fits(web, hook, check, when, types):
    web.route("a", "/pot", "<p>$5")
    check('<a href="/pot">Pot</a>', depth=1, when=when, notify=hook.url)
    assert hook.types == types


@pytest.mark.parametrize(
    ("write", "stand_in"), [(rss, CONSENT), (atom, Reply(status=302, headers={"Location": "/consent"}))]
)
def test_a_page_that_stands_in_for_a_feed(web, hook, check, write, stand_in):
    web.route("a", "/consent", CONSENT)
    for reply in (write(trees(TWO)), stand_in, stand_in, stand_in, write(trees(THREE))):
        check(reply, notify=hook.url)
    assert sorted(hook.types) == ["feed_entry", "target_failing", "target_recovered"]
    assert [alert["title"] for alert in hook.alerts if alert["type"] == "feed_entry"] == ["Cedar"]


def test_a_date_in_the_future(hook, check):
    check(
        Reply("one", headers={"Last-Modified": formatdate(time.time() + 3e7, usegmt=True)}), notify=hook.url
    )
    changed = Reply("two", headers={"Last-Modified": formatdate(usegmt=True)})
    check(lambda hit: Reply(status=304) if "if-modified-since" in hit.headers else changed)
    assert [alert["diff"] for alert in hook.alerts] == ["- one\n+ two"]
