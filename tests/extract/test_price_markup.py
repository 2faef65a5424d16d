import pytest

from pilotfish.extract.templates.toml import parse_template
from tests.extract.pages import html_page


def price(html, spec='css=".price", type="price"'):
    return parse_template(f"fields.x = {{{spec}}}", "t").extract(html_page(html)).fields["x"]


@pytest.mark.parametrize(
    ("inside", "amount"),
    [
        ("<del>$48.00</del> <ins>$36.00</ins>", 36),
        ("<s>48 €</s>36 €", 36),
        ("<strike><b>$48</b></strike> -25% 36", 36),
        ('<span style="color:red; TEXT-DECORATION: red line-through">$48</span> $36', 36),
        ('<i style="text-decoration-line:line-through">$48</i> $36', 36),
        ("<del>$48</del><span class=screen-reader-text>Original price was: $48.</span><ins>$36</ins>", 36),
        ("<del>$48<sup>50</sup></del> $36<sup>25</sup>", 36.25),
        ("<del>$48</del> <b>-25%</b>", 48),
        ("<span hidden>$0.00</span> $19.50", 19.5),
        ('<span style="display: none !important">$7</span> $19.50', 19.5),
        ('<span style="color:red;visibility:hidden">$7</span> $19.50', 19.5),
        ("<span hidden>$19.50</span>", 19.5),
        ("<span hidden>$0.00</span> Sold out", None),
        ("$0.00", 0),
        ('$<span class="whole">24</span><span class="cents">95</span>', 24.95),
        ('$<span>1,024</span>\n <span class="price__cents"> 95 </span>', 1024.95),
        ("$<span>24</span><span>95</span>", 24.95),
        ("<div>24</div><div class=priceCents>95</div>", 24.95),
        ("1.024 <small>95</small> €", 1024.95),
        ("1 024<sup>,95</sup> €", 1024.95),
        ("1,<b>024</b><sup>95</sup>", 1024.95),
        ("24<sup>€95</sup>", 24.95),
        ("24<span>€</span><sup>95</sup>", 24.95),
        ("<sup>$</sup>24<sup>95</sup>", 24.95),
        ("<b>24</b> <b>,95</b> €", 24.95),
        ("<b>24,</b> <b>95</b> €", 24.95),
        ("$<b class=whole>24<b class=decimal>.</b></b><b class=fraction>95</b>", 24.95),
        ("<span class=sr-only>$24.95</span><span>$24<sup>95</sup></span>", 24.95),
        ("<b>$24</b> <b>12</b> reviews", 24),
        ("$24, <b>12</b> left", 24),
        ("<i>Size 10,</i> <b>24 €</b>", 24),
        ("<b>€24</b><b>€36</b>", 24),
        ("24<sup>€</sup> 36<sup>€</sup>", 24),
        ("$24.99<sup>12</sup>", 24.99),
        ("<b>$24</b> <sup>$</sup>12", 24),
        ("$24 <small>12 months</small>", 24),
        ("<b>$24</b> <b class=text-center>12</b>", 24),
        ("<b>1</b>,<b>299</b> $", 1299),
        ("<b>1</b><b>2</b><b>9</b><b>9</b> ¥", 1299),
        ("<b>1.299,00 €</b> <b>12</b>", 1299),
        ("<b>1.299 €</b> or 3 × 433<sup>00</sup> €", 1299),
        ("<b>5,50 €</b> or 12<sup>00</sup> €", 5.5),
    ],
)
def test_the_price_that_a_reader_sees(inside, amount):
    assert price(f"<div class=price>{inside}</div>") == amount


def test_an_old_or_hidden_match_counts_only_if_there_is_no_other():
    html = "<del><b class=price>$48</b></del><b class=price hidden>$1</b><ins><b class=price>$36</b></ins>"
    assert price(html) == 36
    assert price(html, 'css="del .price", type="price"') == 48
    assert price(html, 'css=".price", type="list", of="price"') == [48, 1, 36]


def test_a_regex_sees_the_old_price_too():
    html = "<p class=price><del>Was $48</del> $36"
    assert price(html, r"""css=".price", type="price", regex='Was (\S+)'""") == 48
