"""Comparing the offers of several shops."""

import csv
import io
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pilotfish.crawl.offers.index import update_index
from pilotfish.entry.client import Client
from pilotfish.monitor.offers import MAX_OFFERS
from pilotfish.operations.prices import list_prices
from pilotfish.operations.reextract import reextract
from pilotfish.runtime.errors import NotFoundError
from pilotfish.storage.records.offers import OfferChange, note_unindexed
from tests.crawl.offers.market import KETTLE, LAMP, LISTING
from tests.entry.cli.running import Cli
from tests.entry.http.hosting import HttpHost
from tests.support.rig import Rig, links, run_by_hand
from tests.support.stores import on_both_stores
from tests.support.web import Reply

DAY = 86_400


def three_shops(market):
    market.sell("a", price=30, gtin=KETTLE)
    market.sell("b", price=25, gtin=KETTLE)
    market.sell("de", name="Wasserkocher", price=27, gtin=KETTLE, currency="CHF")
    market.sell("a", "/lamp", price=10, gtin=LAMP)
    market.sell("b", "/lamp", price=8, gtin=LAMP, in_stock=False)
    market.crawl("a")  # first, since a product is listed under the first name that it had
    market.crawl("b", "de")


def index_rows(rig):
    return {row.key: row.etag for row in rig.app.offers.rows.range("!", "~")}


def turn_back(rig, url, days):
    """As if all that is stored of the page had happened so much earlier."""
    row, seconds = rig.row(url), days * DAY
    row.visited_at -= seconds
    row.prices.checked_at -= seconds
    row.prices.points = [point._replace(at=point.at - seconds) for point in row.prices.points]
    row.versions = [replace(version, at=version.at - seconds) for version in row.versions]
    with run_by_hand(rig.app, rig.store(url).domain) as state:
        state.put_page(row)


@on_both_stores
def test_crawled_shops_are_compared_as_they_change(market):
    three_shops(market)
    assert market.offers() == [("de", 27), ("b", 25), ("a", 30), ("a", 10), ("b", 8)]
    assert market.offers(cheapest=True) == [("de", 27), ("b", 25), ("a", 10)]
    assert market.offers(search="WASSERKOCHER") == market.offers(search=KETTLE) == market.offers()[:3]
    assert market.offers(domain="a.localhost") == [("a", 30), ("a", 10)]

    market.sell("a", price=20)
    market.sell("a", "/lamp", in_stock=False)
    del market.products["de"]["/kettle"]
    market.crawl("a", "b", "de")
    (record,) = market.client.prices(cheapest=True)
    assert record == {
        "group": KETTLE,
        "product": "Kettle",
        "name": "Kettle",
        "problem": None,
        "domain": "a.localhost",
        "url": market.web.url("a", "/kettle"),
        "listing": None,
        "price": 20,
        "price_currency": "EUR",
        "in_stock": True,
        "matched_by": "gtin",
        "checked_at": record["changed_at"],
        "changed_at": record["changed_at"],
        "cheapest_since": record["changed_at"],
    }


def test_the_command_line_and_the_api_give_the_same_records(market, rig, storage):
    three_shops(market)
    market.sell("a", "/sum", name="=SUM(A1)\x1b[31m", price=1)
    market.crawl("a")
    records = list(market.client.prices())
    with Cli(rig.folder, storage) as cli:
        assert [
            json.loads(line) for line in cli("prices", "--format", "jsonl").stdout.splitlines()
        ] == records
        daily = list(csv.DictReader(io.StringIO(cli("prices", "--daily", "--format", "csv").stdout)))
        shown = cli("prices", "--cheapest").stdout
    assert [float(row["price"]) for row in daily] == [record["price"] for record in records]
    assert daily[-1]["name"].startswith("'=SUM")
    assert "25.00" in shown and "30.00" not in shown and "\x1b" not in shown
    with HttpHost(rig.app) as host:
        parts = list(host.parts("prices", limit=1))
        assert host.get("prices", search="lamp", cheapest="true")["prices"] == [records[3]]
    assert [len(part) for part in parts] == [3, 2, 1] and [each for part in parts for each in part] == records
    with pytest.raises(NotFoundError):
        market.client.prices(domain="nowhere.localhost")


