"""The cursor of `changes`: a position in each domain's journal, as short text. No clock has a part in it."""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from pilotfish.runtime.errors import InputError
from pilotfish.storage.records.journal import JournalHead
from pilotfish.storage.records.packed import items_in, packed_parts
from pilotfish.storage.tables import Partition, Write

Heads = Mapping[str, JournalHead]  # by domain

KEEP_DAYS = 90
_LONGEST_INLINE = 200
_INLINE, _STORED = "i", "s"
START_AGAIN = "Start again without a cursor, and keep only the documents that are then listed."


class CursorTooOld(InputError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the cursor is too old: {why}. {START_AGAIN}")


@dataclass(frozen=True)
class Position:
    """How far a reader has got on its way from one set of heads to another."""

    domain: int = 0  # counted among those that differ, by name
    window: int = 0
    key: str = ""  # of the last page that was given


@dataclass(frozen=True)
class Cursor:
    base: Heads
    goal: Heads  # the same, unless the reader stopped part of the way
    place: Position


class Cursors:
    """The heads of a few domains fit in the cursor. Those of many are stored, and it names them."""

    def __init__(self, rows: Partition) -> None:
        self._rows = rows
        self._names: list[tuple[Heads, str]] = []

    def name(self, heads: Heads) -> str:
        if not (name := next((name for known, name in self._names if known == heads), "")):
            self._names.append((heads, name := self._pack(heads)))
        return name

    def read(self, text: str) -> Cursor:
        body = text.strip().strip("\"'").rpartition(".")[0]
        if not body or text.strip().strip("\"'") != sealed(body):
            raise InputError("that is not a cursor: pass the whole `cursor` of an earlier change")
        try:
            base, *rest = body.split(".")
            heads = self._unpack(base)
            if not rest:
                return Cursor(heads, heads, Position())
            goal, domain, window, key = rest
            return Cursor(heads, self._unpack(goal), Position(int(domain), int(window), key))
        except (ValueError, TypeError, zlib.error):
            raise InputError("that cursor was not made by this version of Pilotfish") from None

    def _pack(self, heads: Heads) -> str:
        items = [[domain, *head] for domain, head in sorted(heads.items())]
        data = zlib.compress(json.dumps(items, separators=(",", ":")).encode())
        if len(text := base64.urlsafe_b64encode(data).decode().rstrip("=")) <= _LONGEST_INLINE:
            return _INLINE + text
        name = f"{_day(time.time())}{hashlib.sha256(data).hexdigest()[:20]}"
        parts = enumerate(packed_parts(items))
        self._rows.write_all(Write("put", f"{name}-{number:05d}", columns) for number, (_, columns) in parts)
        expired = self._rows.range("0", _day(time.time() - KEEP_DAYS * 86_400), columns=())
        self._rows.delete_all(row.key for row in expired)
        return _STORED + name

    def _unpack(self, name: str) -> Heads:
        if name.startswith(_INLINE):
            data = base64.urlsafe_b64decode(name[1:] + "==")
            items = json.loads(zlib.decompressobj().decompress(data, 100_000))
        elif name[1:9] <= _day(time.time() - KEEP_DAYS * 86_400):
            raise CursorTooOld(f"it was made more than {KEEP_DAYS} days ago")
        elif not (
            items := [item for row in self._rows.starting_with(f"{name[1:]}-") for item in items_in(row)]
        ):
            raise InputError(f"that cursor is from another storage account. {START_AGAIN}")
        heads = {str(domain): JournalHead(str(epoch), int(length)) for domain, epoch, length in items}
        # An older one is stored anew, so that a cursor that is polled never expires.
        if name.startswith(_INLINE) or name[1:9] == _day(time.time()):
            self._names.append((heads, name))
        return heads


def sealed(*parts: object) -> str:
    """With a checksum, since a cursor that was cut short could pass for another."""
    body = ".".join(map(str, parts))
    return f"{body}.{zlib.crc32(body.encode(errors='replace')):08x}"


def _day(moment: float) -> str:
    return time.strftime("%Y%m%d", time.gmtime(moment))
