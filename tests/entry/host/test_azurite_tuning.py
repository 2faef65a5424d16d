"""The tuned Azurite answers as a dictionary does, and keeps it all over a restart."""

import hashlib
import json
import operator
import random
import time

import pytest
from azure.core.exceptions import HttpResponseError, ResourceNotFoundError
from azure.data.tables import TableClient
from azure.storage.blob import BlobServiceClient

from pilotfish.runtime.errors import PilotfishError
from tests.entry.host.test_azurite import process_of
from tests.support.azurite import azurite_on
from tests.support.waiting import wait_until

# Some are equal or in another order as numbers, and UTF-16 sorts the last two the other way round.
KEYS = ["1", "01", "1e1", "10", "9", "a", "a-1", "a-2", "ab", "B", "it's", "z", "é", "\uff21", "🐟"]
PARTITIONS = ["p", "p1", "q"]
COMPARISONS = ["eq", "ne", "ge", "gt", "le", "lt"]


def units(text):
    return text.encode("utf-16-be")


def write_at_random(table, rows, chance):
    partition, after, operations = chance.choice(PARTITIONS), dict(rows), []
    possible = True
    for key in chance.sample(KEYS, chance.randint(1, 5)):
        number, old = chance.randrange(100), rows.get((partition, key))
        values = {chance.choice("AB"): number}
        verb = chance.choice(["upsert", "merge", "delete" if old else "create"] * 6 + ["create"])
        possible &= not (verb == "create" and old)
        after[partition, key] = {**(old or {}), **values} if verb == "merge" else values
        entity = {"PartitionKey": partition, "RowKey": key, **values}
        if verb == "delete":
            del after[partition, key]
        if verb in ("upsert", "merge"):
            operations.append(("upsert", entity, {"mode": "merge" if verb == "merge" else "replace"}))
        else:
            operations.append((verb, entity))
    if possible:
        table.submit_transaction(operations)
        return after
    with pytest.raises(HttpResponseError):
        table.submit_transaction(operations)
    return rows


def check_a_query(table, rows, chance):
    partition = chance.choice(PARTITIONS)
    tests = [(chance.choice(COMPARISONS), chance.choice(KEYS)) for _ in range(2)]
    word, combine = chance.choice([("and", all), ("and", all), ("or", any)])
    clauses = [f"RowKey {name} '{key.replace(chr(39), chr(39) * 2)}'" for name, key in tests]
    query = f"PartitionKey eq '{partition}' and ({f' {word} '.join(clauses)})"
    found = table.query_entities(query, results_per_page=chance.choice([2, 1000]))
    wanted = [
        {"PartitionKey": partition, "RowKey": key, **rows[partition, key]}
        for key in sorted(KEYS, key=units)
        if (partition, key) in rows
        and combine(getattr(operator, name)(units(key), units(bound)) for name, bound in tests)
    ]
    assert list(found) == wanted, query


def all_rows(table):
    return {(row.pop("PartitionKey"), row.pop("RowKey")): dict(row) for row in table.list_entities()}


def test_tables(tmp_path):
    chance, rows = random.Random(1), {}
    for first in (True, False):
        with azurite_on(tmp_path) as connection:
            table = TableClient.from_connection_string(connection, "rows", retry_total=0)
            if first:
                table.create_table()
            assert all_rows(table) == rows
            for _ in range(60):
                rows = write_at_random(table, rows, chance)
                check_a_query(table, rows, chance)
            assert all_rows(table) == rows and rows
            if not first:
                table.delete_table()
                table.create_table()
                assert list(table.query_entities("PartitionKey eq 'p'")) == []


def test_a_saved_store_is_plain_json_and_opens_with_or_without_its_lines(tmp_path):
    file, rows = (
        tmp_path / "__azurite_db_table__.json",
        {("p", f"{n:03}"): {"A": "é\n\t\u2028"} for n in range(250)},
    )
    with azurite_on(tmp_path) as connection:
        for name in ("empty", "rows", "last"):
            TableClient.from_connection_string(connection, name).create_table()
        entities = [("create", {"PartitionKey": p, "RowKey": r, **values}) for (p, r), values in rows.items()]
        for start in range(0, 250, 100):
            TableClient.from_connection_string(connection, "rows").submit_transaction(entities[start:][:100])
    for _ in range(2):
        with azurite_on(tmp_path) as connection:
            found = [
                all_rows(TableClient.from_connection_string(connection, name))
                for name in ("empty", "rows", "last")
            ]
            assert found == [{}, rows, {}]
        file.write_text(json.dumps(json.loads(file.read_bytes())))
    cut = file.read_bytes()[:-100]
    file.write_bytes(cut)
    with pytest.raises(PilotfishError, match="Azurite did not start"):
        azurite_on(tmp_path).__enter__()
    assert file.read_bytes() == cut


