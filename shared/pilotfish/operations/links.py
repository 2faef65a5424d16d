"""Finding the broken links, images, scripts, style sheets and anchors in a domain's stored pages."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Annotated, Literal, TypedDict
from urllib.parse import unquote

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.crawl.link_checker import Answer, LinkChecker, Manners
from pilotfish.extract.references import Kind
from pilotfish.fetch.chain import Chain
from pilotfish.fetch.fetcher import Fetcher
from pilotfish.fetch.messages import Limits
from pilotfish.fetch.redirects import MAX_REDIRECTS
from pilotfish.fetch.render import FOR_A_LOGIN
from pilotfish.model.settings import TargetSettings
from pilotfish.operations.declaration import operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.preview import proxies_to_try
from pilotfish.operations.proxies import fleet_permits
from pilotfish.operations.site_links import NOT_STORED, UNREADABLE, Linked, SiteLinks
from pilotfish.operations.types import DomainName
from pilotfish.runtime.errors import NotFoundError
from pilotfish.runtime.words import counted
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.urls.url import Url, domain_of

REQUEST_SECONDS = 150  # Azure ends an HTTP request after 230
_DOMAINS_AT_ONCE = 16
_MOST_IMPORTS = 5  # style sheets within style sheets
_ACTS = Answer("unknown", "not asked, since it may log out or act for the user")


class Link(TypedDict):
    url: str
    kind: Kind | Literal["anchor"]
    reason: str
    found_on: list[str]


class LinkReport(TypedDict):
    pages: Annotated[int, Meta(description="The pages that were read.")]
    checked: Annotated[int, Meta(description="The distinct URLs that they refer to.")]
    broken: list[Link]
    unknown: Annotated[list[Link], Meta(description="Those that were refused, limited or not asked for.")]
    warnings: list[str]


@operation("POST links", fetches=True)
def check_links(
    app: AppContext,
    domain: DomainName,
    external: Annotated[bool, Meta(description="Check the links to other sites too.")] = False,
    *,
    seconds: float = REQUEST_SECONDS,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> LinkReport:
    """Report each broken link in a domain's stored pages. What the crawl did not fetch is checked now."""
    until, view = time.time() + seconds, DomainView.of(app, domain_of(domain))
    site = SiteLinks(view, external)
    site.read_stored(until)
    return asyncio.run(_Check(app, site, until, on_progress).report())


def check_all_links(
    app: AppContext, domain: str, external: bool, on_progress: Callable[[int, int], None] = lambda *_: None
) -> LinkReport:
    """However long it takes."""
    return check_links(app, domain, external, seconds=math.inf, on_progress=on_progress)


