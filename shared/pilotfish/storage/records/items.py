"""A listing's rows: one for each item, an index of those that are listed, and the pages of a pass.

Their keys sort after the rows that a run loads, so they are read only when they are needed.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from pilotfish.storage.records.fields import Fields, Past, columns_for, small_fields
from pilotfish.storage.records.packed import items_in, packed_parts
from pilotfish.storage.records.prices import PriceHistory
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.tables import Partition, Row, Write
from pilotfish.storage.values import FORMAT, LimitError, check_format, fit_text, pack, unpack

ITEMS_START, INDEX_PREFIX, PASS_PREFIX = "~~item-", "~~listing-", "~~pass-"

ChangeKind = Literal["added", "changed", "gone"]
# How a pass ended: at a page with no next one, or at one that was a repeat, an empty list, no list or a 404.
End = Literal["", "last", "repeat", "empty", "blank", "missing"]


def short_hash(key: str) -> str:
    """A short stand-in for an item's key, which may be long and hold any character."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]


def item_row_key(target: str, item_hash: str) -> str:
    return f"{ITEMS_START}{target}-{item_hash}"


@dataclass
class ItemVersion:
    number: int
    at: float
    change: ChangeKind
    fields: Fields  # of one that is gone, its last


@dataclass
class ItemRow:
    target: str
    url: str  # of the listing
    key: str
    first_seen_at: float
    past: Past = field(default_factory=dict)
    versions: list[ItemVersion] = field(default_factory=list)  # oldest first
    prices: PriceHistory | None = None

    @property
    def current(self) -> ItemVersion:
        return self.versions[-1]

    @property
    def is_listed(self) -> bool:
        return bool(self.versions) and self.current.change != "gone"

    @property
    def row_key(self) -> str:
        return item_row_key(self.target, short_hash(self.key))

    def add_version(self, at: float, change: ChangeKind, fields: Fields, kept: int) -> None:
        number = self.current.number + 1 if self.versions else 1
        self.versions = [*self.versions, ItemVersion(number, at, change, fields)][-kept:]

    def to_write(self) -> Write:
        """The item's row.

        The plain columns are for people who browse the table. Old versions go if it is full.
        """
        stored = _ITEM.dump(self) | {"versions": [_VERSION.dump(version) for version in self.versions]}
        if self.prices:
            stored["prices"] = self.prices.dump()
        while True:
            try:
                packed = pack("Item", stored)
                break
            except LimitError:
                del stored["versions"][0]
        values = {
            "Format": FORMAT,
            "ListingUrl": fit_text(self.url, 2_000),
            "ItemKey": fit_text(self.key, 2_000),
            "Status": "listed" if self.is_listed else "gone",
            "ChangedAt": datetime.fromtimestamp(self.current.at, UTC),
            "Priced": bool(self.prices) or None,
            **columns_for(small_fields(self.current.fields), "Field_"),
        }
        return Write("put", self.row_key, values | packed)

    @classmethod
    def from_row(cls, row: Row) -> "ItemRow":
        check_format(row)
        stored = unpack("Item", row)
        if "prices" in stored:
            stored["prices"] = PriceHistory.load(stored["prices"])
        return _ITEM.load(stored | {"versions": [_VERSION.load(each) for each in stored["versions"]]})


@dataclass
class Index:
    """What the last whole pass found. A check that finds the same reads no item's row."""

    shape: dict[str, str]  # of the template that read it
    digests: dict[str, str]  # of the compared text, by item hash
    pages: int = 1
    page_keys: list[str] = field(default_factory=list)  # of those pages' rows
    end: End = ""  # empty if the pass did not look for a Link header
    unread: str = ""  # why the listing seemed to have further pages
    priced: int = 0  # how many of its items are offers
    offers: str = ""  # a hash of the settings with which its items went to the index of offers, if any did


@dataclass
class ListingPass:
    """How far a pass over a listing's pages has got. It travels with the visit to the next one."""

    id: str
    first_url: str = ""  # where the target's redirects ended
    rules_hash: str = ""
    pages: list[str] = field(default_factory=list)  # the start of each one's key
    contents: list[str] = field(default_factory=list)  # a hash of each one's items
    rows: int = 0  # that hold those items
    items: int = 0
    characters: int = 0
    unconfirmed: list[dict[str, str]] = field(default_factory=list)  # earlier passes' changes, to confirm
    unmoved: list[str] = field(default_factory=list)  # items that differ only as rendering now reads more
    page_keys: list[str] = field(default_factory=list)  # of the pages that had entries
    sizes: list[int] = field(default_factory=list)  # how many entries each page had
    first_items: int = 0  # how many of the items are on the first page
    total: int | None = None  # the number of items that a page last stated


_VERSION = Schema(ItemVersion, "number at change fields")
_ITEM = Schema(ItemRow, "target url key first_seen_at past versions prices")
_INDEX = Schema(Index, "shape digests pages page_keys end unread priced offers")
LISTING_PASS = Schema(
    ListingPass,
    "id first_url reading=rules_hash pages contents rows items characters sighted=unconfirmed unmoved "
    "page_keys sizes first_items total",
)


class ListingRows:
    """One listing's rows. It only reads: the writes that it returns go into the domain's checkpoint."""

    def __init__(self, rows: Partition, target: str) -> None:
        self._rows, self._target = rows, target
        self._index_key, self._pass_prefix = INDEX_PREFIX + target, f"{PASS_PREFIX}{target}-"

    def index(self) -> Index | None:
        row = self._rows.get(self._index_key)
        return None if row is None else _INDEX.load(unpack("Index", row))

    def index_write(self, index: Index) -> Write:
        return Write("put", self._index_key, pack("Index", _INDEX.dump(index)))

    def items(self, item_hashes: Collection[str]) -> dict[str, ItemRow]:
        """The stored items, by hash."""
        keys = {item_row_key(self._target, item_hash): item_hash for item_hash in item_hashes}
        return {keys[row.key]: ItemRow.from_row(row) for row in self._rows.some(keys)}

    def page_writes(self, progress: ListingPass, items: dict[str, Fields]) -> list[Write]:
        """Keep a page's items until the pass ends. Each pass writes over the rows of the last."""
        return [
            Write("put", self._pass_key(number), columns)
            for number, (_, columns) in enumerate(packed_parts(list(items.items())), progress.rows)
        ]

    def earlier_pages(self, progress: ListingPass) -> list[tuple[str, Fields]] | None:
        """The items on the pass's earlier pages. None if one of their rows has been deleted."""
        rows = (
            list(self._rows.range(self._pass_key(0), self._pass_key(progress.rows))) if progress.rows else []
        )
        found = [(key, fields) for row in rows for key, fields in items_in(row)]
        return found if len(found) == progress.items else None

    def row_keys(self) -> list[str]:
        """Those of all its rows, the index first."""
        prefixes = self._index_key, self._pass_prefix, item_row_key(self._target, "")
        return [row.key for prefix in prefixes for row in self._rows.starting_with(prefix, ())]

    def _pass_key(self, number: int) -> str:
        return f"{self._pass_prefix}{number:05d}"
