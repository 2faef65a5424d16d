"""WARC records that wait for their checkpoint, on disk: a thousand slow domains hold over 100 MB of them."""

import tempfile
import threading
from io import BytesIO
from typing import IO, NamedTuple
from weakref import WeakSet

from pilotfish.runtime.logs import warn

SPOOL_BYTES = 300_000_000  # for all domains; a Flex VM has 0.8 GB of temporary disk
_FILE_BYTES = 8_000_000


class _File:
    """It has no name, and goes when the last of its records has been stored."""

    def __init__(self, data: IO[bytes]) -> None:
        self.data = data
        self.size = 0
        self.lock = threading.Lock()

    def __del__(self) -> None:
        self.data.close()


class SpooledRecord(NamedTuple):
    file: _File
    offset: int
    length: int

    def read(self) -> bytes:
        with self.file.lock:
            self.file.data.seek(self.offset)
            return self.file.data.read(self.length)


class WarcSpool:
    """One for all domains, since a file for each would use up the process's descriptors."""

    def __init__(self, most_bytes: int = SPOOL_BYTES) -> None:
        self._most_files = most_bytes // _FILE_BYTES
        self._files: WeakSet[_File] = WeakSet()  # one waiting record keeps a whole file on disk
        self._file: _File | None = None
        self.is_full = False  # records stay in memory meanwhile, so they should be stored at once

    def keep(self, record: bytes) -> SpooledRecord:
        try:
            spooled = self._write(record)
        except OSError as error:
            if not self.is_full:
                warn("warc_spool_failed", error=error.strerror)
            spooled = self._file = None
        self.is_full = spooled is None
        return spooled or SpooledRecord(_File(BytesIO(record)), 0, len(record))

    def _write(self, record: bytes) -> SpooledRecord | None:
        """None if the budget has no room for it."""
        if self._file is None or self._file.size > _FILE_BYTES:
            self._file = None
            if len(self._files) >= self._most_files:
                return None
            # Unbuffered, or a full disk would show only when the record is read.
            self._file = _File(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            self._files.add(self._file)
        file, written = self._file, 0
        with file.lock:
            file.data.seek(file.size)
            while written < len(record):
                written += file.data.write(record[written:])
            file.size += written
            return SpooledRecord(file, file.size - written, written)
