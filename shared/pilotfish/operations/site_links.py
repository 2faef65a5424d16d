"""What a domain's pages refer to, and what its crawls already know of those URLs."""

import time
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from pilotfish.crawl.link_checker import Answer, answer_for_status
from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page, read_safely
from pilotfish.extract.references import Kind, References, read_references
from pilotfish.extract.unsafe_links import unsafe_links
from pilotfish.fetch.redirects import MAX_REDIRECTS
from pilotfish.model.settings import TargetSettings
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.export.selection import Item, read_each
from pilotfish.operations.pages import stored_page
from pilotfish.runtime.errors import InputError
from pilotfish.storage.records.pages import NOINDEX, PageRow
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.urls.actions import acting_part
from pilotfish.urls.logouts import logs_out
from pilotfish.urls.scope import matches_any
from pilotfish.urls.url import InvalidUrl, Url, parse_address, parse_url

MAX_PAGES = 200_000
NOT_STORED, UNREADABLE = "the crawl did not store them", "they are too large or too complex"


@dataclass
class Linked:
    """A URL that something refers to."""

    url: Url
    kind: Kind
    spec: TargetSpec  # of a page that has it, and one with a user's rights if there is any
    # By anchor, their places in `SiteLinks.referrers`: a menu is on every page.
    referrers: defaultdict[str, "array[int]"] = field(default_factory=lambda: defaultdict(lambda: array("I")))

    @property
    def is_wanted_whole(self) -> bool:
        return self.kind == "style" or any(self.referrers)


