"""Noticing what SQLite does not: a file that was emptied, deleted or replaced, and a log that was lost."""

import os
from contextlib import suppress
from pathlib import Path

from pilotfish.storage.errors import Unusable
from pilotfish.storage.sqlite.faults import Damaged, ReadOnly
from pilotfish.storage.sqlite.folder import COMMITS_FILE, DATABASE_FILE, LOCK_FILE, store_in


class StoreFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.store = store_in(folder).resolve()
        self.database, self.lock = self.store / DATABASE_FILE, self.store / LOCK_FILE
        self._log, self._commits = self.store / f"{DATABASE_FILE}-wal", self.store / COMMITS_FILE
        self._inodes: dict[Path, int] = {}

    def check_database(self) -> None:
        """SQLite would take an emptied file for a new store, and go on writing to a deleted one."""
        if not self._unchanged(self.database).st_size:
            raise Damaged(self._folder, f"{DATABASE_FILE} is empty")

    def check_log(self) -> None:
        """It stays while any connection is open. Call `forget_log` once they are closed."""
        self._unchanged(self._log)

    def forget_log(self) -> None:
        self._inodes.pop(self._log, None)

    def check_access(self) -> None:
        if not all(os.access(path, os.W_OK) for path in (self.store, self.database)):
            raise ReadOnly(self._folder)

    def clear_lock(self) -> None:
        """It holds no data, and SQLite would refuse any that something else had put there."""
        with suppress(FileNotFoundError):
            if self.lock.stat().st_size:
                os.truncate(self.lock, 0)

    def note_commits(self, count: int) -> None:
        """After they are flushed, so the note is never ahead of a sound database."""
        with (
            suppress(OSError),
            open(os.open(self._commits, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as file,
        ):
            file.write(b"%020d" % count)

    def noted_commits(self) -> int:
        with suppress(FileNotFoundError, ValueError):
            return int(self._commits.read_bytes())
        return 0

    def lost_commits(self, count: int) -> Unusable:
        return Unusable(
            f"the store in {self._folder} is damaged: its last {count:,} writes are lost, as when "
            f"{self._log.name} is deleted or spoilt. Put that file back, restore a backup into another "
            f"folder, or delete store/{COMMITS_FILE} to go on without them"
        )

    def _unchanged(self, path: Path) -> os.stat_result:
        try:
            found = path.stat()
        except FileNotFoundError:
            raise Damaged(self._folder, f"{path.name} is missing") from None
        if self._inodes.setdefault(path, found.st_ino) != found.st_ino:
            raise Damaged(self._folder, f"{path.name} was replaced while in use")
        return found
