"""A page that has not changed sends no alert when it is read better than version 0.1.0 read it."""

import hashlib

import pytest

from pilotfish.storage.tables import Write
from tests.support.web import Reply

OFFER = '{"priceSpecification": [{"price": 40, "priceType": "ListPrice"}, {"price": 36}]}'
JSON_LD = f'<p>Pot<script type="application/ld+json">{{"@type": "Product", "offers": {OFFER}}}</script>'


def plant(rig, url, **columns):
    """The hashes and fields that the tests plant are those that 0.1.0 works out for the same bodies."""
    rig.store(url).rows.write_all([Write("merge", rig.row(url).key, columns)])


def test_an_undeclared_charset(rig, web, hook, check):
    def page(text):
        return Reply(f"<p>{text}".encode("cp1251"), content_type="text/html")

    check(page("Чайник снова в продаже"), notify=hook.url)
    right = rig.row(web.url("a")).compare_hash
    plant(rig, web.url("a"), CompareHash="e34ed113fc72313b986db8544c26c54d")
    assert rig.row(web.url("a")).compare_hash != right
    check(page("Чайник снова в продаже"))
    assert hook.alerts == [] and rig.row(web.url("a")).compare_hash == right

    check(page("Чайник снова распродан"))
    assert [alert["diff"] for alert in hook.alerts] == ["- Чайник снова в продаже\n+ Чайник снова распродан"]


@pytest.mark.parametrize(
    ("source", "body", "fields", "digest"),
    [
        (
            'css="p"',
            "<p><del>$48.00</del> <ins>$36.00</ins>",
            '{"price": 48.0, "price_currency": "USD"}',
            "5072cef1077cee33fea65a38bde82ad4",
        ),
        ('jsonld="Product.offers.price"', JSON_LD, '{"price": 40.0}', "c65027b6c379cf28285767c008ec806d"),
    ],
    ids=["struck out", "list price"],
)
def test_a_price(rig, web, hook, check, source, body, fields, digest):
    rig.app.templates.save("shop", f'fields.price = {{{source}, type="price"}}'.encode())
    check(body, notify=hook.url, template="shop")
    plant(rig, web.url("a"), CompareHash=digest, Fields=fields)
    assert rig.row(web.url("a")).current.fields["price"] > 36
    check(body)
    assert hook.alerts == []
    assert [version.fields["price"] for version in rig.row(web.url("a")).versions] == [36]

    check(body.replace("36", "30"))
    assert [(alert["old_fields"]["price"], alert["fields"]["price"]) for alert in hook.alerts] == [(36, 30)]


def test_hidden_text(rig, web, hook, check):
    check("<p>Open<p hidden>Closed", notify=hook.url)
    plant(rig, web.url("a"), CompareHash=hashlib.sha256(b"OpenClosed").hexdigest()[:32])
    check("<p>Open<p hidden>Closed")
    assert hook.alerts == []
    check("<p hidden>Open<p>Closed")
    assert [alert["diff"] for alert in hook.alerts] == ["- Open\n+ Closed"]