def test_blobs(tmp_path):
    chance = random.Random(2)
    sizes = {"1": 0, "01": 1, "10": 70_000, "1e1": 3_000_000}
    blobs = {(box, name): chance.randbytes(size) for box in ("one", "two") for name, size in sizes.items()}
    for first in (True, False):
        with azurite_on(tmp_path) as connection:
            service = BlobServiceClient.from_connection_string(connection, retry_total=0)
            if first:
                for box in ("one", "two"):
                    service.create_container(box).upload_blob("10", b"to be replaced")
                service.get_blob_client("one", "gone").upload_blob(b"to be deleted")
                service.get_blob_client("one", "gone").delete_blob()
                for place, data in blobs.items():
                    sent = service.get_blob_client(*place).upload_blob(data, overwrite=True)
                    assert sent["content_md5"] == hashlib.md5(data).digest()
            assert {
                place: service.get_blob_client(*place).download_blob().readall() for place in blobs
            } == blobs
            part = service.get_blob_client("two", "10").download_blob(5, 100).readall()
            assert part == blobs["two", "10"][5:105]
            with pytest.raises(ResourceNotFoundError):
                service.get_blob_client("one", "gone").download_blob()


def test_a_save_holds_one_moment_while_writes_go_on(tmp_path):
    """Each transaction gives the same number to rows that are far apart in the file."""
    file, keys = tmp_path / "__azurite_db_table__.json", [f"{n:04}" for n in range(3000)]
    with azurite_on(tmp_path) as connection:
        table = TableClient.from_connection_string(connection, "rows")
        table.create_table()
        table.create_entity({"PartitionKey": "p", "RowKey": "r", "A": 0, "Filler": "x" * 10_000})
    store = json.loads(file.read_bytes())
    (rows,) = (each for each in store["collections"] if each["name"].endswith("$rows"))
    rows["data"] = [{**rows["data"][0], "RowKey": key, "$loki": n} for n, key in enumerate(keys, 1)]
    rows["maxId"] = len(keys)
    file.write_text(json.dumps(store))
    before, number = file.stat().st_mtime_ns, 0
    with azurite_on(tmp_path) as connection:
        table = TableClient.from_connection_string(connection, "rows")
        deadline = time.monotonic() + 60
        while file.stat().st_mtime_ns == before and time.monotonic() < deadline:
            number += 1
            modes = {keys[0]: "merge", keys[1500]: "replace", keys[-1]: "merge"}
            table.submit_transaction(
                ("upsert", {"PartitionKey": "p", "RowKey": key, "A": number}, {"mode": mode})
                for key, mode in modes.items()
            )
        saved = json.loads(file.read_bytes())
    (rows,) = (each["data"] for each in saved["collections"] if each["name"].endswith("$rows"))
    assert len({row["$loki"] for row in rows}) == len(keys)
    numbers = [row["properties"]["A"] for row in rows if row["properties"]["A"]]
    assert len(numbers) == 3 and len(set(numbers)) == 1


def test_it_saves_as_it_runs(tmp_path):
    def saved():
        tables = json.loads((tmp_path / "__azurite_db_table__.json").read_bytes())["collections"]
        return any(row.get("RowKey") == "r" for table in tables for row in table["data"])

    with azurite_on(tmp_path) as connection:
        BlobServiceClient.from_connection_string(connection).create_container("box").upload_blob("b", b"body")
        table = TableClient.from_connection_string(connection, "rows")
        table.create_table()
        table.create_entity({"PartitionKey": "p", "RowKey": "r"})
        wait_until(saved, seconds=30)
        process_of(tmp_path).kill()
    with azurite_on(tmp_path) as connection:
        blob = BlobServiceClient.from_connection_string(connection).get_blob_client("box", "b")
        assert blob.download_blob().readall() == b"body"
        assert all_rows(TableClient.from_connection_string(connection, "rows")) == {("p", "r"): {}}
