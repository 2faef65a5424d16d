"""The items of one page of a listing."""

import json

import pytest

from pilotfish.extract.limits import TemplateError
from pilotfish.extract.page import Page
from pilotfish.extract.templates.toml import parse_template
from pilotfish.runtime.errors import InputError

CARDS = """
[items]
css = ".card"
key = "id"
next = "a[rel=next]"
[items.fields]
id = { attribute = "data-id" }
name = "h2"
price = { css = ".price", type = "price" }
"""


def card(key, price="£1", name="Pot"):
    inside = f'<h2>{name}</h2><b class=price>{price}</b><a href="/p/{key}">See</a>'
    return f'<li class=card data-id="{key}">{inside}</li>'


def read(template, body, content_type="text/html"):
    page = Page("https://a.test/shop/", body.encode(), content_type)
    return parse_template(template, "t").extract(page).listing


def test_each_field_is_read_inside_its_own_item():
    page = read(
        CARDS + "url = { css = 'a', type = 'url' }\nsale = { regex = 'Sale (\\d+)', optional = true }",
        f"<h2>Shop</h2>{card('a', '£10', 'Sale 5')}{card('b', '€2,50') * 2}<a rel=next href=?p=2>",
    )
    assert page.items == {
        "a": {
            "id": "a",
            "name": "Sale 5",
            "price": 10,
            "price_currency": "GBP",
            "url": "https://a.test/p/a",
            "sale": "5",
        },
        "b": {
            "id": "b",
            "name": "Pot",
            "price": 2.5,
            "price_currency": "EUR",
            "url": "https://a.test/p/b",
            "sale": None,
        },
    }
    assert (page.next_url, page.repeats) == ("https://a.test/shop/?p=2", 1)


def test_xpath_starts_from_the_item():
    template = (
        "[items]\nxpath = '//li'\nkey = 'id'\nfields.id.xpath = '@data-id'\nfields.name.xpath = './/h2'"
    )
    assert read(template, card("a", name="A") + card("b", name="B")).items["b"] == {"id": "b", "name": "B"}


def test_json_and_json_in_a_page():
    fields = "key = 'id'\nfields = { id = { json = 'id', type = 'number' }, name = 'about.name' }\n"
    body = json.dumps({"jobs": [{"id": 7, "about": {"name": "Cook"}}], "more": "/2"})
    page = read(f"[items]\njson = '$.jobs'\nnext = 'more'\n{fields}", body, "application/json")
    assert (page.items, page.next_url) == ({"7": {"id": 7, "name": "Cook"}}, "https://a.test/2")
    embedded = read(
        f"[items]\ncss = '#data'\njson = '$.jobs[*]'\n{fields}", f"<script id=data>{body}</script>"
    )
    assert embedded.items == page.items


def test_json_ld():
    offer = {"price": "9.50", "priceCurrency": "USD"}
    listed = [{"@type": "ListItem", "item": {"@type": "Product", "sku": "k", "offers": offer}}]
    data = json.dumps({"@type": "ItemList", "itemListElement": listed})
    body = f'<script type="application/ld+json">{data}</script>'
    template = "[items]\njsonld = 'Product'\nkey = 'sku'\n[items.fields]\nsku = 'sku'\n"
    template += "price = { jsonld = 'offers.price', type = 'price' }"
    assert read(template, body).items == {"k": {"sku": "k", "price": 9.5, "price_currency": "USD"}}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("<p>Sorry", r"nothing matches \[items\]"),
        (card("a") + card(""), 'item 2 of 2 has no "id"; it is the key'),
        (card("a", "ask us"), 'item 1 of 1 has no "price"'),
        (card("a") + card("a", "£2"), 'two items have the key "a" but differ in price'),
        (card("a", name="x" * 16_000), "more than 16,000 characters"),
        ("<p class=card>" * 10_001, "10,001 items, and the limit is 10,000"),
    ],
    ids=range(6),
)
def test_a_page_that_does_not_fit_says_why(body, reason):
    with pytest.raises(TemplateError, match=reason):
        read(CARDS, body)


def test_a_listing_may_be_allowed_to_be_empty():
    assert read(CARDS.replace("[items]", "[items]\noptional = true"), "<p>No jobs").items == {}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('key = "id"', "", "key must name the field"),
        ('key = "id"', 'key = "sku"', "one of id, name, price"),
        ('css = ".card"', "", "say where the items are"),
        ('css = ".card"', 'css = "a["', r"\[items\]: .*a\["),
        ('css = ".card"', 'json = "$.a"', "these items are JSON"),
        ("next =", "nxt =", 'did you mean "next"'),
        ('"a[rel=next]"', "3", 'field "next": must be'),
        ('"data-id"', '"data-id", optional = true', "cannot be optional"),
        ("[items.fields]", "[fields]", r"add \[items.fields\]"),
        ("[items]", "[[items]]", "must be one table"),
    ],
)
def test_a_mistake_in_the_template_is_refused(old, new, reason):
    with pytest.raises(InputError, match=reason):
        parse_template(CARDS.replace(old, new), "t")
