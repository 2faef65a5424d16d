"""Tables: the interface that each store implements, and the partitions and fenced writes built on it."""

import random
import secrets
import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, Literal

from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.meter import Meter
from pilotfish.storage.errors import (
    BeingDeleted,
    Busy,
    Conflict,
    Missing,
    StorageError,
    Unavailable,
    Unusable,
    patient_until,
)
from pilotfish.storage.values import (
    MAX_OPERATIONS,
    MAX_TRANSACTION_BYTES,
    LimitError,
    check_key,
    checked_size,
)

_SWAP_SECONDS = 30
_MOST_LOOKUPS = 50  # for more, reading a range of rows may be cheaper

_key_lock = threading.Lock()
_last_key_time = 0


class Row(dict[str, Any]):
    """A stored row's columns."""

    key: str
    etag: str


@dataclass
class Write:
    """`put` creates or replaces and `merge` creates or amends; `create` needs no row, the rest need one."""

    action: Literal["put", "merge", "create", "replace", "amend", "delete"]
    key: str
    values: Mapping[str, Any] = field(default_factory=dict)
    etag: str | None = None
    size: int = field(init=False)

    def __post_init__(self) -> None:
        check_key(self.key)
        self.size = checked_size(self.values)

    @property
    def needs_a_row(self) -> bool:
        return self.action in ("replace", "amend", "delete")

    @property
    def keeps_other_columns(self) -> bool:
        return self.action in ("merge", "amend")


class Table(ABC):
    """One table of a store. One that does not exist reads as empty, and a write to it raises Missing."""

    rows_per_lookup: ClassVar[int]  # that a range gives in the time that `get_all` takes for one

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def delete(self) -> None: ...

    @abstractmethod
    def get(self, partition: str, key: str) -> Row | None: ...

    @abstractmethod
    def get_all(self, partition: str, keys: Sequence[str]) -> Iterable[Row]:
        """Those that exist."""

    @abstractmethod
    def page(
        self, partition: str, start: str, end: str, size: int, token: Any, columns: Sequence[str] | None
    ) -> tuple[list[Row], Any]: ...

    @abstractmethod
    def scan(self, partition: str, size: int, token: Any) -> tuple[list[tuple[str, Row]], Any]:
        """A page of one partition or, if that is empty, of all."""

    @abstractmethod
    def submit(self, partition: str, writes: Sequence[Write]) -> str:
        """One transaction. Deleting an absent row fails it, unless that is its only write."""


def new_token() -> str:
    return secrets.token_hex(8)


def ordered_key(prefix: str) -> str:
    """A unique key that sorts by the time it was made, even if the clock is coarse or steps back."""
    global _last_key_time
    with _key_lock:
        _last_key_time = moment = max(time.time_ns(), _last_key_time + 1)
    return f"{prefix}{moment:020d}-{secrets.token_hex(4)}"