class SiteLinks:
    def __init__(self, view: DomainView, external: bool) -> None:
        self.view, self._external = view, external
        self.referrers: list[str] = []
        self.linked: dict[str, Linked] = {}  # by key, as are the others
        self.invalid: defaultdict[str, list[int]] = defaultdict(list)
        self.known: dict[str, Answer] = {}
        self._acting: set[str] = set()
        self.unread: dict[str, str] = {}  # pages whose links are not here, and why
        self._unindexed: dict[str, tuple[Url, TargetSpec]] = {}  # crawled, but kept out by `noindex`
        self._not_followed: deque[Linked] = deque()  # by `unindexed_pages`
        self._pages: set[str] = set()  # those whose links are here
        targets = sorted(view.all_targets.values(), key=lambda target: not target.follows_links)
        self._is_logged_in = any(target.spec.is_logged_in for target in targets)
        self._usual_spec = (
            targets[0].spec if targets else TargetSpec(TargetSettings(), parse_url(f"http://{view.name}/"))
        )

    def read_stored(self, until: float) -> None:
        for row, found in read_each(self._stored_pages(), self._read_page):
            if time.time() > until:
                raise InputError(
                    f"{self.view.name} has too many pages for one request: run `pilotfish links`"
                )
            is_html = row.current is not None and row.current.content_type.startswith("text/html")
            if found is None:
                self.known[row.key], self.unread[row.key] = Answer(is_html=is_html), UNREADABLE
            else:
                self.add_page(row.key, row.url, self._spec_for(row), found, is_html)

    def unindexed_pages(self) -> Iterator[tuple[Url, TargetSpec]]:
        """The pages to fetch and add, since `noindex` kept them out of storage.

        With a user's rights, a page must first be led to by one that has been added. An earlier crawl may
        have come to it by a link that acts.
        """
        starts, waiting = {target.page for target in self.view.all_targets.values()}, self._unindexed
        for key in [key for key, (_, spec) in waiting.items() if key in starts or not spec.is_logged_in]:
            yield waiting.pop(key)
        while waiting and self._not_followed:
            url = self._not_followed.popleft().url
            for _ in range(MAX_REDIRECTS):
                if url.key in waiting and not self.may_act(url, waiting[url.key][1], is_link=True):
                    yield waiting.pop(url.key)
                if url.key in self._acting or not (onward := self.known.get(url.key, Answer()).leads_to):
                    break
                url = onward
        self.unread |= dict.fromkeys(waiting, "no link that is safe to follow leads to them")

    def may_act(self, url: Url, spec: TargetSpec, *, is_link: bool) -> bool:
        """With a user's rights, a link that its target keeps out may be one that acts."""
        if not (spec.is_logged_in and self.is_own(url)):
            return False
        is_kept_out = matches_any(spec.settings.exclude, url) or (is_link and bool(spec.link_checker()(url)))
        return is_kept_out or url.key in self._acting or logs_out(url) or bool(acting_part(url))

    def references_in(self, page: Page) -> References:
        """It also notes the page's links that would act for a logged-in user. Raises ParseError."""
        if self._is_logged_in:
            self._acting.update(parse_url(link).key for link in read_safely(unsafe_links, page))
        return read_safely(read_references, page)

    def add_page(self, key: str, address: str, spec: TargetSpec, found: References, is_html: bool) -> None:
        self.known[key] = Answer(is_html=is_html, references=References({}, found.anchors))
        self._pages.add(key)
        self._add(address, spec, found)

    def take(self, url: Url, linked: Linked, answer: Answer) -> None:
        """The answer where a link ends, in the domain itself. A style sheet refers to more."""
        if answer.is_html and url.key not in self._pages:
            self.unread.setdefault(url.key, NOT_STORED)
        elif linked.kind == "style" and answer.references:
            self._add(url.href, linked.spec, answer.references)

    def is_own(self, url: Url) -> bool:
        return url.domain == self.view.name

    def covers(self, url: Url) -> bool:
        return self._external or self.is_own(url)

    def _add(self, referrer: str, spec: TargetSpec, found: References) -> None:
        place, is_logged_in = len(self.referrers), spec.is_logged_in
        self.referrers.append(referrer)
        for address, kind in found.kinds.items():
            try:
                url = parse_url(address)
            except InvalidUrl:
                self.invalid[address].append(place)
                continue
            if not self.covers(url):
                continue
            if (linked := self.linked.get(url.key)) is None:
                linked = self.linked[url.key] = Linked(url, kind, spec)
                self._not_followed.append(linked)
            if kind != "link":
                linked.kind = kind
            if is_logged_in and not linked.spec.is_logged_in:
                linked.spec = spec
            linked.referrers[_anchor_in(address)].append(place)

    def _spec_for(self, row: PageRow) -> TargetSpec:
        specs = [target.spec for target in self.view.owners_of(row)] or [self._usual_spec]
        return max(specs, key=lambda spec: spec.is_logged_in)

    def _stored_pages(self) -> Iterator[Item]:
        """Those to read. Of the others, it notes what the crawl was answered."""
        stored = 0
        for row in self.view.stored_pages():
            if row.stored_file:
                continue  # a crawl may no longer ask for it
            if row.status == "visited" and row.current:
                stored += 1
                yield Item(self.view.store, row, row.current)
            elif row.status == "redirected":
                self.known[row.key] = Answer(leads_to=parse_address(row.redirect_url))
            elif row.is_missing:
                self.known[row.key] = Answer("broken", row.reason)
            elif row.status == "failed" and (row.http_status or 0) >= 400:
                self.known[row.key] = answer_for_status(row.http_status or 0)
            elif row.reason == NOINDEX:
                self._unindexed[row.key] = parse_address(row.url), self._spec_for(row)
            if stored + len(self._unindexed) > MAX_PAGES:
                raise InputError(f"{self.view.name} has more than {MAX_PAGES:,} pages, which is the limit")

    def _read_page(self, item: Item) -> tuple[PageRow, References | None]:
        assert item.version is not None
        try:
            return item.row, self.references_in(stored_page(item.store, item.row, item.version))
        except ParseError:
            return item.row, None


def _anchor_in(address: str) -> str:
    """Empty for the top of the page, an app's route, and text to highlight."""
    anchor = address.partition("#")[2].partition(":~:")[0]
    return "" if anchor.lower() == "top" or anchor.startswith(("/", "!")) else anchor
