import html
import json

import pytest

from pilotfish.extract.page import Page
from pilotfish.extract.templates.toml import parse_template


def read(script, path="Product.offers.price", kind='type="price"', at="/teapot"):
    script = script if isinstance(script, str) else json.dumps(script)
    page = Page(
        "http://a.test" + at, f'<script type="application/ld+json">{script}</script>'.encode(), "text/html"
    )
    return parse_template(f'fields.x = {{jsonld="{path}", {kind}}}', "t").extract(page).fields["x"]


def product(offers, **more):
    return {"@type": "Product", **more, "offers": offers}


@pytest.mark.parametrize(
    "reference",
    [
        {"priceType": "https://schema.org/ListPrice"},
        {"priceType": "StrikethroughPrice"},
        {"priceType": {"@id": "schema:MSRP"}},
        {"validForMemberTier": {"@id": "#gold"}},
        {"@type": "DeliveryChargeSpecification"},
    ],
)
@pytest.mark.parametrize("path", ["Product.offers.price", "Product.offers.priceSpecification.price"])
def test_the_selling_price_beats_a_reference_price(reference, path):
    other = {"price": "40.00", **reference}
    assert read(product({"priceSpecification": [other, {"price": "29.00"}]}), path) == 29
    assert read(product({"priceSpecification": [other]}), path) == 40


OFFERS = [{"price": price, "url": f"/teapot?variant={n}"} for n, price in ((11, 18), (12, 26), (13, 41))]


@pytest.mark.parametrize(
    "script",
    [
        product(OFFERS),
        product([{**o, "url": f"https://a.test{o['url']}&amp;from=schema"} for o in OFFERS], url="/teapot"),
        product({"@type": "AggregateOffer", "lowPrice": 18, "offers": OFFERS}),
        {"@type": "ProductGroup", "hasVariant": [product(offer) for offer in OFFERS]},
        [product({"price": offer["price"]}, url=offer["url"]) for offer in OFFERS],
    ],
)
def test_the_url_names_a_variant(script):
    places = ["/teapot?variant=12", "/sale/teapot?ref=x&variant=13", "/teapot", "/teapot?variant=99"]
    assert [read(script, at=at) for at in places] == [26, 41, 18, 18]


def test_a_variant_has_its_own_path_and_name():
    variants = [product({"url": f"/teapot/{size}", "price": 1}, name=size) for size in ("small", "large")]
    assert read(variants, "Product.name", 'type="text"', at="/teapot/large") == "large"


def test_a_list_keeps_the_pages_order_and_a_related_product_stays_behind():
    assert read(product(OFFERS), kind='type="list", of="price"', at="/teapot?variant=12") == [18, 26, 41]
    related = product({"price": 5, "url": "/cup?lang=en"})
    assert read(product({"price": 18}, isRelatedTo=related), at="/teapot?lang=en") == 18


POT = json.dumps(product({"price": "32.50"}, description="TEXT", url="https://a.test/?a=1&copy=2"))


@pytest.mark.parametrize("quote", ["&quot;", "&#34;", "&#x22;", "&amp;quot;"])
def test_html_escaped_json(quote):
    script = POT.replace('"', quote)
    assert read(script) == 32.5
    assert read(script, "Product.url", 'type="url"') == "https://a.test/?a=1&copy=2"


@pytest.mark.parametrize(
    "text",
    ['Our "Sunday" pot', 'A 12" pot', '"Sunday"', 'In "red", "blue" or "green": all', 'Size [12"] pot'],
)
def test_unescaped_quotes(text):
    script = POT.replace("TEXT", text)
    for form in (script, html.escape(script), script.replace('"url"', '"tags": ["6" lid", "tea"], "url"')):
        assert read(form) == 32.5
        assert read(form, "Product.description", 'type="text"') == text


def test_json_that_is_cut_short_gives_no_price():
    assert read(POT[: POT.index(".50")]) is None