def past(prefix: str) -> str:
    """The first key after all those that start with the prefix."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


class Partition:
    """One partition of one table: point reads, key ranges and transactions, and nothing that scans."""

    def __init__(self, table: Table, name: str, meter: Meter, *, create_table: bool) -> None:
        self._table = table
        self._meter = meter
        self._creates_table = create_table
        self.name = name

    def create_table(self) -> None:
        self._table.create()

    def delete_table(self) -> None:
        self._table.delete()

    def get(self, key: str) -> Row | None:
        if (row := self._table.get(self.name, key)) is not None:
            self._meter.add("rows_read")
        return row

    def page(
        self, start: str, end: str, size: int = 1000, token: Any = None, columns: Sequence[str] | None = None
    ) -> tuple[list[Row], Any]:
        """One call's worth of rows with start <= key < end. It may be empty and still have a token."""
        rows, following = self._table.page(self.name, start, end, size, token, columns)
        self._meter.add("rows_read", len(rows))
        return rows, following

    def range(
        self, start: str, end: str, size: int = 1000, columns: Sequence[str] | None = None
    ) -> Iterator[Row]:
        token = None
        while True:
            rows, token = self.page(start, end, size, token, columns)
            yield from rows
            if not token:
                return

    def some(
        self, keys: Collection[str], most_lookups: int = _MOST_LOOKUPS, spread: int = 4
    ) -> Iterator[Row]:
        """The rows that exist. Many are read by key range, until a range holds mostly unwanted rows.

        A range has up to `spread` rows for each that is still wanted.
        """
        wanted = sorted(keys := set(keys))
        while len(wanted) > most_lookups:
            rows = self.first(wanted[0], wanted[-1] + "!", size := min(1000, spread * len(wanted)))
            yield from (hits := [row for row in rows if row.key in keys])
            wanted = wanted[bisect_right(wanted, rows[-1].key) :] if len(rows) == size else []
            if len(hits) * self._table.rows_per_lookup < len(rows):
                break
        for row in self._table.get_all(self.name, wanted):
            self._meter.add("rows_read")
            yield row

    def first(self, start: str, end: str, count: int) -> list[Row]:
        return list(islice(self.range(start, end, min(count, 1000)), count))

    def starting_with(self, prefix: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        return self.range(prefix, past(prefix), columns=columns)

    def write(self, *writes: Write) -> str:
        """Apply all of the writes or none. Returns the new ETag of the first."""
        if len(writes) > MAX_OPERATIONS or sum(write.size for write in writes) > MAX_TRANSACTION_BYTES:
            raise LimitError("a transaction is limited to 100 rows and 4 MB")
        if len({write.key for write in writes}) < len(writes):
            raise LimitError("a transaction cannot write one row twice")
        try:
            return self._table.submit(self.name, writes)
        except Missing as error:
            if not self._creates_table or error.code != "TableNotFound":
                raise
        self.create_table()
        return self._table.submit(self.name, writes)

    def write_all(self, writes: Iterable[Write]) -> None:
        """Any number of writes, in order, in as few transactions as hold them."""
        for batch in batches(writes):
            self.write(*batch)

    def delete_all(self, keys: Iterable[str]) -> None:
        self.write_if_present(Write("delete", key) for key in keys)

    def write_if_present(self, writes: Iterable[Write]) -> None:
        """As `write_all`, for writes that need a row. Those whose row is absent are left out."""
        for batch in batches(writes):
            try:
                self.write(*batch)
            except Missing:  # one absent row fails the lot
                for write in batch:
                    with suppress(Missing):
                        self.write(write)

    def swap(self, key: str, change: Callable[[Row | None], Mapping[str, Any] | None]) -> Row | None:
        """Replace a row by compare-and-swap, and return it. `change` returns None to leave it be.

        When a reply is lost and a rival writes straight after, `change` is applied a second time.
        """
        deadline = time.monotonic() + _SWAP_SECONDS
        token, pause = new_token(), 0.005
        while time.monotonic() < deadline:
            row = self.get(key)
            if (row is not None and row.get("Token") == token) or (values := change(row)) is None:
                return row
            swapped = Row(values, Token=token)
            try:
                write = (
                    Write("create", key, swapped) if row is None else Write("replace", key, swapped, row.etag)
                )
                swapped.key, swapped.etag = key, self.write(write)
            except (Conflict, Missing) as error:
                if row is None and isinstance(error, Missing):  # no table, so no rival to wait for
                    raise
                time.sleep(random.uniform(0, pause))
                pause = min(2 * pause, 0.25)
            else:
                return swapped
        raise StorageError("a shared row is too contended to update")


def batches(writes: Iterable[Write], limit: int = MAX_OPERATIONS) -> Iterator[list[Write]]:
    batch: dict[str, Write] = {}
    size = 0
    for write in writes:
        if batch and (len(batch) == limit or size + write.size > MAX_TRANSACTION_BYTES or write.key in batch):
            yield list(batch.values())
            batch, size = {}, 0
        batch[write.key] = write
        size += write.size
    if batch:
        yield list(batch.values())


class Evicted(PilotfishError):
    """Somebody else has written the guarding row, so the transaction was refused."""


class Fence:
    """A row that guards a partition. Each transaction replaces it, on condition that nobody else has."""

    def __init__(self, partition: Partition, key: str, etag: str | None) -> None:
        self._partition = partition
        self._key = key
        self._etag = etag

    def commit(
        self, values: Mapping[str, Any], writes: Sequence[Write] = (), *, retry_until: float = 0
    ) -> None:
        # A retry can make our own success look like a conflict; the token tells them apart.
        token = new_token()
        guard = self._guard({**values, "Token": token})
        while True:
            try:
                with patient_until(retry_until):
                    self._send(guard, writes, token)
                return
            except (BeingDeleted, Busy, Unusable):  # no sooner try would do better
                raise
            except Unavailable:
                if time.time() >= retry_until:
                    raise

    def _guard(self, values: Mapping[str, Any]) -> Write:
        return Write("replace" if self._etag else "create", self._key, values, self._etag)

    def _send(self, guard: Write, writes: Sequence[Write], token: str) -> None:
        try:
            self._etag = self._partition.write(guard, *writes)
        except (Conflict, Missing, Unavailable) as error:
            row = self._partition.get(self._key)
            if row is not None and row.get("Token") == token:
                self._etag = row.etag
            elif (row.etag if row is not None else None) == self._etag:
                raise
            else:
                raise Evicted("another process holds the lease now") from error
