import pytest

from pilotfish import Page
from pilotfish.operations.importers.filters import css

PAGE = b"""<ul id=list>
<li id=own>Price 5</li> <li id=deep><b><i>Price</i></b> 6</li>
<li id=lower>price 7</li> <li id=other>Tax (a, b)</li></ul>"""


@pytest.mark.parametrize(
    ("selector", "ignores_case", "found"),
    [
        ('li:contains("Price")', False, "own deep"),
        ("li:-soup-contains( 'Price' )", False, "own deep"),
        ("li:contains(Price)", True, "own deep lower"),
        ('li:-soup-contains-own("Price")', False, "own"),
        ('li:-soup-contains("price", "(a, b)")', False, "lower other"),
        ('li:not(:contains("Price"))', False, "lower other"),
        ('li:contains("Price") + li', False, "deep lower"),
        ('ul:has(> li:contains("Tax"))', False, "list"),
    ],
)
def test_contains_matches_the_text_of_descendants(selector, ignores_case, found):
    nodes = Page("http://a.test/", PAGE, "text/html").css(css(selector, ignores_case=ignores_case))
    assert [node.id for node in nodes] == found.split()
