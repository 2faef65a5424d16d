import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from pilotfish.storage.errors import Conflict, Missing, Unavailable
from pilotfish.storage.tables import Write, ordered_key
from pilotfish.storage.values import MAX_PACKED_BYTES, LimitError, pack, unpack
from tests.storage.conftest import first, fleet_on, is_write
from tests.support.fault_proxy import Drop, EmptyPage, Fail, LoseReply

pytestmark = pytest.mark.usefixtures("short_retries")


@pytest.fixture
def rows(faults):
    return fleet_on(faults.connection).store.shared("test")


def keys(rows, **options):
    return [row.key for row in rows.range(" ", "\uffff", **options)]


def add_one(row):
    return {"Count": (row["Count"] if row else 0) + 1}


@pytest.mark.parametrize("company", [[], [Write("put", "other")]], ids=["alone", "in a transaction"])
class TestWrites:
    def test_values_come_back_as_written(self, rows, company):
        values = {
            "Large": 3_000_000_000,
            "Largest": 2**63 - 1,
            "Edge": 2**31,
            "Negative": -(2**31),
            "Time": 1_700_000_000.1234567,
            "Zero": 0.0,
            "Flag": False,
            "Empty": "",
            "Text": 'café 🐟 "a" \\ \r\n--changeset_ \r\nIf-Match: *',
            "Bytes": bytes(range(256)),
            "Moment": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
        }
        etag = rows.write(Write("put", "row", {**values, "Absent": None}), *company)
        for row in (rows.get("row"), rows.first("row", "s", 1)[0]):
            assert (row, row.etag) == (values, etag)
            assert all(isinstance(row[name], type(value)) for name, value in values.items())
        [selected] = rows.range("row", "s", columns=["Zero"])
        assert (selected, selected.etag) == ({"Zero": 0.0}, etag)

    def test_each_action_keeps_its_condition(self, rows, company):
        old = rows.write(Write("create", "row", {"A": 1}), *company)
        rows.write(Write("amend", "row", {"B": 2}, old), *company)
        rows.write(Write("merge", "row", {"C": 3}), *company)
        for action in ("create", "replace", "amend", "delete"):
            with pytest.raises(Conflict):
                rows.write(Write(action, "row", {"D": 4}, old), *company)
        for action in ("replace", "amend"):
            with pytest.raises(Missing):
                rows.write(Write(action, "absent", {"D": 4}), *company)
        assert rows.get("row") == {"A": 1, "B": 2, "C": 3}
        rows.write(Write("put", "row", {"E": 5}), *company)
        assert rows.get("row") == {"E": 5}

    @pytest.mark.parametrize("key", ["it's", "a b", "x' or RowKey ne '", "é🐟", "a+b&c=@end"])
    def test_odd_keys_stay_text(self, rows, company, key):
        rows.write(Write("put", key, {"A": 1}), *company)
        rows.write(Write("put", "zebra"))
        assert rows.get(key) == {"A": 1}
        assert [row.key for row in rows.range(key, key + "!")] == [key]


@pytest.mark.parametrize("key", ["http://a.test/it's?x#y", "a\\b", "a\n", "a\x85", "k" * 513])
def test_forbidden_keys_are_refused_before_any_call(key):
    with pytest.raises(LimitError):
        Write("put", key)


@pytest.mark.parametrize(
    "values",
    [
        {"Title": "🐟" * 20_000},
        {"Data": bytes(64_001)},
        {"Number": 2**63},
        {f"C{number}": 1 for number in range(253)},
        {f"C{number}": "x" * 30_000 for number in range(17)},
        {f"C{number}": "🐟" * 16_000 for number in range(6)},
    ],
)
def test_values_that_storage_would_refuse_are_refused_here(values):
    with pytest.raises(LimitError):
        Write("put", "row", values)


def test_a_transaction_holds_100_distinct_rows(rows, faults):
    writes = [Write("put", f"{number:03}") for number in range(101)]
    for refused in (writes, [writes[0], writes[0]]):
        with pytest.raises(LimitError):
            rows.write(*refused)
    assert faults.log == []
    rows.write_all(writes)
    assert keys(rows) == [write.key for write in writes]


def test_writing_many_allows_a_key_twice_and_the_last_wins(rows):
    rows.write_all(Write("put", key, {"At": at}) for at, key in enumerate("abab"))
    assert [rows.get(key)["At"] for key in "ab"] == [2, 3]


def test_large_rows_are_split_over_transactions_under_4_mib(rows, faults):
    values = {f"C{number}": "🐟" * 16_000 for number in range(5)}
    rows.write_all(Write("put", str(number), values) for number in range(5))
    assert len(keys(rows, columns=())) == 5
    assert max(len(call.body) for call in faults.log) < 4 * 2**20


def test_a_failed_transaction_writes_nothing(rows):
    rows.write(Write("put", "taken"))
    with pytest.raises(Conflict):
        rows.write(Write("put", "new"), Write("create", "taken"))
    assert keys(rows) == ["taken"]


def test_deleting_many_passes_over_absent_rows(rows):
    rows.delete_all(["no", "table"])
    rows.write_all(Write("put", key) for key in "abc")
    rows.delete_all(["a", "absent", "c"])
    assert keys(rows) == ["b"]


def test_a_missing_table_reads_as_empty(rows):
    assert (rows.get("a"), keys(rows)) == (None, [])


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


def test_racing_swaps_lose_no_update(rows):
    with ThreadPoolExecutor(6) as pool:
        counts = pool.map(lambda _: rows.swap("counter", add_one)["Count"], range(30))
    assert sorted(counts) == list(range(1, 31))


def test_ordered_keys_keep_their_order_on_a_coarse_clock(monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 1_700_000_000 * 10**9)
    made = [ordered_key("~") for _ in range(50)]
    assert made == sorted(set(made))


def test_a_packed_value_spans_columns_up_to_the_limit(rows):
    value = random.Random(1).randbytes(MAX_PACKED_BYTES).hex()
    with pytest.raises(LimitError):
        pack("Keys", value)
    value = value[: int(len(value) * 0.83)]
    rows.write(Write("put", "row", pack("Keys", value)), Write("put", "other"))
    assert len(rows.get("row")) == 12
    assert unpack("Keys", rows.get("row")) == value


def test_a_swap_on_a_table_that_is_gone_fails_at_once(connection_string):
    with pytest.raises(Missing):
        fleet_on(connection_string).storage.partition("Gone", "p").swap("counter", add_one)
