import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from pilotfish.storage.errors import Conflict, Missing, StorageError
from pilotfish.storage.tables import Write
from pilotfish.storage.values import MAX_PACKED_BYTES, LimitError, pack, unpack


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


def test_a_transaction_holds_100_distinct_rows(rows, account):
    writes = [Write("put", f"{number:03}") for number in range(101)]
    for refused in (writes, [writes[0], writes[0]]):
        with pytest.raises(LimitError):
            rows.write(*refused)
    assert account.table_names() == []
    rows.write_all(writes)
    assert keys(rows) == [write.key for write in writes]


def test_writing_many_allows_a_key_twice_and_the_last_wins(rows):
    rows.write_all(Write("put", key, {"At": at}) for at, key in enumerate("abab"))
    assert [rows.get(key)["At"] for key in "ab"] == [2, 3]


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


def test_racing_swaps_lose_no_update(rows):
    with ThreadPoolExecutor(6) as pool:
        counts = pool.map(lambda _: rows.swap("counter", add_one)["Count"], range(30))
    assert sorted(counts) == list(range(1, 31))


def test_a_packed_value_spans_columns_up_to_the_limit(rows):
    value = random.Random(1).randbytes(MAX_PACKED_BYTES).hex()
    with pytest.raises(LimitError):
        pack("Keys", value)
    value = value[: int(len(value) * 0.83)]
    rows.write(Write("put", "row", pack("Keys", value)), Write("put", "other"))
    assert len(rows.get("row")) == 12
    assert unpack("Keys", rows.get("row")) == value


def test_a_swap_on_a_table_that_is_gone_fails_at_once(account):
    with pytest.raises(Missing):
        account.partition("Gone", "p").swap("counter", add_one)


def test_a_range_is_in_order_and_within_its_bounds_and_its_partition(rows, account):
    names = ["~a", "B", "a", "a-1", "ab", "0", "é", "~~", "!"]
    rows.write_all(Write("put", key) for key in names)
    account.partition("Rows", "test2").write(Write("put", "aa"))
    assert keys(rows, size=2) == sorted(names)
    assert [row.key for row in rows.range("a", "~a", size=1)] == ["a", "a-1", "ab"]
    assert [row.key for row in rows.starting_with("~")] == ["~a", "~~"]


def test_a_page_has_at_most_1000_rows(rows):
    rows.write_all(Write("put", f"{number:04}") for number in range(1001))
    found, token = rows.page("0", "9")
    assert len(found) <= 1000 and token and len(keys(rows)) == 1001


def test_only_the_selected_columns_come_back(rows):
    rows.write(Write("put", "a", {"A": 1, "B": 2}), Write("put", "b", {"B": 2}))
    assert list(rows.range("a", "z", columns=["A"])) == [{"A": 1}, {}]
    assert list(rows.range("a", "z", columns=())) == [{}, {}]


def test_none_does_not_clear_a_column(rows):
    rows.write(Write("put", "a", {"A": 1}))
    rows.write(Write("merge", "a", {"A": None, "B": 2}))
    assert rows.get("a") == {"A": 1, "B": 2}


def test_every_write_gives_a_new_etag_and_a_deleted_rows_never_returns(rows):
    first = rows.write(Write("put", "a"))
    second = rows.write(Write("put", "a"))
    rows.write(Write("delete", "a", etag=second))
    assert len({first, second, rows.write(Write("put", "a"))}) == 3


def test_deleting_an_absent_row_fails_only_a_larger_transaction(rows):
    rows.write(Write("put", "a"))
    rows.write(Write("delete", "absent"))
    with pytest.raises(Missing):
        rows.write(Write("delete", "a"), Write("delete", "absent"))
    assert keys(rows) == ["a"]


@pytest.mark.parametrize("count", [1, 2])
def test_a_write_names_its_missing_table(account, count):
    with pytest.raises(Missing) as raised:
        account.partition("Gone", "p").write(*(Write("put", key) for key in "ab"[:count]))
    assert raised.value.code == "TableNotFound"


def test_a_scan_gives_every_row_with_its_partition(account):
    places = [(partition, key) for partition in ("a", "it's", "z") for key in "123"]
    for partition, key in places:
        account.partition("Rows", partition, create_table=True).write(Write("put", key))

    def scanned(*arguments):
        return [(partition, row.key) for page in account.scan(*arguments) for partition, row in page]

    assert scanned("Rows", 2) == places
    assert scanned("Rows", 2, "it's") == places[3:6]
    assert list(account.scan("Gone", 2)) == [[]]


def test_a_tables_name_ignores_case_and_its_rows_go_with_it(rows, account):
    rows.write_all(Write("put", str(number)) for number in range(600))
    account.partition("Other", "test", create_table=True).write(Write("put", "kept"))
    account.table("ROWS").create()
    assert sorted(account.table_names()) == ["Other", "Rows"]
    for _ in range(2):
        rows.delete_table()
    assert (account.table_names(), keys(rows)) == (["Other"], [])
    assert keys(account.partition("Other", "test")) == ["kept"]


@pytest.mark.parametrize("name", ["ab", "1st", "a-b", "a" * 64])
def test_a_table_needs_a_name_that_azure_allows(account, name):
    with pytest.raises((StorageError, ValueError)):  # the SDK refuses some by itself
        account.table(name).create()
    assert account.table_names() == []
