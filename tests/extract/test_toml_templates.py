import re
from pathlib import Path

import pytest

from pilotfish.extract.templates.toml import parse_template
from pilotfish.runtime.errors import InputError
from tests.extract.pages import html_page, json_page

SHOP = """<h1>Blue <i>kettle</i></h1><p class=price>1.299,00 €</p><p class=raised>$19<sup>99</sup>
<meta itemprop=price content="1.299"><time datetime="2024-03-04">Monday</time><p class=sku>SKU: AB-12
<a class=next href="../n?p=2">next</a><ul><li>S<li>M</ul><b data-left="7"></b>
<script id=state type="application/json">{"stock": {"count": 3}}</script><script>var id = 77;</script>"""


def extract(spec, page):
    return parse_template(f"fields.x = {spec}", "t").extract(page)


@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        ('"h1"', {"x": "Blue kettle"}),
        ('{css=".price", type="price"}', {"x": 1299.0, "x_currency": "EUR"}),
        ('{css=".raised", type="price", currency="CAD"}', {"x": 19.99, "x_currency": "CAD"}),
        ('{css="[itemprop=price]", type="price"}', {"x": 1.299}),
        ('{css="[itemprop=price]", type="price", decimal=","}', {"x": 1299.0}),
        ('{css="time", type="date"}', {"x": "2024-03-04"}),
        ('{css=".next", type="url"}', {"x": "http://a.test/n?p=2"}),
        ('{css="li", type="list"}', {"x": ["S", "M"]}),
        ('{css="a", type="list", of="url"}', {"x": ["http://a.test/n?p=2"]}),
        ('{css="b", attribute="data-left", type="number"}', {"x": 7}),
        (r"{css='.sku', regex='SKU: (\S+)'}", {"x": "AB-12"}),
        (r"{regex='Blue (\w+)'}", {"x": "kettle"}),
        (r"{regex='var id = (\d+)', type='number'}", {"x": 77}),
        ('{css="#state", json="stock.count", type="number"}', {"x": 3}),
    ],
)
def test_html_fields(spec, fields):
    extraction = extract(spec, html_page(SHOP))
    assert (extraction.fields, extraction.missing) == (fields, ())


def test_json_fields():
    page = json_page({"items": [{"id": 1, "cost": "1.299"}, {"id": 2, "cost": 0}], "tags": ["a", "b"]})
    assert extract('{json="$.items[?@.id == 2].cost", type="price"}', page).fields == {"x": 0.0}
    assert extract('{json="items[*].cost", type="list", of="price"}', page).fields == {"x": [1.299, 0.0]}
    assert extract('{json="tags", type="list"}', page).fields == {"x": ["a", "b"]}


PRODUCT = '{"@type": "Product", "offers": {"price": "1.299", "priceCurrency": "EUR"}}'


@pytest.mark.parametrize(
    "script",
    [
        PRODUCT,
        f'[{{"@type": "Service", "offers": {{"price": 5}}}}, {PRODUCT}]',
        f'{{"@context": "https://schema.org", "@graph": [{{"@type": "WebSite"}}, {PRODUCT}]}}',
        f'{{"@type": "WebPage", "mainEntity": {PRODUCT}}}',
        f"//<![CDATA[\n{PRODUCT};\n//]]>",
        f'<!-- {{"@type": "WebSite"}} {PRODUCT} -->',
        PRODUCT.replace("}}", ',}, /* note */ "name": "it\\\'s\nhttp://a.test/,]",}'),
        '{"@type": ["Thing", "https://schema.org/Product"], "offers": [{"@type": "AggregateOffer",'
        '"priceCurrency": "EUR", "offers": [{"price": 1.299}]}]}',
        '{"@type": "Product", "offers": {"lowPrice": 1.299, "priceCurrency": "eur"}}',
        '{"@type": "Product", "offers": {"priceSpecification": {"price": 1.299, "priceCurrency": "EUR"}}}',
        '{"@graph": [{"@type": "Product", "offers": {"@id": "#o"}},'
        '{"@id": "#o", "price": 1.299, "priceCurrency": "EUR"}]}',
    ],
)
def test_json_ld_prices(script):
    page = html_page("".join(f'<script type="application/ld+json">{s}</script>' for s in ("{broken", script)))
    fields = extract('{jsonld="Product.offers.price", type="price"}', page).fields
    assert fields == {"x": 1.299, "x_currency": "EUR"}


def test_a_redesign_shows_as_missing_fields():
    source = '[fields]\ntitle = "h1"\nprice = {css="h2", type="price"}\nnote = {css=".note", optional=true}'
    extraction = parse_template(source, "t").extract(html_page("<h2>No price</h2>"))
    assert extraction.fields == {"title": None, "price": None, "note": None}
    assert extraction.missing == ("title", "price")


def test_name_patterns_and_fingerprint():
    plain = parse_template('fields.t = "h1"', "file")
    shop = parse_template('name = "shop"\nmatch = ["/product/*"]\nfields.t = "h1"', "file")
    assert (plain.name, plain.has_patterns, plain.matches("http://a.test/")) == ("file", False, True)
    assert (shop.name, shop.has_patterns) == ("shop", True)
    assert shop.matches("http://a.test/product/1")
    assert not shop.matches("http://a.test/about")
    assert plain.fingerprint != shop.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_saved_on_windows(encoding):
    template = parse_template('[fields]\r\nt = ".é"\r\n'.encode(encoding), "t")
    assert template.extract(html_page('<p class="é">x')).fields == {"t": "x"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('feilds.t = "h1"', 'did you mean "fields"'),
        ('fields.t = {css="a", atribute="x"}', 'field "t": unknown key "atribute"; did you mean "attribute"'),
        ('fields.t = {selector="a"}', 'did you mean "css"'),
        ('fields.t = {css="a", type="prize"}', 'did you mean "price"'),
        ('fields.t = {css="a", optional="yes"}', "true or false"),
        ('fields.t = {css="a", decimal=","}', "only for"),
        ('fields.t = {css="a", type="date", format="%Q"}', "date format"),
        ('fields.t = {type="price"}', "say where"),
        ('fields.t = "a["', "not a CSS selector"),
        ('fields.t = {regex="("}', "not a valid regex"),
        ('fields.t = {regex="\\d"}', "single quotes"),
        ('fields."a b" = "p"', "a name must"),
        ('name = "a/b"\nfields.t = "p"', "name"),
        ('match = 3\nfields.t = "p"', "match"),
        ("", "no fields"),
        (b"\xff\xff", "UTF-8"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(InputError, match=message):
        parse_template(source, "t")


def test_the_manuals_example():
    manual = (Path(__file__).parents[2] / "docs/guides/templates.md").read_text(encoding="utf-8")
    template = parse_template(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1], "t")
    page = html_page(f'{SHOP}<script type="application/ld+json">{PRODUCT}</script>')
    assert template.matches("https://shop.example/product/1")
    assert template.extract(page).missing == ()
