import pytest

from pilotfish.crawl.frontier.watch_summaries import MAX_SHOWN, note_page, shown_value
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import Target
from pilotfish.storage.records.versions import Version


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"name": "Kettle", "price": 20, "price_currency": "EUR", "in_stock": True}, "20.00 EUR"),
        ({"price": 1.799, "in_stock": False}, "1.799, out of stock"),
        ({"price": None, "in_stock": True}, "in stock"),
        ({"version": "3.1\n beta"}, "3.1 beta"),
        ({"a": None, "b": [1], "c": "x"}, "b: [1], c: x"),
        ({"text": "x" * 500}, "x" * MAX_SHOWN),
    ],
)
def test_a_watchs_value(fields, shown):
    assert shown_value(fields) == shown


def test_neither_new_rules_nor_an_unreadable_page_is_a_change():
    target, row = Target("k", "https://a.test/", "", {}, 0), PageRow("k", "https://a.test/", "")
    row.versions = [Version(1, "", "", 0)]
    note_page(target, row, "first")
    assert (target.changed_at, target.value) == (0, "first")
    row.versions += [
        Version(2, "", "", 0, diff="+x"),
        Version(3, "", "", 0, diff=""),
        Version(4, "", "", 0, problem="p"),
    ]
    note_page(target, row, None)
    assert (target.changed_at, target.value) == (2, "first")
