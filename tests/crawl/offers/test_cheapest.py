"""The conditions "becomes cheapest" and "no longer cheapest"."""

import random
from dataclasses import replace

import pytest

from pilotfish.crawl.offers.index import _put_all
from pilotfish.crawl.offers.sources import Sources
from tests.crawl.offers.market import KETTLE, RULES, Market
from tests.crawl.offers.test_prices import turn_back
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply

WON, LOST = "became_cheapest", "no_longer_cheapest"


@on_both_stores
def test_a_rivals_change_alerts_once_and_adding_shops_never(market):
    url = market.watch_own(20, name="Ours", tags=["kitchen"])
    for shop, price in (("dear", 30), ("cheap", 10)):
        market.watch(shop, price)
    market.check("own")
    assert market.alerts == []

    market.change("cheap", price=25)
    market.change("dear", price=21)
    market.change("dear", price=19.5)
    market.change("own", price=19.75)
    market.change("own", price=15)
    market.check("dear")
    assert market.told == [(WON, 20, "cheap"), (LOST, 20, "dear"), (WON, 15, "dear")]
    lost = market.alerts[1]
    assert lost["message"] == (
        "No longer the cheapest: own.localhost asks 20.00 EUR, and dear.localhost asks 19.50 EUR. "
        f"See {market.web.url('dear', '/kettle')}"
    )
    assert (lost["url"], lost["name"], lost["tags"]) == (url, "Ours", ["kitchen"])
    assert (lost["old_fields"]["rival_price"], lost["fields"]["rival_price"]) == (21, 19.5)
    assert len({alert["id"] for alert in market.alerts}) == len(market.alerts) == 3


@pytest.mark.parametrize(("rule", "kind"), [(RULES[0], WON), (RULES[1], LOST)])
def test_each_rule_works_alone_and_beside_others(market, rule, kind):
    market.watch("rival", 10)
    market.watch_own(20, when=[rule, "price < 2"])
    for price in (5, 20, 1):
        market.change("own", price=price)
    assert [each[0] for each in market.told] == [kind] * (1 + (kind == WON))
    assert [alert["type"] for alert in market.alerts].count("page_changed") == 1


def test_stock_counts_and_a_tie_is_the_first_ones(market):
    market.watch("rival", 10)
    market.watch_own(20)
    market.change("own", price=10)
    assert market.told == []
    market.change("rival", in_stock=False)
    market.change("rival", in_stock=True)
    market.change("own", in_stock=False)
    assert market.told == [(WON, 10, "rival"), (LOST, 10, "rival")]
    assert "rival.localhost is sold out (at 10.00 EUR)" in market.alerts[0]["message"]


def test_a_rival_has_gone_only_once_that_has_lasted(market):
    market.watch("rival", 10)
    market.watch_own(20)
    market.change("rival", reply=Reply(status=404))
    market.change("rival", reply=None)
    assert market.told == []
    market.sell("rival", reply=Reply(status=404))
    market.check("rival", times=4)
    market.change("rival", reply=None)
    assert market.told == [(WON, 20, "rival"), (LOST, 20, "rival")]
    assert "rival.localhost no longer offers it (it was 10.00 EUR)" in market.alerts[0]["message"]


def test_only_a_group_or_a_gtin_in_the_same_currency_makes_a_rival(market):
    market.watch_own(20, group="Kettles")
    market.watch("namesake", 30, gtin=None)
    market.watch("grouped", 30, "/pot", gtin=None, group="kettles")
    market.sell("abroad", currency="CHF")
    market.watch("abroad", 30)
    for shop, path in (("namesake", "/kettle"), ("abroad", "/kettle"), ("grouped", "/pot")):
        market.change(shop, path, price=5)
    assert market.told == [(LOST, 20, "grouped")]


def test_a_rule_that_can_have_no_rivals_says_so(market):
    market.watch_own(20, gtin=None)
    (target,) = market.client.targets()
    assert "there is no GTIN" in target["problem"]


def test_a_rival_that_no_longer_counts_hides_no_change(market, rig):
    market.watch("removed", 10)
    old = market.watch("old", 11)
    market.watch("rival", 30)
    market.watch_own(20)
    market.client.remove("removed.localhost")
    turn_back(rig, old, 8)
    market.change("rival", price=15)
    assert market.told == [(LOST, 20, "rival")]


def test_a_paused_watch_is_told_when_it_resumes(market):
    market.watch("rival", 30)
    url = market.watch_own(20)
    market.client.pause(url)
    market.change("rival", price=10)
    assert market.told == []
    market.client.resume(url)
    market.check("own", times=2)
    assert market.told == [(LOST, 20, "rival")]


def test_a_product_that_a_crawled_rival_adds_is_a_change(market):
    market.sell("own", price=20, gtin=KETTLE)
    market.sell("rival", "/lamp", price=5)
    market.crawl("own", when=RULES, notify=market.hook)
    market.crawl("rival")
    market.sell("rival", price=10, gtin=KETTLE)
    market.crawl("rival")
    assert market.told == [(LOST, 20, "rival")]


