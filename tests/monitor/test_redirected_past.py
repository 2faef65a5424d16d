"""The past of a watch that redirects to another domain is tried where its pages are."""

import json

import pytest

from pilotfish.entry.client import Client
from tests.entry.cli.running import Cli
from tests.entry.http.hosting import HttpHost
from tests.monitor.shop import Shop
from tests.support.rig import links
from tests.support.web import Reply

NEWS = "<h1>News</h1><p>The bridge over the river is open again.<p>Updated {} minutes ago"


def redirect(web, source, url):
    web.route(source, "/", Reply(status=301, headers={"Location": url}))


def check(rig, url):
    Client(rig.app).check(url)
    rig.wait_until_done()


@pytest.mark.parametrize("depth", [0, 1], ids=["page", "crawl"])
def test_noise_is_found_there_and_its_rule_arrives(rig, web, storage, depth):
    url, end, client = web.url("old"), web.url("new", "/news"), Client(rig.app)
    redirect(web, "old", web.url("middle"))
    redirect(web, "middle", web.url("new"))
    web.route("new", "/", links("/news"))
    if not depth:
        redirect(web, "new", end)
    web.route("new", "/news", NEWS.format(3))
    rig.crawl(url, every="1d", depth=depth)
    for minutes in (14, 8, 21, 5):
        web.route("new", "/news", NEWS.format(minutes))
        check(rig, url)

    with HttpHost(rig.app) as host:
        [rule] = host.call("POST", "noise", json={"targets": [url]}).json()["rules"]
    assert (rule["targets"], rule["alerts"], rule["quiet"]) == ([url], 4, 4)
    with Cli(rig.folder, storage) as cli:
        assert "Changed 1 target." in cli("noise", url, "--apply").stdout
    rig.wait_until_done()
    web.route("new", "/news", NEWS.format(40))
    check(rig, url)
    assert len(rig.row(end).versions) == 5 and client.backtest(end)["rules"]["ignore"] == [rule["value"]]


def test_a_backtest_has_the_watchs_rules_even_before_its_copy_has_them(idle_rig, web, storage):
    rig, url, instance = idle_rig, web.url("old"), idle_rig.start()
    redirect(web, "old", web.url("new"))
    for minutes in (3, 14, 8):
        web.route("new", "/", NEWS.format(minutes))
        rig.crawl(url, every="1d")
    instance.close()

    report = Client(rig.app).backtest(url)
    assert (report["url"], report["alerts"]) == (web.url("new"), 2)
    with Cli(rig.folder, storage) as cli:
        assert json.loads(cli("backtest", url, "--json").stdout)["alerts"] == 2
    with HttpHost(rig.app) as host:
        assert host.call("POST", "noise/apply", json={"targets": [url], "ignore": [r"\d+ minutes"]}).ok
        assert host.call("POST", "page/backtest", json={"url": url}).json()["alerts"] == 0
        assert host.call("POST", "page/backtest", json={"url": url, "ignore": []}).json()["alerts"] == 2


def test_a_listings_items_are_replayed_there(rig, web):
    shop, url = Shop(web, rig), web.url("old")
    redirect(web, "old", shop.url)
    rig.crawl(url, every="1d", template="shop")
    shop.change()
    check(rig, url)
    report = Client(rig.app).backtest(url, when=["price fell"])
    assert [version["key"] for version in report["versions"] if version["alerts"]] == ["k1"]


def test_a_listing_that_has_moved_gives_the_items_that_it_has_now(rig, web):
    shop, url, client = Shop(web, rig), web.url("old"), Client(rig.app)
    web.route("old", "/", "<li class=card data-sku=was><h2>Old</h2><a href=/p>See</a><b class=price>£1</b>")
    rig.crawl(url, every="1d", template="shop")
    redirect(web, "old", shop.url)
    check(rig, url)
    items = {(item["domain"], item["key"]) for item in client.items(url)}
    assert items == {("a.localhost", key) for key in shop.prices}
    with HttpHost(rig.app) as host:
        assert host.get("item", url=url, key="k1")["domain"] == "a.localhost"
        assert host.get("page", url=url)["has_items"]
