"""A product's offers across shops."""

from playwright.sync_api import expect

from tests.crawl.offers.market import Market
from tests.entry.dashboard.using import both_widths, click, faults, field, region, row, visit
from tests.support.web import Reply


@both_widths
def test_a_products_offers_are_compared_and_charted(page, rig, running, web):
    market = Market(rig, web)
    for shop, price in (("dear", 24), ("cheap", 19.5), ("empty", 15)):
        market.watch(shop, price)
    market.settle()
    market.change("empty", in_stock=False)
    visit(page, running, "prices")
    expect(row(page, "19.50 EUR")).to_contain_text("cheap.localhost")
    assert faults(page) == []
    field(page, "Search products").fill("toaster")
    expect(page.get_by_text("No product matches.")).to_be_visible()
    field(page, "Search products").fill("")
    region(page, "Products").get_by_role("link").click()
    offers = region(page, "Offers")
    expect(offers.locator("td.value")).to_have_text(["19.50 EUR", "24 EUR", "15 EUR"])
    expect(row(offers, "cheap.localhost").locator(".badge")).to_have_text("cheapest")
    expect(row(offers, "empty.localhost").locator(".badge")).to_have_text("sold out")
    expect(page.get_by_role("img", name="dear.localhost: 24 EUR").locator("path")).to_have_count(3)
    assert faults(page) == []
    click(offers, "dear.localhost", "link")
    expect(region(page, "Record")).to_be_visible()


@both_widths
def test_a_product_keeps_its_name_and_an_offer_whose_check_failed_is_marked(page, rig, running, web):
    market = Market(rig, web)
    market.sell("de", name="Wasserkocher")
    market.watch("de", 19)
    market.watch("en", 24)
    market.change("de", reply=Reply(status=400))
    visit(page, running, "prices")
    product = row(page, "19 EUR")
    expect(product.locator(".problems")).to_contain_text(["The last check of 1 offer failed.", "last seen"])
    assert faults(page) == []
    click(product, "Kettle", "link")
    expect(page).to_have_title("Kettle · Pilotfish")
    offers = region(page, "Offers")
    expect(row(offers, "de.localhost")).to_contain_text("Its last check failed: HTTP 400")
    expect(offers.locator(".problems")).to_have_count(1)
    assert faults(page) == []


@both_widths
def test_the_lines_share_one_scale_and_a_day_without_an_offer_is_a_gap(page, host):
    prices = {"a": {1: 30, 2: 20, 4: 20}, "b": {3: 10, 4: 10}}
    records = [
        {"date": f"2026-03-0{day}", "url": shop, "domain": shop, "name": "Kettle", "price": by_day[day]}
        for day in range(1, 5)
        for shop, by_day in prices.items()
        if day in by_day
    ]
    visit(page, host, "prices")
    paths = page.evaluate(
        """async records => [...(await import("./dashboard/components/offers.js")).offerCharts(records)
            .querySelectorAll(".chart path")].map(path => path.getAttribute("d"))""",
        records,
    )
    assert paths == ["M50 100H75L75 100H100", "M0 0H25L25 50H50M75 50H100"]
    expect(page.get_by_text("No price is tracked yet.")).to_be_visible()
    assert faults(page) == []


@both_widths
def test_a_shops_page_and_its_listings_item_are_told_apart(page, rig, running, web):
    market = Market(rig, web)
    market.watch("a", 20, gtin=None, group="Kettles")
    market.list("a", {"Kettle": 21})
    market.watch("b", 22, "/jug", gtin=None, group="Kettles")
    visit(page, running, "prices")
    region(page, "Products").get_by_role("link").click()
    offers = region(page, "Offers")
    expect(offers).to_contain_text("3 offers, matched by your group or by name")
    expect(row(offers, f"in the listing {web.url('a', '/items')}").locator("td.value")).to_have_text("21 EUR")
    expect(page.locator(".legend li")).to_have_text(
        ["a.localhost, Kettle: 20 EUR", "a.localhost, Kettle in /items: 21 EUR", "b.localhost: 22 EUR"]
    )
    assert faults(page) == []
