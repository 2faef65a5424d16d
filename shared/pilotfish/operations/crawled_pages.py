"""Following what some targets' crawl commits, to give each page of its present pass once.

The journal lists only new content, so the pages' own rows are read: each says which pass last visited it.
That needs no clock, and works whichever instance has the domain.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pilotfish.context import AppContext
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.export.selection import Item
from pilotfish.storage.records.items import ListingRows
from pilotfish.storage.records.lease import LEASE_KEY
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import Target
from pilotfish.urls.url import InvalidUrl, Url, parse_address


class Origin(NamedTuple):
    """What brought a target to its domain. Until it has arrived, the target's pages are an earlier pass's."""

    request: str = ""  # that another domain's target redirected here for
    generation: str = ""  # of another domain's crawl, with its pass
    pass_number: int = 0

    def has_reached(self, target: Target) -> bool:
        if scope := target.cross_domain_scope:
            return scope["family"] == self.generation and scope["pass"] >= self.pass_number
        return not self.request or self.request in target.requests


class CrawledPages:
    def __init__(self, app: AppContext, targets: Iterable[Url]) -> None:
        self._app = app
        self._targets: defaultdict[str, dict[str, Origin]] = defaultdict(dict)  # by domain and key
        for url in targets:
            self._targets[url.domain][url.key] = Origin()
        self._spreading: dict[str, Origin] = {}  # the crawls that have links to other domains, by key
        self._read_at: dict[str, object] = {}  # by domain: its last commit, and its targets then
        self._given: set[str] = set()

    def new(self) -> Iterator[Item]:
        """Those that have been committed, and not given yet. Rows are read as they are asked for."""
        read = set[str]()
        while names := self._domains() - read:  # reading one may lead to others
            read |= names
            for name, domain in sorted(self._app.registry.some(names).items()):
                lease = self._app.store.domain(name, domain.place).rows.get(LEASE_KEY)
                if lease and (state := (lease.etag, dict(self._targets[name]))) != self._read_at.get(name):
                    yield from self._new_in(DomainView(self._app, domain))
                    self._read_at[name] = state

    def _domains(self) -> set[str]:
        for key, origin in self._spreading.items():
            for row in self._app.reach.starting_with(f"{key}-"):
                self._targets[row["Domain"]][key] = origin
        return set(self._targets)

    def _new_in(self, view: DomainView) -> Iterator[Item]:
        for row in self._rows(view):
            if row.key not in self._given and row.status != "new":
                self._given.add(row.key)
                yield Item(view.store, row, row.current)

    def _rows(self, view: DomainView) -> Iterator[PageRow]:
        first_pass: dict[tuple[str, str], int] = {}  # that counts, by generation and target
        for key, origin in list(self._targets[view.name].items()):
            if (target := view.all_targets.get(key)) is None or not origin.has_reached(target):
                continue
            if crawl := view.crawl_of(target):
                # A page is recorded for the member that found it first, though the others may link to it.
                for member in (each for each in view.all_targets.values() if each.crawl == crawl.key):
                    first_pass[crawl.generation, member.key] = max(crawl.since, member.since)
                if crawl.cross_domain_scope and not target.is_remote_crawl:
                    self._spreading[crawl.key] = Origin("", crawl.generation, crawl.pass_number)
            if not (target.is_remote_crawl or target.requested or (crawl and crawl.running)):
                yield from self._own_pages(view, target)
                yield from _listing_pages(view, target)
        for row in view.stored_pages() if first_pass else ():
            for generation, visit in row.crawl_visits.items():
                if visit.pass_number >= first_pass.get((generation, visit.target), visit.pass_number + 1):
                    yield row

    def _own_pages(self, view: DomainView, target: Target) -> Iterator[PageRow]:
        """A finished target's page and its redirects, which no crawl need have visited."""
        if target.moved_to:
            domain, key, request = target.moved_to
            self._targets[domain][key] = Origin(request)
        row = view.store.page(target.spec.url.key)
        passed = set[str]()
        while row is not None and row.key not in passed:
            passed.add(row.key)
            if row.status == "visited":  # a listing can fail at a later page
                row.reason = row.reason or target.problem
            yield row
            with suppress(InvalidUrl):
                row = view.store.page(parse_address(row.redirect_url).key) if row.redirect_url else None


def _listing_pages(view: DomainView, target: Target) -> Iterator[PageRow]:
    """After a failed check, the index is still that of an earlier pass."""
    if target.listed_at and not target.failure:
        index = ListingRows(view.store.rows, target.key).index()
        yield from filter(None, map(view.store.page, index.page_keys if index else ()))
