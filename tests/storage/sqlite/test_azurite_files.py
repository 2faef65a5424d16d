"""Copying a folder of Azurite's files into the built-in store."""

import json
import random
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from azure.storage.blob import BlobClient
from azure.storage.queue import QueueClient

from pilotfish.entry.host.data_folder import ready_folder
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.locations import open_account
from pilotfish.storage.tables import Write
from tests.entry.cli.running import Cli
from tests.release.data_folder import unpack
from tests.support.azurite import azurite_on

QUEUES = ("targets", "alerts", "work")
KILLED_MIDWAY = """
import os
from pilotfish.storage.sqlite.tables import SqliteTable
SqliteTable.submit = lambda *_: os._exit(9)
from pilotfish.entry.cli.main import main
main()
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("PILOTFISH_DATA", str(tmp_path / ".pilotfish"))
    return tmp_path / ".pilotfish"


def everything(location):
    with closing(open_account(location)) as account:
        blobs = account.blobs
        return {
            "rows": {
                (table, partition, row.key): {name: (kind(value), value) for name, value in row.items()}
                for table in account.table_names()
                for page in account.scan(table, 1000)
                for partition, row in page
            },
            "tables": sorted(account.table_names()),
            "blobs": {
                box: {name: blobs.get_with_type(box, name) for name in blobs.names(box, "", 5000)[0]}
                for box in blobs.containers()
            },
            "queues": {name: (account.queues.length(name), account.queues.peek(name)) for name in QUEUES},
        }


def kind(value):
    return datetime if isinstance(value, datetime) else type(value)


def old_files(data):
    return {
        path: path.read_bytes() for path in data.rglob("*") if path.is_file() and "/__" in path.as_posix()
    }


def test_the_releases_folder_is_copied_as_azurite_still_serves_it(data):
    unpack(data.parent)
    before, said = old_files(data), []
    copied = everything(ready_folder(said.append))
    assert old_files(data) == before and "`pilotfish storage` still serves them" in said[-1]
    with azurite_on(data) as connection:
        assert copied == everything(Connection.from_string(connection))
    assert len(copied["rows"]) > 100 and copied["queues"]["targets"][0]


@pytest.mark.parametrize("in_one_line", [False, True])
def test_every_kind_of_value_blob_and_message_is_copied(data, in_one_line):
    values = {"Int": 1, "Large": 2**40, "Whole": 2.0, "Huge": float("inf"), "Flag": True, "Text": "é\n\t🐟"}
    values |= {"Bytes": bytes(range(256)), "Moment": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC), "Empty": ""}
    data.mkdir()
    with azurite_on(data) as connection:
        account = open_account(Connection.from_string(connection))
        account.table("Empty").create()
        for partition in ("p", "q", "p"):
            rows = account.partition("Rows", partition, create_table=True)
            rows.write_all(Write("merge", f"{number:03}", values) for number in range(120))
            rows.write(Write("put", "alone", values))
        account.blobs.create_container("box")
        for name, size in {"empty": 0, "é/small": 10, "large": 400_000}.items():
            account.blobs.put("box", name, random.Random(1).randbytes(size), "text/html")
        blocks = BlobClient.from_connection_string(
            connection, "box", "blocks", max_single_put_size=4, max_block_size=4
        )
        blocks.upload_blob(b"0123456789")
        for number in range(40):
            account.queues.send("work", f'{{"a": "<é&> {number}"}}')
        account.queues.send("work", "later", delay=3600)
        QueueClient.from_connection_string(connection, "work").send_message("for a week")
    with azurite_on(data) as connection:  # it saves some things in another form once it has loaded them
        served = everything(Connection.from_string(connection))
        open_account(Connection.from_string(connection)).blobs.delete("box", "absent")
    for file in data.glob("*.json") if in_one_line else ():
        file.write_text(json.dumps(json.loads(file.read_bytes())))
    assert everything(ready_folder(print)) == served
    assert served["queues"]["work"][0] == 42


def test_a_killed_copy_is_done_again_and_told_once(data):
    unread = unpack(data.parent)["unread"]
    with Cli(data.parent) as cli:
        assert cli.start("targets", command=[sys.executable, "-c", KILLED_MIDWAY]).wait(60) == 9
        cli.env["PATH"] = ""  # no Node.js
        first, second = cli("export"), cli("export")
        assert "Copied." in first.stderr and second.stderr == "Storage: the folder .pilotfish\n"
        assert first.stdout == second.stdout != ""
        assert cli("receive", "price-drops").stdout.splitlines() == unread != []
        assert (
            "may still hold a copy"
            in cli("purge", json.loads(first.stdout.splitlines()[0])["domain"], "-y").stderr
        )
    assert not data.stat().st_mode & 0o077 and not (data / "store.new").exists()


def largest_extent(data):
    return max((data / "__blobstorage__").iterdir(), key=lambda file: file.stat().st_size)


@pytest.mark.parametrize("file", [lambda data: data / "__azurite_db_table__.json", largest_extent])
@pytest.mark.parametrize("spoil", ["emptied", "cut short", "cut at a line", "zeroed", "deleted"])
def test_a_damaged_file_is_named_and_no_store_is_made(data, file, spoil):
    unpack(data.parent)
    file, whole = file(data), file(data).read_bytes()
    half = whole[: len(whole) // 2]
    spoilt = {"cut short": half, "cut at a line": half[: half.rindex(b"\n") + 1], "zeroed": bytes(len(whole))}
    file.unlink() if spoil == "deleted" else file.write_bytes(spoilt.get(spoil, b""))
    with pytest.raises(PilotfishError, match=f"{file.name} is .* cannot be copied whole"):
        ready_folder(print)
    assert not (data / "store").exists()


def test_a_folder_that_azurite_serves_is_not_copied_and_no_command_passes_it_over_in_silence(data):
    unpack(data.parent)
    with (
        azurite_on(data),
        pytest.raises(PilotfishError, match=r"Azurite is serving .* set AzureWebJobsStorage"),
    ):
        ready_folder(print)
    ready_folder(print)
    with azurite_on(data):
        ready_folder((said := []).append)
    assert "Azurite is running, but this command uses the built-in store" in said[0]