def test_a_product_has_the_name_that_most_offers_use_whatever_their_prices(market):
    def names():
        return {each["product"] for each in market.client.prices()}

    market.sell("de", name="Wasserkocher", price=10, gtin=KETTLE)
    market.sell("en", price=20, gtin=KETTLE)
    market.crawl("de", "en")
    assert names() == {"Kettle"}
    market.sell("at", name="Wasserkocher™", price=30, gtin=KETTLE)
    market.crawl("at")
    assert names() == {"Wasserkocher"}
    market.client.remove("at.localhost")
    assert names() == {"Kettle"}


@pytest.mark.parametrize("kind", ["page", "redirect", "item"])
def test_an_offer_whose_last_check_failed_says_why_until_one_works(market, rig, storage, kind):
    def serve():
        if kind == "item":
            return market.list("a", {"Kettle": 20})
        url = market.sell("a", "/real" if kind == "redirect" else "/items", price=20, reply=None)
        if kind == "redirect":
            market.sell("a", "/items", reply=Reply(status=301, headers={"Location": url}))
        rig.add(market.web.url("a", "/items"), product=True, every="10m")
        return market.settle()

    def offers():
        return [(each["price"], each["problem"]) for each in market.client.prices()]

    serve()
    assert offers() == [(20, None)]
    market.sell("a", "/items", reply=Reply(status=400))
    if kind == "item":
        market.web.route("a", "/items", Reply(status=400))
    market.check("a")
    assert offers() == [(20, "HTTP 400")]
    with Cli(rig.folder, storage) as cli:
        assert "HTTP 400" in cli("prices").stdout
    serve()
    assert offers() == [(20, None)]


def test_each_kind_of_key_joins_offers_and_is_named(market):
    market.sell("a", name="Kettle One", price=1, gtin=KETTLE, brand="Acme", mpn="K-1")
    market.sell("b", name="Acme's kettle", price=2, brand="ACME", mpn="k1")
    market.sell("c", name="Other", price=3, gtin="0" + KETTLE)
    market.sell("d", name="Kettle Two", price=4)
    market.crawl("a", "b", "c", "d")
    market.list("e", {"kettle  one": 5})
    market.watch("f", 6, gtin=None, group="Mine")
    market.client.edit("c.localhost", group="mine")
    market.settle()
    found = [(each["group"], each["price"], each["matched_by"]) for each in market.client.prices()]
    assert sorted(found, key=lambda each: each[1]) == [
        ("Mine", 1, "gtin"),
        ("Mine", 2, "mpn"),
        ("Mine", 3, "group"),
        ("Kettle Two", 4, "name"),
        ("Mine", 5, "name"),
        ("Mine", 6, "group"),
    ]


def test_what_is_removed_excluded_moved_or_long_unchecked_is_not_on_offer(market, rig):
    for shop, price in (("removed", 1), ("old", 2), ("moved", 3), ("down", 4)):
        market.watch(shop, price, tags=[shop])
    market.sell("excluded", price=5, gtin=KETTLE)
    market.crawl("excluded")
    assert len(market.offers()) == 5 and market.offers(tag="OLD") == [("old", 2)]

    market.client.remove("removed.localhost")
    turn_back(rig, market.web.url("old", "/kettle"), 8)
    market.client.edit("excluded.localhost", exclude=["*/kettle"])
    market.change("moved", reply=Reply(status=302, headers={"Location": "/"}))
    market.change("down", reply=Reply(status=403))
    assert market.offers() == [("down", 4)]
    assert len(market.offers(daily=True)) == 5


def test_a_days_cheapest_is_the_one_that_stood_at_its_end(market, rig):
    turn_back(rig, market.watch("weekly", 10, every="7d"), 2)
    market.watch("daily", 20)
    market.watch("gone", 5)
    market.change("gone", reply=Reply(status=404))
    assert market.offers(daily=True, cheapest=True) == [("weekly", 10)] * 3


def test_a_listing_that_loses_its_prices_fails_and_one_that_goes_leaves(market, rig):
    market.list("a", {"Red": 3, "Blue": 2})
    market.list("a", {"Red": "soon", "Blue": "soon"})
    (target,) = market.client.targets()
    assert "none of its items has a price" in target["problem"] and len(market.offers()) == 2
    market.web.route("a", "/items", Reply(status=404))
    market.check("a", times=3)
    assert market.offers() == []
    market.list("a", {"Red": 3})
    assert market.offers() == [("a", 3)]
    market.client.edit("a.localhost", clear=["template"])
    market.settle()
    assert market.offers() == []