def move(market, shop, price):
    market.sell(shop, "/new", price=price, gtin=KETTLE)
    market.sell(shop, reply=Reply(status=301, headers={"Location": "/new"}))
    market.check(shop, times=4)


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize(
    ("shop", "price", "told"),
    [
        ("own", 20, []),
        ("own", 40, [(LOST, 40, "rival")]),
        ("rival", 30, []),
        ("rival", 10, [(LOST, 20, "rival")]),
    ],
)
def test_a_page_that_moves_alerts_only_for_its_price(market, depth, shop, price, told):
    market.watch("rival", 30, depth=depth)
    market.watch_own(20, depth=depth)
    move(market, shop, price)
    assert market.told == told


def test_a_watched_product_that_is_launched_is_a_change(market, rig):
    market.watch_own(20)
    rig.crawl(market.web.url("rival", "/kettle"), product=True, every="1d")
    market.change("rival", price=10, gtin=KETTLE)
    assert market.told == [(LOST, 20, "rival")]


def test_a_targets_own_offers_are_not_its_rivals(market):
    market.watch("rival", 30, group="Kettles")
    for red, blue in ((20, 25), (26, 25), (31, 32)):
        market.list("own", {"Red": red, "Blue": blue}, group="Kettles", when=RULES, notify=market.hook)
    assert market.told == [(LOST, 31, "rival")]


def test_adding_a_rival_again_or_editing_it_sends_nothing(market):
    market.watch_own(20)
    market.client.remove(market.watch("rival", 25))
    url = market.watch("rival", 10)
    market.client.edit(url, clear=["product"])
    market.check("rival", times=4)
    assert market.told == [] and market.offers() == [("own", 20)]


def test_a_listings_items_change_together(market):
    market.watch_own(20, group="Kettles")
    for prices in ({"Red": 10, "Blue": 30}, {"Red": 30, "Blue": 10}):
        market.list("rival", prices, group="Kettles")
    assert market.told == []
    market.list("rival", {"Red": 30}, group="Kettles")
    market.list("rival", {"Red": 30, "Green": 1}, group="Kettles")
    assert market.told == [(WON, 20, "rival"), (LOST, 20, "rival")]


def test_alerts_follow_a_model_of_random_changes(market):
    chance, prices, expected = random.Random(7), {"own": 50, "a": 60, "b": 70}, []
    market.watch_own(50)
    for shop in "ab":
        market.watch(shop, prices[shop])
    for price in chance.sample(range(1, 50), 25):
        shop, had_won = chance.choice([*prices]), min(prices, key=prices.get) == "own"
        prices[shop] = price if chance.random() < 0.7 else price + 1000
        market.change(shop, price=price, in_stock=prices[shop] == price)
        has_won = min(prices, key=prices.get) == "own" and prices["own"] < 1000
        had_won = expected[-1] == WON if expected else had_won
        expected += [WON if has_won else LOST] * (has_won != had_won)
    assert len(expected) > 4 and [each[0] for each in market.told] == expected


def test_a_rival_that_was_added_since_an_earlier_transaction_counts(market, rig):
    market.watch("rival", 5, "/lamp", gtin=None)
    market.watch_own(20)
    sources = Sources(rig.app)
    assert sources.shop("rival.localhost")  # as an earlier transaction of one update would have read it
    market.watch("rival", 10)
    (own,) = (each for bucket in rig.app.offers.buckets() for each in bucket.offers.values() if each.rule_of)
    cheaper = replace(own, point=own.point._replace(price=15), revision=own.revision + 1)
    _put_all(rig.app, sources, own.domain, [cheaper], is_news=True)
    assert rig.app.offers.unsent_alerts(own.domain) == {}


# The steps from a rival's commit to the posting of its alert, before each of which a process may die.
STEPS = {
    "update_index": "import pilotfish.crawl.offers.index as owner",
    "unsent_alerts": "from pilotfish.storage.records.offers import OfferIndex as owner",
    "_announce": "from pilotfish.storage.records.alert_channels import Alerts as owner",
}
DIE = """
import os, pathlib
{}
name, order = "{}", pathlib.Path("die")
original = getattr(owner, name)
def dying(*arguments, **named):
    if order.exists():
        order.unlink()
        os._exit(9)
    return original(*arguments, **named)
setattr(owner, name, dying)
"""


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_in_mid_change_loses_and_repeats_no_alert(idle_rig, web, step):
    idle_rig.settings |= {"tick_seconds": 0.5, "lease_seconds": 3}
    idle_rig.serve_all("one", "two", prelude=DIE.format(STEPS[step], step))
    market = Market(idle_rig, web)
    market.watch_own(20)
    market.watch("rival", 30)
    (idle_rig.folder / "die").touch()
    market.change("rival", price=10)
    wait_until(lambda: any(process.poll() == 9 for process in idle_rig.processes.values()))
    market.change("rival", price=40)
    assert market.told == [(LOST, 20, "rival"), (WON, 20, "rival")]