class _Check:
    def __init__(
        self, app: AppContext, site: SiteLinks, until: float, on_progress: Callable[[int, int], None]
    ) -> None:
        self._app, self._site, self._on_progress = app, site, on_progress
        self._checker = LinkChecker(site.references_in, site.known, app.settings.user_agent, until)
        self._fetcher: Fetcher
        self._chains: dict[str, Chain] = {}  # by the key of a target, or the name of another domain
        self._whole: set[str] = set()
        self._ends: dict[str, tuple[Url, Answer]] = {}  # by the key of the URL that was linked to
        settings = [target.settings for target in site.view.all_targets.values()] or [TargetSettings()]
        self._delay = max(each.delay for each in settings)
        self._proxies = [] if all(each.direct for each in settings) else proxies_to_try(app)

    async def report(self) -> LinkReport:
        app, site = self._app, self._site
        self._fetcher = Fetcher(app.settings, Limits(), fleet_permits(app) if self._proxies else None)
        try:
            await self._read_unindexed()
            pages = len(site.referrers)
            for _ in range(_MOST_IMPORTS):
                await self._check_all([each for key, each in site.linked.items() if key not in self._ends])
        finally:
            await self._fetcher.close()
        unread = [
            f"the links of {counted(count, 'page')} were not read: {why}"
            for why, count in Counter(site.unread.values()).most_common()
        ]
        if not pages:
            raise NotFoundError(
                unread[0] if unread else f"no page of {site.view.name} is stored: crawl it first"
            )
        found: dict[str, list[Link]] = {"broken": [], "unknown": []}
        for address, places in site.invalid.items():
            found["broken"].append(self._link(address, "link", "not a valid URL", places))
        for key, end in self._ends.items():
            for health, link in self._faults_of(site.linked[key], *end):
                found[health].append(link)
        return {
            "pages": pages,
            "checked": len(self._ends) + len(site.invalid),
            "broken": sorted(found["broken"], key=itemgetter("url")),
            "unknown": sorted(found["unknown"], key=itemgetter("url")),
            "warnings": unread,
        }

    async def _read_unindexed(self) -> None:
        """Before any link is asked for, since these pages may show that one of them acts."""
        site = self._site
        for done, (url, spec) in enumerate(site.unindexed, 1):
            if url.route or url.fingerprint or site.may_act(url, spec, is_link=False):
                site.unread[url.key] = NOT_STORED
                continue
            self._whole.add(url.key)
            answer = await self._checker.answer(url, self._manners_for(url, spec))
            if answer.references:
                site.add_page(url.key, url.normalised, spec, answer.references, answer.is_html)
            else:
                site.unread[url.key] = "they now redirect" if answer.leads_to else answer.reason or UNREADABLE
            self._on_progress(done, len(site.unindexed))

    async def _check_all(self, links: list[Linked]) -> None:
        by_domain: defaultdict[str, list[Linked]] = defaultdict(list)
        for linked in sorted(links, key=lambda each: not each.is_wanted_whole):
            by_domain[linked.url.domain].append(linked)
        self._whole.update(linked.url.key for linked in links if linked.is_wanted_whole)
        domains = iter(by_domain.values())

        async def work() -> None:
            for linked in (linked for its in domains for linked in its):
                url, answer = self._ends[linked.url.key] = await self._follow(linked)
                if self._site.is_own(url):
                    self._site.take(url, linked, answer)
                self._on_progress(len(self._ends), len(self._site.linked))

        await asyncio.gather(*(work() for _ in range(_DOMAINS_AT_ONCE)))

    async def _follow(self, linked: Linked) -> tuple[Url, Answer]:
        """Where its redirects end, and the answer there."""
        site, url, spec, via = self._site, linked.url, linked.spec, list[str]()
        while len(via) <= MAX_REDIRECTS and url.key not in via:
            if not site.knows(url, spec) and site.may_act(url, spec, is_link=linked.kind == "link"):
                return url, _ACTS
            answer = await self._checker.answer(url, self._manners_for(url, spec))
            if answer.leads_to is None or not site.covers(answer.leads_to):
                return url, answer
            via.append(url.key)
            url = answer.leads_to
            if linked.is_wanted_whole:
                self._whole.add(url.key)
        may_only_set_a_cookie = via == [url.key]
        return url, Answer("unknown" if may_only_set_a_cookie else "broken", "redirect loop")

    def _manners_for(self, url: Url, spec: TargetSpec) -> Manners:
        """Only the domain itself gets its target's headers, login and browser."""
        is_whole, settings = url.key in self._whole, spec.settings
        if not self._site.is_own(url):
            stranger = TargetSpec(TargetSettings(direct=settings.direct), spec.url)
            return Manners(self._chain(f"{url.domain} {settings.direct}", stranger), is_whole=is_whole)
        renders = is_whole and settings.render != "never"
        render_rules = (
            replace(FOR_A_LOGIN, settings=TargetSettings(render=settings.render)) if renders else None
        )
        return Manners(
            self._chain(spec.url.key, spec), self._delay, settings.robots != "none", is_whole, render_rules
        )

    def _chain(self, name: str, spec: TargetSpec) -> Chain:
        app, proxies = self._app, [] if spec.settings.direct else self._proxies
        if name not in self._chains:
            self._chains[name] = Chain(
                self._fetcher,
                spec,
                app.environ,
                self._site.view.trusted_hosts,
                proxies,
                None,
                app.allowed_secrets,
            )
        return self._chains[name]

    def _faults_of(self, linked: Linked, end: Url, answer: Answer) -> Iterator[tuple[str, Link]]:
        if answer.health == "ok" and answer.is_html and linked.kind != "link":
            answer = Answer("broken", f"a page came in place of the {linked.kind}")
        if answer.health != "ok":
            reason = answer.reason if end.key == linked.url.key else f"{answer.reason} at {end.href}"
            places = [place for its in linked.referrers.values() for place in its]
            yield answer.health, self._link(linked.url.href, linked.kind, reason, places)
        elif answer.references and (anchors := answer.references.anchors) is not None:
            for anchor, its in linked.referrers.items():
                spellings = (anchor, unquote(anchor), f"user-content-{unquote(anchor)}")
                if anchor and anchors.isdisjoint(spellings):
                    # Another site's scripts may make the anchor, and ours may if it looks like their state.
                    health = "broken" if self._site.is_own(end) and "=" not in anchor else "unknown"
                    yield health, self._link(f"{linked.url.href}#{anchor}", "anchor", "no such anchor", its)

    def _link(self, url: str, kind: Kind | Literal["anchor"], reason: str, places: Iterable[int]) -> Link:
        found_on = sorted({self._site.referrers[place] for place in places})
        return {"url": url, "kind": kind, "reason": reason, "found_on": found_on}