def test_what_cannot_be_compared_says_so(market, rig):
    market.watch("a", 5, group="Kettles")
    market.web.route(
        "b", "/items", Reply('[{"id": 1, "name": "Pot", "price": 3}]', content_type="application/json")
    )
    rig.app.templates.save("items", LISTING)
    rig.crawl(market.web.url("b", "/items"), template="items", every="1d", group="Kettles")
    assert "no known currency" in list_prices(rig.app)["warnings"][0]
    market.watch("c", 5, product=False, group="Kettles")
    (target,) = market.client.targets(domain="c.localhost")
    assert "`group` has no offer" in target["problem"]


def test_a_page_that_an_earlier_release_took_for_a_product_is_no_offer(market, rig):
    url = market.sell("a", "/reviews", reply=links(title="Write a review"))
    market.sell("a", price=30, gtin=KETTLE)
    market.crawl("a")
    with run_by_hand(rig.app, "a.localhost") as state:
        for row in (rig.row(url), rig.row(market.web.url("a", "/kettle"))):
            row.versions[-1].fields = {
                "name": "Kettle",
                "price": 30.0,
                "price_currency": "EUR",
                "in_stock": True,
            }
            state.put_page(replace(row, prices=None, template_error=""))
    rig.app.offers.rows.delete_all(index_rows(rig))
    note_unindexed(rig.app.offers.rows, "a.localhost")
    for _ in range(2):
        assert [each["group"] for each in market.client.prices(daily=True)] == [KETTLE]
        market.crawl("a")


def test_a_crawled_page_that_shows_no_product_for_a_while_keeps_its_history(market, rig):
    url = market.sell("a", price=30)
    for changed in ({}, {"reply": links(title="Back soon")}, {}, {"reply": None, "price": 20}):
        market.sell("a", **changed)
        market.crawl("a")
    assert [each["price"] for each in rig.story(url)["prices"]] == [30, 20]
    assert rig.row(market.web.url("a")).prices is None


def test_an_outage_does_not_bring_back_what_had_gone(market):
    market.watch("a", 30)
    for status in (404, 403):
        market.change("a", reply=Reply(status=status))
    assert market.offers() == []


def test_a_page_that_moves_is_one_offer(market):
    market.watch("a", 30)
    market.sell("a", "/new", price=20, gtin=KETTLE)
    market.change("a", reply=Reply(status=301, headers={"Location": "/new"}))
    assert market.offers() == [("a", 20)]


def test_the_history_outlives_versions_and_has_no_days_that_were_not_checked(market, rig):
    url = market.watch("a", 10, history=1)
    for price, days in ((30, 2), (20, 1), (25, 30)):
        turn_back(rig, url, days)
        market.change("a", price=price)
    today = datetime.now(UTC)
    days = {each["date"]: each["price"] for each in market.client.prices(daily=True)}
    expected = {33: 10, 32: 10, 31: 30, 30: 20, 0: 25}
    assert days == {f"{today - timedelta(ago):%Y-%m-%d}": price for ago, price in expected.items()}
    assert market.offers(daily=True, since=today - timedelta(30)) == [("a", 20), ("a", 25)]
    story = rig.story(url)
    assert [each["price"] for each in story["prices"]] == [10, 30, 20, None, 25] and len(
        story["versions"]
    ) == 1

    market.client.edit(url, when=["price lowest in 90d"], notify=[market.hook])
    for price in (15, 9):
        market.change("a", price=price)
    assert [alert["fields"]["price"] for alert in market.alerts] == [9]


def test_an_items_lowest_price_looks_back_past_its_versions(market):
    for price in (10, 30, 20):
        market.list("a", {"Kettle": price}, history=1)
    for price in (15, 9):
        market.list("a", {"Kettle": price}, when=["price lowest in 90d"], notify=market.hook)
    assert [alert["fields"]["price"] for alert in market.alerts] == [9]


def test_a_listings_items_follow_its_group_and_leave_with_it(market):
    market.list("a", {"Red": 3, "Blue": 2})
    market.list("a", {"Red": 3, "Blue": 2}, group="Paint")
    assert market.offers(cheapest=True) == [("a", 2)]
    market.list("a", {"Red": 3})
    assert market.offers() == [("a", 3)] and len(market.offers(daily=True)) == 2


