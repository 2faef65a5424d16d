"""What only the built-in store has to show: its files, its flushes and its sharing between processes."""

import os
import random
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pilotfish.storage.errors import Conflict
from pilotfish.storage.sqlite.account import SqliteAccount
from pilotfish.storage.tables import Write
from pilotfish.storage.values import LimitError
from tests.support.locks import is_locked
from tests.support.waiting import wait_until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
LARGE = random.Random(1).randbytes(300_000)

COUNT = """
import sys
from pathlib import Path
from pilotfish.storage.sqlite.account import SqliteAccount
rows = SqliteAccount(Path(sys.argv[1])).partition("Rows", "p", create_table=True)
for _ in range(50):
    print(rows.swap("counter", lambda row: {"Count": (row["Count"] if row else 0) + 1})["Count"])
"""


@pytest.fixture
def account(tmp_path):
    with closing(SqliteAccount(tmp_path)) as opened:
        opened.table("Rows").create()
        opened.blobs.create_container("pages")
        yield opened


@pytest.fixture
def statements(account):
    """All that its writing connection runs."""
    seen = []
    account._database._writer.set_trace_callback(seen.append)
    return seen


def flushes(statements):
    return statements.count("PRAGMA synchronous = FULL")


def files(folder):
    return list(folder.glob("store/blobs/*/*"))


def test_processes_that_race_to_create_a_store_share_it_and_lose_no_update(tmp_path):
    command = [sys.executable, "-c", COUNT, tmp_path / "new"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(4)]
    counts = [int(line) for process in processes for line in process.communicate()[0].split()]
    assert sorted(counts) == list(range(1, 201))


def test_a_row_or_a_message_is_flushed_and_a_small_blob_rides_on_the_next(account, statements):
    account.blobs.put("pages", "name", b"body", "text/html")
    assert flushes(statements) == 0
    account.partition("Rows", "p").write(Write("put", "a"))
    assert flushes(statements) == 1
    account.queues.create("work")
    account.queues.send("work", "text")
    assert flushes(statements) == 3


def test_polling_a_queue_with_nothing_visible_writes_nothing(account, statements):
    account.queues.send("work", "text", delay=60)
    statements.clear()
    assert account.queues.receive("work", 32, 30) == account.queues.receive("absent", 32, 30) == []
    assert statements == []


def test_writers_that_wait_together_share_a_flush_and_one_refusal_spoils_no_other(account, statements):
    rows, database, go_on = account.partition("Rows", "p"), account._database, threading.Event()
    with ThreadPoolExecutor(6) as pool:
        pool.submit(database.write, lambda _: go_on.wait(60))
        wait_until(lambda: statements)
        writes = [pool.submit(rows.write, Write("create", key)) for key in "aabcd"]
        wait_until(lambda: len(database._group._waiting) == 5)
        go_on.set()
    assert [type(write.exception()) for write in writes if write.exception()] == [Conflict]
    assert [row.key for row in rows.range("a", "z")] == list("abcd")
    assert flushes(statements) == 2


def test_the_lock_is_held_through_the_commit_in_which_sqlite_checkpoints(account, tmp_path):
    locked = {}
    account._database._writer.set_trace_callback(lambda sql: locked.update({sql: is_locked(tmp_path)}))
    account.partition("Rows", "p").write(Write("put", "a"))
    assert locked["COMMIT"] and not is_locked(tmp_path)


def test_merges_cannot_grow_a_row_past_azures_limit(account):
    rows = account.partition("Rows", "p")
    rows.write(Write("put", "a", {f"A{number}": 1 for number in range(200)}))
    with pytest.raises(LimitError):
        rows.write(Write("put", "b"), Write("merge", "a", {f"B{number}": 1 for number in range(53)}))
    assert rows.get("b") is None and len(rows.get("a")) == 200


def test_a_large_blobs_file_goes_with_it(account, tmp_path):
    for name in ("a", "a", "b", "c"):
        account.blobs.put("pages", name, LARGE, "text/html")
    assert [file.read_bytes() for file in files(tmp_path)] == [LARGE] * 3
    account.blobs.delete("pages", "b")
    assert len(files(tmp_path)) == 2
    account.blobs.delete_container("pages")
    assert files(tmp_path) == []


def test_compacting_takes_what_killed_processes_left_and_nothing_else(account, tmp_path):
    account.blobs.put("pages", "kept", LARGE, "text/html")
    [kept] = files(tmp_path)
    unnamed, being_written = kept.with_name("old"), kept.with_name("new")
    for file in (unnamed, being_written):
        file.write_bytes(b"body")
    for file in (kept, unnamed):
        os.utime(file, (0, 0))
    account.partition("Rows", "p").write(Write("put", "a", {"Text": "half deleted"}))
    with closing(sqlite3.connect(tmp_path / "store/pilotfish.db", isolation_level=None)) as other:
        other.execute("UPDATE collections SET name = NULL WHERE name = 'Rows'")
    account.compact()
    assert set(files(tmp_path)) == {kept, being_written}
    account.close()  # closing another handle on a file would drop this process's locks
    assert b"half deleted" not in (tmp_path / "store/pilotfish.db").read_bytes()


@posix_only
def test_the_folder_is_private_and_so_is_a_copy_that_was_not(tmp_path):
    folder = tmp_path / "data"
    for _ in range(2):
        SqliteAccount(folder).close()
        assert folder.stat().st_mode & 0o777 == 0o700
        folder.chmod(0o755)


@posix_only
def test_a_folder_that_holds_other_things_keeps_its_mode_but_hides_the_store(tmp_path):
    (tmp_path / "store-notes.txt").touch()
    for path in (tmp_path, tmp_path / "store-notes.txt"):
        path.chmod(0o755)
    SqliteAccount(tmp_path).close()
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("", "store-notes.txt", "store")]
    assert modes == [0o755, 0o755, 0o700]
