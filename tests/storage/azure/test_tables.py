import itertools

import pytest

from pilotfish.storage.errors import Unavailable
from pilotfish.storage.tables import Write
from tests.storage.conftest import app_on, first, is_write
from tests.storage.contract.test_tables import add_one, keys
from tests.support.fault_proxy import Drop, EmptyPage, Fail, LoseReply

pytestmark = pytest.mark.usefixtures("short_retries")


@pytest.fixture
def rows(faults):
    return app_on(faults.connection).store.shared("test")


def test_large_rows_are_split_over_transactions_under_4_mib(rows, faults):
    values = {f"C{number}": "🐟" * 16_000 for number in range(5)}
    rows.write_all(Write("put", str(number), values) for number in range(5))
    assert len(keys(rows, columns=())) == 5
    assert max(len(call.body) for call in faults.log) < 4 * 2**20


def test_a_selected_column_that_a_row_lacks_is_left_out(rows, faults):
    rows.write(Write("put", "a", {"A": 1, "B": 2}), Write("put", "b", {"B": 2}))
    assert list(rows.range("a", "z", columns=["A"])) == [{"A": 1}, {}]
    assert b'"A":null' in faults.log[-1].reply


def test_empty_pages_with_a_token_do_not_end_a_range(rows, faults):
    rows.write_all(Write("put", key) for key in "abcdefg")
    actions = itertools.cycle([EmptyPage(), EmptyPage(), None])
    faults.rule = lambda call: next(actions)
    assert keys(rows, size=2) == list("abcdefg")
    assert [row.key for row in rows.first("b", "z", 3)] == list("bcd")


@pytest.mark.parametrize("fault", [Fail(500), Fail(503, "ServerBusy"), Drop(), LoseReply(), LoseReply(500)])
def test_passing_faults_are_retried(rows, faults, fault):
    rows.create_table()
    for writes in ([Write("merge", "a")], [Write("put", "b"), Write("put", "c")]):
        faults.rule = first(fault, times=2)
        rows.write(*writes)
    faults.rule = first(fault, times=2)
    assert keys(rows) == list("abc")


def test_an_outage_is_reported(rows, faults):
    faults.rule = lambda call: Fail(503, "ServerBusy")
    with pytest.raises(Unavailable, match="503"):
        rows.write(Write("put", "a"), Write("put", "b"))
    faults.rule = None
    rows.write(Write("put", "a"), Write("put", "b"))
    assert keys(rows) == ["a", "b"]


@pytest.mark.parametrize("fault", [LoseReply(), LoseReply(500)])
def test_a_swap_whose_reply_is_lost_counts_once(rows, faults, fault):
    rows.create_table()
    for count in (1, 2):
        faults.rule = first(fault, is_write)
        assert rows.swap("counter", add_one)["Count"] == count
