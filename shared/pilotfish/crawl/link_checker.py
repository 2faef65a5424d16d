"""Asking whether URLs work: once each, one at a time for each domain, and within its robots.txt."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page
from pilotfish.extract.references import References
from pilotfish.fetch.chain import CannotFetch, Chain
from pilotfish.fetch.messages import KIB, MIB, Cause, Response
from pilotfish.fetch.redirects import BadRedirect, destination_of
from pilotfish.fetch.render import RenderRules
from pilotfish.monitor.walls import why_no_page_quickly
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.retry_after import retry_after_seconds
from pilotfish.storage.records.pages import GONE, SOFT_404
from pilotfish.urls.robots import MAX_ROBOTS_BYTES, Robots
from pilotfish.urls.url import Url, parse_url

Health = Literal["ok", "broken", "unknown"]

_START_BYTES, _WHOLE_BYTES = 256 * KIB, 8 * MIB
_LONGEST_WAIT = 30  # seconds, for a Retry-After or a Crawl-delay
_SILENCES_TO_GIVE_UP = 3
_ROBOTS_REDIRECTS = 5
_SERVER_FAULTS = (500, 502, 504)


@dataclass(frozen=True, slots=True)
class Answer:
    health: Health = "ok"
    reason: str = ""
    leads_to: Url | None = None
    is_html: bool = False
    references: References | None = None  # if it was read whole


def answer_for_status(status: int) -> Answer:
    """Any other error may be a refusal of crawlers, or a rate limit."""
    return Answer("broken" if status in (*GONE, *_SERVER_FAULTS) else "unknown", f"HTTP {status}")


@dataclass
class _Site:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    ready_at: float = 0
    silences: int = 0  # rate limits and timeouts in a row
    robots: dict[str, Robots | Answer] = field(default_factory=dict)  # by origin


@dataclass(frozen=True)
class Manners:
    """How one URL is asked for."""

    chain: Chain
    delay: float = 1
    obeys_robots: bool = True
    is_whole: bool = False  # or else only the start of the body is read
    render_rules: RenderRules | None = None


class LinkChecker:
    def __init__(
        self,
        references_in: Callable[[Page], References],
        known: dict[str, Answer],
        user_agent: str,
        until: float,
    ) -> None:
        """`known` has the answers that need no request, by the URL's key. New ones are added to it."""
        self._user_agent, self._until = user_agent, until
        self._references_in, self._known = references_in, known
        self._sites: defaultdict[str, _Site] = defaultdict(_Site)

    async def answer(self, url: Url, manners: Manners) -> Answer:
        """It follows no redirect."""
        site = self._sites[url.domain]
        async with site.turn:
            if url.key not in self._known:
                self._known[url.key] = await self._ask(site, url, manners)
        return self._known[url.key]

    async def _ask(self, site: _Site, url: Url, manners: Manners) -> Answer:
        most_bytes, delay = _WHOLE_BYTES if manners.is_whole else _START_BYTES, manners.delay
        if manners.obeys_robots:
            if url.origin not in site.robots:
                site.robots[url.origin] = await self._robots(
                    site, url.origin, replace(manners, render_rules=None)
                )
            if isinstance(robots := site.robots[url.origin], Answer):
                return robots
            if not robots.allows(url):
                return Answer("unknown", DISALLOWED)
            delay = max(delay, robots.crawl_delay or 0)
        reply = await self._send(site, url, manners, most_bytes, delay)
        if isinstance(reply, Answer):
            return reply
        return await asyncio.to_thread(self._read, url, reply, most_bytes)

    async def _robots(self, site: _Site, origin: str, manners: Manners) -> Robots | Answer:
        """Its rules, or else the answer for all of its URLs."""
        url: Url | None = parse_url("/robots.txt", origin)
        for _ in range(_ROBOTS_REDIRECTS):
            if url is None:
                break
            reply = await self._send(site, url, manners, MAX_ROBOTS_BYTES, manners.delay)
            if isinstance(reply, Answer):
                return reply
            if reply.status >= 500 or reply.status == 429:
                return Answer("unknown", f"HTTP {reply.status} (asking for robots.txt)")
            if reply.is_success:
                return Robots(reply.body, self._user_agent)
            try:
                url = destination_of(url, reply)
            except BadRedirect:
                break
        return Robots(b"", self._user_agent)

    async def _send(
        self, site: _Site, url: Url, manners: Manners, most_bytes: int, delay: float
    ) -> Response | Answer:
        wait = site.ready_at - time.time()
        if site.silences >= _SILENCES_TO_GIVE_UP or wait > max(_LONGEST_WAIT, manners.delay):
            return Answer("unknown", "not asked, since the site is limiting our requests or does not answer")
        if max(site.ready_at, time.time()) > self._until:
            return Answer("unknown", "not asked, for lack of time")
        await asyncio.sleep(wait)
        site.ready_at = time.time() + delay
        try:
            response = await manners.chain.hop(url, most_bytes, manners.render_rules)
        except CannotFetch as error:
            site.silences += error.cause is Cause.TIMED_OUT
            return Answer(
                "broken" if error.cause in (Cause.NO_SERVER, Cause.TLS) else "unknown", error.reason
            )
        except PilotfishError as error:
            return Answer("unknown", str(error))
        site.silences = site.silences + 1 if response.status == 429 else 0
        if response.status in (429, 503):
            pause = retry_after_seconds(response.headers.get("retry-after"), time.time()) or 0
            site.ready_at = max(site.ready_at, time.time() + pause)
        return response

    def _read(self, url: Url, response: Response, most_bytes: int) -> Answer:
        try:
            if destination := destination_of(url, response):
                return Answer(leads_to=destination)
        except BadRedirect as error:
            return Answer("broken", str(error))
        if not response.is_success:
            return answer_for_status(response.status)
        page = Page(url.href, response.body, response.headers.get("content-type", ""))
        if reason := why_no_page_quickly(page):
            return Answer("broken" if reason == SOFT_404 else "unknown", reason)
        if len(response.body) < most_bytes:
            with suppress(ParseError):
                return Answer(is_html=page.kind == "html", references=self._references_in(page))
        return Answer(is_html=page.kind == "html")