def test_an_unchanged_check_leaves_the_index_alone(market, rig):
    three_shops(market)
    market.watch("c", 40)
    market.list("d", {"Kettle": 50})
    before, checked = index_rows(rig), [each["checked_at"] for each in market.client.prices()]
    for shop in ("a", "b", "c", "d", "de"):
        market.check(shop)
    assert index_rows(rig) == before
    assert all(each["checked_at"] > old for each, old in zip(market.client.prices(), checked, strict=True))


def test_a_change_that_arrives_again_or_late_changes_nothing(market, rig):
    market.watch("a", 30)
    (old,) = next(rig.app.offers.buckets()).offers.values()
    market.change("a", name="Steel kettle", price=20)
    before = index_rows(rig)
    update_index(rig.app, "a.localhost", [OfferChange(old, is_news=True)])
    assert index_rows(rig) == before


@on_both_stores
def test_a_full_group_keeps_its_cheapest_and_says_so(market, rig):
    count = MAX_OFFERS + 5
    market.list("a", {f"Paint {number}": count - number for number in range(count)}, group="Paint")
    assert market.offers(cheapest=True) == [("a", 1)]
    reply = list_prices(rig.app, limit=1000)
    apart = sorted(each["price"] for each in reply["prices"] if each["matched_by"] is None)
    assert len(reply["prices"]) == count and apart == list(range(MAX_OFFERS + 1, count + 1))
    assert reply["warnings"] == [
        '"Paint" has more than 200 offers, so its dearest are listed apart and not compared'
    ]


def test_a_page_of_groups_costs_the_same_however_many_there_are(market, rig):
    def calls():
        rig.app.meter.drain()
        assert len(list_prices(rig.app, limit=10)["prices"]) == 10
        used = rig.app.meter.drain()
        return sum(amount for kind, amount in used.items() if kind.startswith("calls")), used["rows_read"]

    market.list("a", {f"Paint {number}": 1 for number in range(30)})
    few = calls()
    market.list("a", {f"Paint {number}": 1 for number in range(600)})
    assert calls() == few


@on_both_stores
def test_purging_leaves_nothing_of_a_domains_offers(market, rig):
    three_shops(market)
    market.watch("c", 5, "/other", gtin=None, group="Both")
    market.client.edit("de.localhost", group="Both")
    market.settle()
    market.client.purge("a.localhost", "de.localhost")
    assert sorted(market.offers()) == [("b", 8), ("b", 25), ("c", 5)]
    market.client.purge("b.localhost", "c.localhost")
    assert index_rows(rig) == {}


def test_offers_from_before_the_index_are_found_without_an_instance(market, rig):
    url = market.watch("a", 30)
    market.change("a", price=20)
    market.list("b", {"Kettle": 25})
    row = rig.row(url)
    with run_by_hand(rig.app, "a.localhost") as state:
        state.put_page(replace(row, prices=None))
    rig.app.offers.rows.delete_all(index_rows(rig))
    for domain in ("a.localhost", "b.localhost", "purged.localhost"):
        note_unindexed(rig.app.offers.rows, domain)
    assert market.offers() == [("a", 20), ("b", 25)] and not rig.app.offers.unindexed()
    assert [each["price"] for each in rig.story(url)["prices"]] == [30, 20]


def test_a_restored_store_has_the_same_prices(market, rig, tmp_path):
    three_shops(market)
    market.client.backup(tmp_path / "backup")
    with Rig(tmp_path / "other", tmp_path) as other:
        Client(other.app).restore(tmp_path / "backup")
        restored = sorted(Client(other.app).prices(), key=lambda each: each["url"])
    assert len(restored) == 5 and restored == sorted(market.client.prices(), key=lambda each: each["url"])


def test_reading_stored_pages_again_makes_offers_of_them(market, rig):
    market.sell("a", price=30)
    rig.crawl(market.web.url("a"))
    started = time.time()
    assert market.offers() == []
    reextract(rig.app, "a.localhost", product=True)
    (record,) = market.client.prices()
    assert record["price"] == 30 and datetime.fromisoformat(record["checked_at"]).timestamp() < started
