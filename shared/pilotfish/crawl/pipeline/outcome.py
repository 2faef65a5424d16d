"""The page pipeline's input (`PageContext`), its output (`Outcome`), and the parts that build the output."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from pilotfish.extract.document import Document, ParseError, View
from pilotfish.extract.page import Page, read_safely
from pilotfish.extract.unsafe_links import unsafe_links
from pilotfish.monitor.rules import Read
from pilotfish.storage.account import Blob
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.offers import OfferChange
from pilotfish.storage.records.pages import CrawlVisit, PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import FailureKind, TargetSpec, count
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import Write
from pilotfish.urls.actions import ACTS, is_taken_back, why_unsafe
from pilotfish.urls.files import file_by_url
from pilotfish.urls.url import Url

_MAX_CRAWL_VISITS = 200
_EXACT = "exact"  # follows a visit's validators if the stored copy is that very reply, with its links


class Pass(Struct, frozen=True):
    """The crawl that a visit belongs to, as it stood when the visit began."""

    generation: str
    number: int
    started_at: float
    limits_depth: bool
    is_revisit: bool
    retried_at: float
    link_set_since: int  # from this pass on, each page must report its links once; see LinkedPages


class PageContext(Struct, frozen=True):
    """All that the pipeline needs of a domain's state, so that it can run on another thread."""

    visit: Visit
    spec: TargetSpec
    store: DomainStore
    crawl: Pass | None
    row: PageRow | None  # if it was read in bulk
    has_row: bool
    original: str  # the URL as its user gave it, for a target
    led_to: str  # the key of another page, where this watched target's redirects ended last time
    objection: str  # why it must not be fetched: robots.txt, or a breaker that has given up
    is_scheduled: bool  # it is a watch's check
    worked_last_time: bool  # a check whose previous check succeeded
    is_requested: bool  # its user has just added the target, perhaps with other conditions
    patience: float | None  # a shorter timeout, for a check that hung last time
    readers: Sequence[tuple[TargetSpec, bool]]  # the targets for just this page, and whether each is paused
    crawl_readers: Mapping[str, tuple[TargetSpec, bool]]  # the same for crawls, by generation
    failure: FailureKind = ""  # of the target's last check
    listed_at: float = 0  # these two are the target's
    resumed_at: float = 0
    skips_files: bool = False  # only a crawl's link leads here, and its `files` is not all
    has_user: bool = False  # a target of the domain is logged in, so any copy of a page may be that user's


@dataclass(frozen=True, slots=True)
class ListingStep:
    """What one page adds to the pass over its listing."""

    onward: Visit | None = None  # the next page, or the first of another pass
    writes: Sequence[Write] = ()
    alerts: Sequence[Alert] = ()
    problem: str = ""
    mismatch: bool = False
    items: int | None = None  # on the listing, once its pass is whole
    has_changed: bool = False
    offers: Sequence[OfferChange] = ()
    notice: str = ""  # of a whole pass: that the listing seems to have further pages


class Outcome(Struct, frozen=True):
    """All that one visit changes. `crawl/results.py` writes it into the domain's state."""

    row: PageRow
    is_repeat: bool  # this pass has dealt with the page already, so nothing changes
    is_one_off: bool  # a watched URL led here this once, and to nothing new, so the row is not kept
    old_status: str
    old_reason: str
    fetched: bool
    problem: str
    was_visited: bool
    pages_gained: int  # towards the cap; -1 for one that is gone

    redirect: Visit | None
    links: Sequence[Url]
    added: Sequence[Url]  # by a sitemap or a template, and so no deeper
    sitemaps: Sequence[Url]
    skipped_links: Mapping[str, int]
    view: View | None

    warc_record: bytes  # of the row's newest version, for the next checkpoint's WARC file
    unsent: Blob | None  # or its blob, if that is still to be stored
    garbage: Sequence[str]  # blobs that the row no longer names
    upload_seconds: float

    change: str  # added, changed or gone
    mismatch: bool  # the selector or template does not fit the page
    condition_problem: str | None  # why a condition cannot hold on the page; None if it was not read
    had_baseline: bool
    alerts: Sequence[Alert]
    addresses: Sequence[str]
    missed_alerts: Sequence[tuple[Alert, Sequence[str]]] = ()  # each with its addresses
    listing: ListingStep | None = None
    excerpt: str | None = None  # the text that a selector picked, or ""; None if the page was not read
    is_empty: bool | None = None  # it seems to need JavaScript, and rendering is off; None if not read
    heirs: Sequence[Visit] = ()  # pages that repeated this one's product before it changed
    again: Visit | None = None  # to confirm what this one saw; if so, none of the above is kept


