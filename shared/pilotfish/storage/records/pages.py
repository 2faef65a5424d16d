"""A page's row: its status, its stored versions, and what crawls and watches remember about it."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypedDict, get_args

from pilotfish.model.validate import Given
from pilotfish.storage.names import Place
from pilotfish.storage.records.format_1 import upgraded_page
from pilotfish.storage.records.prices import PriceHistory
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.tables import Row, Write
from pilotfish.storage.values import FORMAT, check_format, fit_text, pack, unpack
from pilotfish.urls.files import file_by_headers
from pilotfish.urls.url import parse_address

Status = Literal["new", "visited", "redirected", "failed", "skipped"]
PageState = Literal[Status, "unreadable"]
STATUSES: tuple[Status, ...] = get_args(Status)
PAGE_STATES: tuple[PageState, ...] = get_args(PageState)

# Page keys are hexadecimal, and every other row's key starts with "~".
PAGES_START, PAGES_END = "0", "g"

GONE = (404, 410)
SOFT_404 = "soft 404"  # the reason of a page that says "not found" with status 200
NOINDEX = "noindex"  # why a page that asks not to be indexed is skipped
PURGED = "purged"  # the reason of a row that only remains for `changes` to name what was removed
MAX_INLINE_FIELDS = 2_000  # characters of JSON; more goes to a blob
_MAX_FIELD_COLUMNS = 100
_COMPACT = json.JSONEncoder(separators=(",", ":"))  # `json.dumps` would make one for each row

Fields = dict[str, Any]  # what a template extracted, by name


class FieldMemory(TypedDict, total=False):
    """What conditions remember about one field of a page or an item. It is stored as JSON."""

    last: float  # its last known number, or whether it was in stock
    currency: object  # that of `last`
    alerted: float  # its number at the last alert, or when it was first seen
    lows: list[list[float]]  # [until, number] for each earlier number lower than all that followed it


Past = dict[str, FieldMemory]  # by field

Silence = Literal[
    "first",
    "same",
    "rules",
    "rendering",
    "upgrade",
    "conditions",
    "entries",
    "items",
    "unreadable",
    "paused",
    "repeat",
]
VersionTold = Literal["", "sent", Silence]  # "" if nothing watched the page
WHY_SILENT: dict[str, str] = {
    "first": "it is the first version that was compared, so it is the baseline",
    "same": "it reads the same as what was last told",
    "rules": "the rules had been edited, and the old ones saw no change",
    "rendering": "rendering was turned on or off, and the page as served showed no change",
    "upgrade": "rendering now reads more of the page, and what it read before showed no change",
    "conditions": "no condition of `when` held",
    "entries": "the feed had no new entry that was wanted",
    "items": "only its items changed, which have alerts of their own",
    "unreadable": "the rules could not read it",
    "paused": "its watches were paused, and are told when they resume",
    "repeat": "the crawl tells of this product at another address",
}


@dataclass
class Version:
    """One stored body. With an offset, the blob is a WARC file that other pages share."""

    at: float
    content_hash: str
    content_type: str
    size: int
    blob: str = ""
    offset: int | None = None
    length: int | None = None
    fields: Fields = field(default_factory=dict)
    fields_blob: str = ""  # when set, `fields` holds only the small ones
    problem: str = ""  # a watch could not read it, so it is kept for `reextract` and is no baseline
    number: int = 0  # from 1, and never used for another version of the page
    diff: str | None = None  # from the readable version before it, by the rules of its time
    diff_blob: str = ""  # holds a long diff instead
    rendered: bool = False  # the body is what a browser made of the page
    is_whole: bool = False  # rendered with its frames, scrolled content and styles, unlike in format 1
    screenshot_blob: str = ""
    told: VersionTold = ""  # whether it alerted, or why not

    @property
    def is_dom_only(self) -> bool:
        return self.rendered and not self.is_whole

    def own_blobs(self) -> list[str]:
        names = (
            self.blob if self.offset is None else "",
            self.fields_blob,
            self.diff_blob,
            self.screenshot_blob,
        )
        return [name for name in names if name]


VERSION = Schema(
    Version,
    "at content_hash content_type size blob offset length fields fields_blob problem number diff diff_blob "
    "rendered is_whole screenshot_blob told",
)


class CrawlVisit(NamedTuple):
    """How a crawl reached the page, and when it last handled it. Stored as a list, in this order."""

    target: str
    depth: int
    pass_number: int
    validators: str  # of the reply whose links it read; only then may it ask for a 304
    counted: bool  # towards its cap


@dataclass(frozen=True)
class Told:
    """What an address was last told of a page, and the rules that were then in force."""

    version: int = 0  # 0 if it has not been told of the page
    rules_hash: str = ""
    rules: Given | None = None  # the comparison settings that are not the defaults; None if none compared it
    digest: str = ""
    source_digest: str = ""  # of the page as it was served, if the version is rendered
    past: Past = field(default_factory=dict)
    is_gone: bool = False
    field_names: list[str] | None = None  # those that its template gave; None if that was not recorded


TOLD = Schema(Told, "version rules_hash rules digest source_digest past is_gone field_names")


@dataclass
class Flips:
    """The variants of an unstable page that `confirm` has seen come and go."""

    variants: dict[str, list[int]] = field(default_factory=dict)  # by hash: how often, and the last visit
    reported: bool = False
    steady: int = 0  # checks in a row that have confirmed one of them


FLIPS = Schema(Flips, "variants reported steady")


@dataclass
class PageRow:
    key: str
    url: str
    original_url: str
    father_url: str = ""
    status: Status = "new"
    visited_count: int = 0
    http_status: int | None = None
    title: str = ""
    depth: int = 0
    reason: str = ""
    repair_selector: str = ""  # proposed in place of one that no longer matches
    repair_text: str = ""  # what that finds
    redirect_url: str = ""
    first_visited_at: float | None = None
    visited_at: float | None = None
    etag: str = ""
    last_modified: str = ""
    noindex: bool = False
    nofollow: bool = False  # by a header, which the stored body does not show
    is_sitemap: bool = False
    is_wanted: bool = False  # as in Visit
    skipped_links: dict[str, int] = field(default_factory=dict)  # to count again after a 304
    document: int = 0  # the number of the version that the journal lists; 0 for none
    template_error: str = ""
    repeats: str = ""  # the address at which a crawl counts this page's product, if that is another
    rules_hash: str = ""  # hash of the template and the comparison rules that were applied
    compare_hash: str = ""
    rules: Given = field(default_factory=dict)  # the comparison settings that gave that hash
    field_names: list[str] | None = None  # as in Told
    source_hash: str = ""  # likewise of the page as it was served, if its baseline is rendered
    answered: str = ""  # names of its requests that worked when it was last rendered and compared
    absences: int = 0  # answers of 404 or 410 since it last came
    is_gone: bool = False  # that has lasted
    changes_in_a_row: int | None = 0  # None once its watchers have been told that it may be noisy
    entries: list[str] = field(default_factory=list)  # hashes of a feed's known entries
    past: Past = field(default_factory=dict)
    crawl_visits: dict[str, CrawlVisit] = field(default_factory=dict)  # by the crawl's generation
    versions: list[Version] = field(default_factory=list)  # oldest first
    last_number: int = 0  # the highest version number so far
    missed: dict[str, Told] = field(default_factory=dict)  # by channel, for addresses that are behind
    flips: Flips = field(default_factory=Flips)
    prices: PriceHistory | None = None

    @property
    def current(self) -> Version | None:
        return self.versions[-1] if self.versions else None

    @property
    def baseline(self) -> Version | None:
        """The latest version that its rules could read."""
        return next((version for version in reversed(self.versions) if not version.problem), None)

    @property
    def told(self) -> Told:
        """What its watchers were last told, unless they are among `missed`."""
        number, rules = (
            self.baseline.number if self.baseline else 0,
            self.rules if self.compare_hash else None,
        )
        digests = self.compare_hash, self.source_hash
        return Told(number, self.rules_hash, rules, *digests, self.past, self.is_gone, self.field_names)

    @property
    def has_dom_only(self) -> bool:
        """Whether some watcher was last told of a version that has only the DOM."""
        known = (self.version(told.version) for told in (self.told, *self.missed.values()))
        return any(version and version.is_dom_only for version in known)

    def as_of_now(self, fields: Fields) -> Fields:
        """Its latest version's fields. A product that has gone is not on offer, and a repeat has none."""
        return {} if self.repeats else off_offer(fields) if self.is_gone else fields

    @property
    def is_unreadable(self) -> bool:
        """Whether the page was fetched, but its watch's selector or template does not fit it."""
        return self.status == "visited" and bool(self.reason)

    @property
    def is_missing(self) -> bool:
        """Whether the site last said that there is no such page, by its status or in words."""
        return self.http_status in GONE or self.reason == SOFT_404

    @property
    def stored_file(self) -> str:
        """The reason for which a crawl would leave out what is stored here, or ""."""
        if not self.versions:
            return ""
        return file_by_headers(parse_address(self.url), {"content-type": self.versions[-1].content_type})

    @property
    def state(self) -> PageState:
        return "unreadable" if self.is_unreadable else self.status

    def document_now(self, *, had_one: bool) -> int:
        """The number of the version that a search index should hold, or 0.

        A temporary failure changes nothing.
        """
        stays = self.status == "failed" and had_one and not self.is_missing
        is_listed = (self.status == "visited" or stays) and not (self.noindex or self.is_sitemap)
        return self.versions[-1].number if is_listed and self.versions else 0

    def blobs(self) -> set[str]:
        """Every blob that the row names. The collector deletes those that no row does."""
        return {name for version in self.versions for name in (version.blob, *version.own_blobs())}

    def version(self, number: int) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    def add_version(self, version: Version) -> None:
        version.number = self.last_number = self.last_number + 1
        self.versions.append(version)

    def versions_before(self, moment: float) -> list[Version]:
        """Those that may be dropped for their age: never the latest, the baseline, or an address's own."""
        needed = {self.told.version, *(told.version for told in self.missed.values())}
        return [each for each in self.versions[:-1] if each.at < moment and each.number not in needed]

    def to_write(self, domain: str, place: Place) -> Write:
        values: dict[str, Any] = {
            "Format": FORMAT,
            "TableName": place.table,
            "ContainerName": place.container,
            "BlobName": "",
            "OriginalDomain": domain,
            "OriginalUrl": fit_text(self.original_url),
            "FullUrl": self.url,
            "FatherUrl": self.father_url,
            "Status": self.status,
            "VisitedCount": self.visited_count,
            "HttpStatus": self.http_status,
            "Depth": self.depth,
            "FirstVisitedAt": _moment(self.first_visited_at),
            "VisitedAt": _moment(self.visited_at),
            "NoIndex": self.noindex or None,
            "NoFollow": self.nofollow or None,
            "IsSitemap": self.is_sitemap or None,
            "Wanted": self.is_wanted or None,
            "SkippedLinks": json.dumps(self.skipped_links) if self.skipped_links else None,
            "Withdrawn": (self.status == "failed" and bool(self.versions) and not self.document) or None,
            "Crawls": _COMPACT.encode(self.crawl_visits) if self.crawl_visits else None,
            "Rules": json.dumps(self.rules) if self.rules else None,
            "Absences": self.absences or None,
            "Gone": self.is_gone or None,
            "ChangesInARow": -1 if self.changes_in_a_row is None else self.changes_in_a_row or None,
            "LastVersion": self.last_number if self.last_number > len(self.versions) else None,
        }
        for column, (attribute, limit) in _TEXT_COLUMNS.items():
            if text := getattr(self, attribute):
                values[column] = fit_text(text, limit)
        if current := self.current:
            values |= _version_columns(current)
        if len(self.versions) > 1:
            values |= pack("History", [VERSION.dump(version) for version in self.versions[:-1]])
        if self.flips.variants:
            values |= pack("Flips", FLIPS.dump(self.flips))
        if self.missed:
            values |= pack("Missed", {channel: TOLD.dump(told) for channel, told in self.missed.items()})
        if self.entries:
            values |= pack("Entries", self.entries)
        if self.field_names:
            values |= pack("Compared", self.field_names)
        if self.past:
            values |= pack("Past", self.past)
        if self.prices:
            values |= pack("Prices", self.prices.dump())
        return Write("put", self.key, {name: value for name, value in values.items() if value is not None})

    @classmethod
    def from_row(cls, row: Row) -> "PageRow":
        check_format(row)
        row = upgraded_page(row)
        versions = [VERSION.load(stored) for stored in unpack("History", row, [])]
        if row.get("BlobName"):
            versions.append(_current_version(row))
        crawl_visits = json.loads(row.get("Crawls", "{}"))
        page = cls(
            key=row.key,
            url=row["FullUrl"],
            original_url=row["OriginalUrl"],
            father_url=row.get("FatherUrl", ""),
            status=row["Status"],
            visited_count=row["VisitedCount"],
            http_status=row.get("HttpStatus"),
            depth=row["Depth"],
            first_visited_at=_seconds(row.get("FirstVisitedAt")),
            visited_at=_seconds(row.get("VisitedAt")),
            noindex=row.get("NoIndex", False),
            nofollow=row.get("NoFollow", False),
            is_sitemap=row.get("IsSitemap", False),
            is_wanted=row.get("Wanted", False),
            skipped_links=json.loads(row.get("SkippedLinks") or "{}"),
            rules=json.loads(row.get("Rules") or "{}"),
            field_names=unpack("Compared", row, None),
            absences=row.get("Absences", 0),
            is_gone=row.get("Gone", False),
            changes_in_a_row=None if (changes := row.get("ChangesInARow", 0)) < 0 else changes,
            entries=unpack("Entries", row, []),
            past=unpack("Past", row, {}),
            crawl_visits={
                generation: CrawlVisit(*crawl_visit) for generation, crawl_visit in crawl_visits.items()
            },
            versions=versions,
            prices=PriceHistory.load(prices) if (prices := unpack("Prices", row)) else None,
            flips=FLIPS.load(unpack("Flips", row, {})),
            last_number=row.get("LastVersion") or len(versions),
            missed={channel: TOLD.load(told) for channel, told in unpack("Missed", row, {}).items()},
            **{attribute: row.get(column, "") for column, (attribute, _) in _TEXT_COLUMNS.items()},
        )
        page.document = page.document_now(had_one=not row.get("Withdrawn"))
        return page


