import pytest

from pilotfish.model import patterns
from pilotfish.runtime.errors import InputError


@pytest.mark.parametrize("selector", ["#main > p, .price", "$.items[*].price", "$..offers[?@.price < 3]"])
def test_a_selector_is_css_or_a_json_path(selector):
    assert patterns.check_selector(selector) is None


@pytest.mark.parametrize(
    ("selector", "advice"),
    [("", "empty"), ("//div", "XPath"), ("a[", "CSS"), ("$.a[", "JSON path"), ("$[?@.a =~ /x/]", "regex")],
)
def test_bad_selectors(selector, advice):
    with pytest.raises(InputError, match=advice):
        patterns.check_selector(selector)


@pytest.mark.parametrize("pattern", ["", "(", "a{99999999}", "((a{900}){900}){900}", "(" * 999])
def test_bad_regexes(pattern):
    with pytest.raises(InputError):
        patterns.compile_regex(pattern)