class VisitHistory:
    """What a page's row says about this crawl's earlier visits to it."""

    def __init__(self, context: PageContext, row: PageRow) -> None:
        self._context, self._row = context, row
        crawl = context.crawl
        self.last = last = row.crawl_visits.get(crawl.generation) if crawl else None
        self._links_read = last.validators if last else ""
        self.is_shorter_way = bool(crawl and crawl.limits_depth and last and context.visit.depth < last.depth)
        self.is_done = bool(crawl and last and last.pass_number == crawl.number and not self.is_shorter_way)
        since = crawl.link_set_since if crawl else 0
        has_told = last is not None and last.pass_number >= since and row.status == "visited"
        self.must_report_links = bool(since) and not has_told  # to the crawl's link set

    def allows_304(self) -> bool:
        """Whether a conditional request is safe, because the crawl would miss no link if it got a 304."""
        validators, _, copy = self._links_read.partition(" ")
        return self._context.crawl is None or (
            validators == self._validators()
            and not self.is_shorter_way
            and (copy == _EXACT or not self.must_report_links)
        )

    def links_were_read(self, body: bytes) -> None:
        self._links_read, current = self._validators(), self._row.current
        is_watched = self._context.crawl and self._context.spec.settings.is_watched
        if (
            self._links_read
            and is_watched
            and current
            and current.content_hash == hashlib.sha256(body).hexdigest()
        ):
            self._links_read += f" {_EXACT}"

    def crawl_visit(self, *, is_gone: bool) -> int:
        """Record this visit in the row. Returns the change in the crawl's count of pages: 1, 0 or -1."""
        row, visit, crawl, last = self._row, self._context.visit, self._context.crawl, self.last
        if crawl is None:
            return 0
        depth = min(visit.depth, last.depth) if last else visit.depth
        row.depth = min(row.depth, depth)
        row.crawl_visits.pop(crawl.generation, None)
        row.crawl_visits = dict(list(row.crawl_visits.items())[1 - _MAX_CRAWL_VISITS :])
        was_counted = last is not None and last.counted
        counted = bool(row.visited_count) and row.status != "redirected" and not row.is_sitemap
        if row.status == "failed" and last is not None:
            counted = was_counted and not is_gone
        row.crawl_visits[crawl.generation] = CrawlVisit(
            visit.target, depth, crawl.number, self._links_read, counted
        )
        return counted - was_counted

    def _validators(self) -> str:
        row = self._row
        if not (row.etag or row.last_modified):
            return ""
        return hashlib.sha256(repr((row.etag, row.last_modified)).encode()).hexdigest()[:8]


class FoundLinks:
    """The URLs that a page leads a crawl to, less those that its target's rules keep out."""

    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._marked: dict[str, str] = {}  # why the markup keeps a link out, by its key
        self.are_gathered = False
        self.links: Sequence[Url] = ()
        self.added: list[Url] = []
        self.sitemaps: Sequence[Url] = ()
        self.skipped: dict[str, int] = {}
        self.view: View | None = None

    def gather(self, document: Document, read: Read, page: Page) -> None:
        self.are_gathered = True
        spec = self._context.spec
        if self._context.has_user and self._context.crawl:
            try:
                marked = read_safely(unsafe_links, page)
            except ParseError:  # it cannot be told which links act
                marked = {url.link: ACTS for url in document.links}
            if not spec.is_logged_in:  # or else its `link_checker` does this
                marked |= {url.link: why for url in document.links if (why := why_unsafe(url))}
            for link, reason in marked.items():
                url = spec.parse_link(link)
                if reason != ACTS or not is_taken_back(spec.settings.include, url):
                    self._marked[url.key] = reason
        if read.extraction.urls:
            self.added = self.in_scope(map(self._context.spec.parse_link, read.extraction.urls))
        if self._context.crawl is None:
            return
        for reason, number in document.skipped.items():
            count(self.skipped, reason, number)
        self.sitemaps, self.view = document.sitemaps, document.view
        if self._context.visit.kind == "sitemap":
            self.added += self._to_follow(document.links) if document.kind != "html" else []
        else:
            self.links = self._to_follow(document.links)

    def _to_follow(self, urls: Iterable[Url]) -> list[Url]:
        kept = self.in_scope(urls)
        if self._context.spec.settings.files == "all" or not any(map(file_by_url, kept)):
            return kept
        for reason in filter(None, map(file_by_url, kept)):
            count(self.skipped, reason)
        return [url for url in kept if not file_by_url(url)]

    def in_scope(self, urls: Iterable[Url]) -> list[Url]:
        kept, objection_to = [], self._context.spec.link_checker()
        for url in urls:
            if objection := objection_to(url) or self._marked.get(url.key):
                count(self.skipped, objection)
            else:
                kept.append(url)
        return kept