_TEXT_COLUMNS = {
    "Title": ("title", 2_000),
    "Reason": ("reason", 1_000),
    "RepairSelector": ("repair_selector", 10_000),
    "RepairText": ("repair_text", 1_000),
    "RedirectUrl": ("redirect_url", 10_000),
    "HttpETag": ("etag", 1_000),
    "HttpLastModified": ("last_modified", 1_000),
    "TemplateError": ("template_error", 1_000),
    "Repeats": ("repeats", 10_000),
    "Reading": ("rules_hash", 100),
    "CompareHash": ("compare_hash", 200),
    "Answered": ("answered", 4_000),
    "SourceHash": ("source_hash", 200),
}


def off_offer(fields: Fields) -> Fields:
    return {**fields, "in_stock": False} if "in_stock" in fields else fields


def small_fields(fields: Mapping[str, Any]) -> Fields:
    """As many of the shortest fields as the row keeps for itself."""
    sizes = {name: len(json.dumps({name: value})) for name, value in fields.items()}
    room, kept = MAX_INLINE_FIELDS, set()
    for name in sorted(fields, key=sizes.__getitem__):
        room -= sizes[name]
        if room >= 0:
            kept.add(name)
    return {name: value for name, value in fields.items() if name in kept}


def columns_for(fields: Mapping[str, Any], prefix: str, most: int = _MAX_FIELD_COLUMNS) -> dict[str, Any]:
    """Values of any JSON type under any name, as columns that Azure accepts."""
    columns: dict[str, Any] = {}
    for name, value in list(fields.items())[:most]:
        column = prefix + re.sub(r"[^A-Za-z0-9_]", "_", name)[:100]
        while column in columns:
            column += "_"
        fits = isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)
        if value is None or fits:
            columns[column] = value
        else:
            columns[column] = fit_text(
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            )
    return columns


