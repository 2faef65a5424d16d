"""A visit's turn in the browser: the pace of the page's own requests, and the wait if there is no browser."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace

from pilotfish.crawl.alarm import Alarm
from pilotfish.crawl.exchange import Exchange
from pilotfish.crawl.frontier.breaker import probe_gap
from pilotfish.crawl.frontier.retry import Verdict
from pilotfish.crawl.frontier.throttle import Throttle, Turn
from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.crawl.pipeline.page import PagePipeline
from pilotfish.crawl.resources import Resources
from pilotfish.fetch.browser.devtools import NoBrowser
from pilotfish.fetch.browser.job import RenderJob
from pilotfish.fetch.login import is_denied
from pilotfish.fetch.messages import Failure, Fault, Request, Response
from pilotfish.fetch.outgoing import outgoing
from pilotfish.fetch.proxies.permits import NoPermit
from pilotfish.runtime.local_faults import LocalFault
from pilotfish.runtime.retry_after import retry_after_seconds
from pilotfish.storage.records.targets import count
from pilotfish.storage.records.visit import Visit
from pilotfish.urls.url import Url, parse_url

__all__ = ["NoBrowser", "RenderedVisit"]

_PERMIT_SECONDS = 30
_MOST_TICKS_BETWEEN_TRIES = 5


class RenderedVisit:
    """The page keeps its turn while it is rendered. Its requests go in that turn, or in any that is spare."""

    def __init__(
        self, resources: Resources, throttle: Throttle, alarm: Alarm, context: PageContext, page: PagePipeline
    ) -> None:
        self._resources, self._throttle, self._alarm = resources, throttle, alarm
        self._context, self._page = context, page
        self._own_turn = asyncio.Lock()
        self._amounts: dict[str, float] = {}
        self._denied: set[str] = set()
        self._local_fault = ""  # that one of the page's own requests met

    async def check_browser(self) -> None:
        """Raises NoBrowser, before the site is asked for a page that could not be used."""
        if self._context.visit.no_browser:
            async with self._resources.renderer.browser.connection():
                self._context.visit.no_browser = ""

    def waiting(self, error: NoBrowser) -> Visit:
        """The visit as it waits for a browser, which uses up none of its attempts."""
        visit, now = self._context.visit, time.time()
        since = visit.no_browser_since or now
        gap = min(probe_gap(now - since), _MOST_TICKS_BETWEEN_TRIES * self._resources.app.settings.tick)
        return replace(visit, no_browser=f"no browser: {error}", no_browser_since=since, not_before=now + gap)

    async def render(self, exchange: Exchange) -> Exchange:
        """Give it a request that was not conditional: an app's data changes, and its shell does not."""
        context, page, request, plain = self._context, self._page, exchange.request, exchange.response
        if request is None or plain is None or exchange.problem:
            return exchange
        is_watched, was_rendered = page.baseline_mode()

        self._amounts, self._denied = {}, set()
        job = RenderJob(
            request,
            plain,
            page.rendering,
            page.comparison.find,
            page.comparison.fingerprint,
            self._fetch,
            self._headers,
            context.original,
            is_watched,
            was_rendered,
            self._amounts,
        )
        reply = await self._resources.renderer.render(job)
        if self._local_fault:  # the page may lack anything
            raise LocalFault(self._local_fault)
        if proxy := request.session.proxy:
            traffic = {name: self._amounts.get(name, 0) for name in ("requests", "seconds", "bytes")}
            self._resources.app.meter.add_all(traffic, f"proxy.{proxy.id}.")
        if isinstance(reply, Failure):
            self._denied |= {request.url.key} if reply.fault is Fault.PERMANENT else set()
            verdict = Verdict.ANSWERED if reply.fault is Fault.PERMANENT else Verdict.DOUBTFUL
            attempt = replace(exchange.attempt, verdict=verdict)
            exchange = replace(exchange, attempt=attempt, response=None, problem=reply.reason)
        else:
            exchange = replace(exchange, response=reply)
        for name, amount in exchange.amounts.items():
            count(self._amounts, name, amount)
        return replace(exchange, amounts=self._amounts, denied=tuple(self._denied))

    def _headers(self, url: Url) -> Mapping[str, str]:
        return outgoing(url, self._context.spec, self._resources.app.environ).headers

    async def _fetch(self, request: Request) -> Response | Failure:
        resources, throttle, is_near = (
            self._resources,
            self._throttle,
            request.url.domain == self._context.store.domain,
        )
        reply: Response | Failure = Failure(Fault.TRANSIENT, "the fleet is using all of its proxy's limit", 0)
        async with self._turn() if is_near else nullcontext():
            if is_near and throttle.pace.blocked_until > time.time():
                return Failure(Fault.TRANSIENT, "the site asked us to wait (Retry-After)", 0)
            sent = Turn(time.time())
            with suppress(NoPermit):
                async with (
                    resources.permits.borrowed(request.session.proxy, _PERMIT_SECONDS),
                    resources.downloader.fetch(request) as reply,
                ):
                    count(self._amounts, "requests")
                    count(self._amounts, "seconds", reply.seconds)
        if isinstance(reply, Response):
            count(self._amounts, "bytes", reply.wire_bytes)
            if (
                (owner := self._page.login_owner)
                and owner.login
                and is_denied(owner.login, request.url, reply)
            ):
                self._denied.add(parse_url(request.url.href.partition("?")[0]).key[:12])
            if is_near and reply.status in (429, 503):
                now, headers = time.time(), reply.headers
                throttle.slow_down(
                    sent, retry_after_seconds(headers.get("retry-after"), now, headers.get("date")), now
                )
                count(self._amounts, "rate_limits")
        elif reply.fault is Fault.LOCAL:
            self._local_fault = reply.reason
        return reply

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        throttle = self._throttle
        if not self._own_turn.locked() or len(throttle.turns) >= throttle.concurrency:
            async with self._own_turn:
                yield
            return
        spare = throttle.take_turn()
        spare.sent_at = time.time()  # so it does not hold back the next page's delay
        try:
            yield
        finally:
            throttle.end_turn(spare)
            self._alarm.ring()
