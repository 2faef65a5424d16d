"""A page's row: its status, its stored versions, and what crawls and watches remember about it."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, get_args

from pilotfish.model.validate import Given
from pilotfish.storage.names import Place
from pilotfish.storage.records.fields import Fields, Past, off_offer
from pilotfish.storage.records.format_1 import upgraded_page
from pilotfish.storage.records.prices import PriceHistory
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.records.versions import VERSION, Version, latest_version_in, version_columns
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
_COMPACT = json.JSONEncoder(separators=(",", ":"))  # `json.dumps` would make one for each row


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
            values |= version_columns(current)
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
            versions.append(latest_version_in(row))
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


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()