def _version_columns(version: Version) -> dict[str, Any]:
    return {
        "BlobName": version.blob,
        "BlobOffset": version.offset,
        "BlobLength": version.length,
        "ContentHash": version.content_hash,
        "ContentType": version.content_type,
        "Size": version.size,
        "ChangedAt": _moment(version.at),
        "Fields": json.dumps(version.fields) if version.fields else None,
        "FieldsBlobName": version.fields_blob or None,
        "Problem": fit_text(version.problem, 1_000) or None,
        "Version": version.number if version.number > 1 else None,
        "Diff": version.diff and fit_text(version.diff),
        "DiffBlobName": version.diff_blob or None,
        "Told": version.told or None,
        "Rendered": version.rendered or None,
        "Whole": version.is_whole or None,
        "ScreenshotBlobName": version.screenshot_blob or None,
        **columns_for(version.fields, "Field_"),
    }


def _current_version(row: Row) -> Version:
    return Version(
        at=row["ChangedAt"].timestamp(),
        content_hash=row["ContentHash"],
        content_type=row.get("ContentType", ""),
        size=row["Size"],
        blob=row["BlobName"],
        offset=row.get("BlobOffset"),
        length=row.get("BlobLength"),
        fields=json.loads(row.get("Fields", "{}")),
        fields_blob=row.get("FieldsBlobName", ""),
        problem=row.get("Problem", ""),
        number=row.get("Version", 1),
        diff=row.get("Diff"),
        diff_blob=row.get("DiffBlobName", ""),
        told=row.get("Told", ""),
        rendered=row.get("Rendered", False),
        is_whole=row.get("Whole", False),
        screenshot_blob=row.get("ScreenshotBlobName", ""),
    )


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()
