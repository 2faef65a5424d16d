"""What a domain's pages refer to, and what its crawls already know of those URLs."""

import time
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from pilotfish.crawl.link_checker import Answer, answer_for_status
from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page, read_safely
from pilotfish.extract.references import Kind, References, read_references
from pilotfish.extract.unsafe_links import unsafe_links
from pilotfish.model.settings import TargetSettings
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.export.selection import Item, read_each
from pilotfish.operations.pages import stored_page
from pilotfish.runtime.errors import InputError
from pilotfish.storage.records.pages import NOINDEX, PageRow
from pilotfish.storage.records.targets import Target, TargetSpec
from pilotfish.urls.actions import has_form_token, why_unsafe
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
        self.unindexed: list[tuple[Url, TargetSpec]] = []  # crawled, but not stored because of `noindex`
        self._told_to_strangers: set[str] = set()  # redirects and errors, which a user may not get
        self._pages: set[str] = set()  # those whose links are here
        self._users = [target.spec for target in view.all_targets.values() if target.spec.is_logged_in]
        self._excluded = tuple({pattern for spec in self._users for pattern in spec.settings.exclude})
        self._stranger = TargetSpec(TargetSettings(), parse_url(f"http://{view.name}/"))

    def read_stored(self, until: float) -> None:
        for row, found in read_each(self._stored_pages(), self._read_page):
            if time.time() > until:
                raise InputError(
                    f"{self.view.name} has too many pages for one request: run `pilotfish links`"
                )
            is_html = row.current is not None and row.current.content_type.startswith("text/html")
            if found is None:
                self.known[row.key], self.unread[row.key] = Answer(is_html=is_html), UNREADABLE
            elif spec := self._spec_for(row):
                self.add_page(row.key, row.url, spec, found, is_html)

    def knows(self, url: Url, spec: TargetSpec) -> bool:
        """Whether it has the answer that this target would get. It forgets one that a stranger got."""
        if spec.is_logged_in and url.key in self._told_to_strangers:
            self._told_to_strangers.remove(url.key)
            del self.known[url.key]
        return url.key in self.known

    def may_act(self, url: Url, spec: TargetSpec, *, is_link: bool) -> bool:
        """With a user's rights, a link that a target keeps out may be one that acts."""
        if not self.is_own(url):
            return False
        if not spec.is_logged_in:  # the page may be the copy of a user whose target has gone
            return is_link and (logs_out(url) or has_form_token(url))
        is_kept_out = matches_any(self._excluded, url) or (is_link and bool(spec.link_checker()(url)))
        return is_kept_out or url.key in self._acting or bool(why_unsafe(url))

    def references_in(self, page: Page) -> References:
        """It also notes the page's links that would act for a logged-in user. Raises ParseError."""
        if self._users:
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
            if kind != "link":
                linked.kind = kind
            if is_logged_in and not linked.spec.is_logged_in:
                linked.spec = spec
            linked.referrers[_anchor_in(address)].append(place)

    def _spec_for(self, row: PageRow) -> TargetSpec | None:
        """That of a target which has the page, with its rights if any.

        None if its crawl came to it only before it had rights, perhaps by a link that acts.
        """
        owners = self.view.owners_of(row)
        specs = [each.spec for each in owners if not each.spec.is_logged_in or self._has_reached(each, row)]
        return max(specs, key=lambda spec: spec.is_logged_in, default=None if owners else self._stranger)

    def _has_reached(self, target: Target, row: PageRow) -> bool:
        crawl = self.view.crawl_of(target)
        is_crawled = crawl is not None and not crawl.lost_member and crawl.generation in row.crawl_visits
        return is_crawled or row.key in (target.key, target.page)

    def _stored_pages(self) -> Iterator[Item]:
        """Those to read. Of the others, it notes what the crawl was answered."""
        stored = 0
        for row in self.view.stored_pages():
            if row.stored_file:
                continue  # a crawl may no longer ask for it
            if (spec := self._spec_for(row)) is None:
                if row.status == "visited" or row.reason == NOINDEX:
                    self.unread[row.key] = (
                        "they are from before a login, an edit or an upgrade, so crawl the site again"
                    )
            elif row.status == "visited" and row.current:
                stored += 1
                yield Item(self.view.store, row, row.current)
            elif row.reason == NOINDEX:
                self.unindexed.append((parse_address(row.url), spec))
            elif answer := _answer_in(row):
                self.known[row.key] = answer
                if not spec.is_logged_in:
                    self._told_to_strangers.add(row.key)
            if stored + len(self.unindexed) > MAX_PAGES:
                raise InputError(f"{self.view.name} has more than {MAX_PAGES:,} pages, which is the limit")

    def _read_page(self, item: Item) -> tuple[PageRow, References | None]:
        assert item.version is not None
        try:
            return item.row, self.references_in(stored_page(item.store, item.row, item.version))
        except ParseError:
            return item.row, None


def _answer_in(row: PageRow) -> Answer | None:
    if row.status == "redirected":
        return Answer(leads_to=parse_address(row.redirect_url))
    if row.is_missing:
        return Answer("broken", row.reason)
    status = row.http_status or 0
    return answer_for_status(status) if row.status == "failed" and status >= 400 else None


def _anchor_in(address: str) -> str:
    """Empty for the top of the page, an app's route, and text to highlight."""
    anchor = address.partition("#")[2].partition(":~:")[0]
    return "" if anchor.lower() == "top" or anchor.startswith(("/", "!")) else anchor
