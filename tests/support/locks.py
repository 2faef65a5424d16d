"""Looking at the lock that writers of a built-in store hold."""

import sqlite3
from contextlib import closing, suppress


def is_locked(folder, seconds=0):
    """Whether it stays locked for so long."""
    with (
        closing(sqlite3.connect(folder / "store/write.lock", seconds)) as lock,
        suppress(sqlite3.OperationalError),
    ):
        lock.execute("BEGIN IMMEDIATE")
        return False
    return True
