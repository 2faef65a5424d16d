"""The store in a data folder."""

from contextlib import suppress
from pathlib import Path

from pilotfish.runtime.meter import Meter
from pilotfish.storage.account import Account
from pilotfish.storage.errors import Missing
from pilotfish.storage.sqlite.blobs import SqliteBlobs
from pilotfish.storage.sqlite.collections import CONTAINERS, QUEUES, TABLES
from pilotfish.storage.sqlite.database import Database
from pilotfish.storage.sqlite.faults import Damaged, explained
from pilotfish.storage.sqlite.folder import create_store, make_private
from pilotfish.storage.sqlite.queues import SqliteQueues
from pilotfish.storage.sqlite.tables import SqliteTable

_CHECKED_AT_ONCE = 200


class SqliteAccount(Account):
    is_local = True
    is_in_memory = False

    def __init__(self, folder: Path, meter: Meter | None = None) -> None:
        super().__init__(meter)
        create_store(folder)
        with explained(folder):
            make_private(folder)  # a copy of it may not be
        self._database = Database(folder)
        self._blobs = SqliteBlobs(self._database, self._meter)
        self._queues = SqliteQueues(self._database, self._meter)

    def __str__(self) -> str:
        return f"the folder {self._database.folder}"

    @property
    def blobs(self) -> SqliteBlobs:
        return self._blobs

    @property
    def queues(self) -> SqliteQueues:
        return self._queues

    def table(self, name: str) -> SqliteTable:
        return SqliteTable(self._database, name, self._meter)

    def table_names(self) -> list[str]:
        self._meter.add("calls.table")
        return TABLES.names(self._database)

    def check(self, *, thorough: bool = False) -> None:
        self._database.check()
        self.blobs.check()
        if not thorough:
            return
        if self._database.select("PRAGMA integrity_check(1)") != [("ok",)]:
            raise Damaged(self._database.folder, "it fails SQLite's integrity check")
        for table in self.table_names():
            for _ in self.scan(table, _CHECKED_AT_ONCE):  # reading checks each row
                pass
        for container in self.blobs.containers():
            with suppress(Missing):
                for _ in self.blobs.read_all(container):
                    pass

    def compact(self) -> None:
        for kind in (TABLES, CONTAINERS, QUEUES):
            kind.finish_deleting(self._database)
        self.blobs.delete_leftovers()
        self._database.rebuild()

    def close(self) -> None:
        self._database.close()
