"""Rendering a visit's page: pacing the page's own requests, and waiting when there is no browser."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from msgspec import structs

from pilotfish.crawl.exchange import Exchange
from pilotfish.crawl.frontier.breaker import probe_gap
from pilotfish.crawl.frontier.retry import AttemptResult
from pilotfish.crawl.frontier.throttle import Throttle, Turn
from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.crawl.pipeline.page import PagePipeline
from pilotfish.crawl.resources import Alarm, Resources
from pilotfish.fetch.browser.devtools import NoBrowser
from pilotfish.fetch.messages import Cause, Failure, Fault, Response
from pilotfish.fetch.render import FOR_A_LOGIN, Rendering, RenderRules, Send
from pilotfish.fetch.steps import StepPlan
from pilotfish.model.logins import Login
from pilotfish.runtime.retry_after import retry_after_seconds
from pilotfish.storage.records.targets import count
from pilotfish.storage.records.visit import Visit

__all__ = ["NoBrowser", "RenderedVisit"]

_MOST_TICKS_BETWEEN_TRIES = 5


class RenderedVisit:
    """A visit that uses the browser. The page's requests use the visit's turn, or any turn that is free."""

    def __init__(
        self, resources: Resources, throttle: Throttle, alarm: Alarm, context: PageContext, page: PagePipeline
    ) -> None:
        self._resources, self._throttle, self._alarm = resources, throttle, alarm
        self._context, self._page = context, page
        self._own_turn = asyncio.Lock()

    async def check_browser(self) -> None:
        """Raises NoBrowser, before the site is asked for a page that could not be used."""
        if self._context.visit.no_browser:
            async with self._resources.fetcher.renderer.browser.connection():
                self._context.visit.no_browser = ""

    def waiting(self, error: NoBrowser) -> Visit:
        """The visit as it waits for a browser, which uses up none of its attempts."""
        visit, now = self._context.visit, time.time()
        since = visit.no_browser_since or now
        gap = min(probe_gap(now - since), _MOST_TICKS_BETWEEN_TRIES * self._resources.app.settings.tick)
        return replace(visit, no_browser=f"no browser: {error}", no_browser_since=since, not_before=now + gap)

    async def render(self, exchange: Exchange) -> Exchange:
        """Render the response.

        Its request must not be conditional, since an app's data changes and its HTML does not.
        """
        context, page = self._context, self._page
        comparison, owner = page.comparison, page.shared.login_owner
        rules = RenderRules(
            page.shared.rendering,
            comparison.find,
            comparison.fingerprint,
            context.original,
            *page.baseline_mode(),
        )
        if comparison.compares:
            rules = replace(rules, answered=page.row.answered.split(), wants_dom_only=page.row.has_dom_only)
        return await self._render(exchange, rules, owner.login if owner else None, None)

    async def take_login_steps(self, exchange: Exchange, plan: StepPlan) -> Exchange:
        """`exchange` brought the login's page. The result's amounts are only the browser's."""
        return await self._render(structs.replace(exchange, amounts={}), FOR_A_LOGIN, None, plan)

    async def _render(
        self, exchange: Exchange, rules: RenderRules, login: Login | None, plan: StepPlan | None
    ) -> Exchange:
        app, request, plain = self._resources.app, exchange.request, exchange.response
        if request is None or plain is None or plain.left_out or exchange.problem:
            return exchange
        amounts = dict(exchange.amounts)
        pace = partial(self._paced, amounts)
        rendering = Rendering(self._resources.fetcher, self._context.spec, app.environ, rules, pace, login)
        reply = await rendering.render(request, plain, plan)
        if proxy := request.session.proxy:
            traffic = {name: rendering.amounts.get(name, 0) for name in ("requests", "seconds", "bytes")}
            app.meter.add_all(traffic, f"proxy.{proxy.id}.")
            app.meter.add("proxied_bytes", traffic["bytes"])
        if isinstance(reply, Failure):
            result = AttemptResult.ANSWERED if reply.fault is Fault.PERMANENT else AttemptResult.DOUBTFUL
            attempt = structs.replace(exchange.attempt, result=result)
            exchange = structs.replace(exchange, attempt=attempt, response=None, problem=reply.reason)
            exchange = (
                structs.replace(exchange, cause=Cause.LOGIN) if reply.cause is Cause.LOGIN else exchange
            )
        else:
            exchange = structs.replace(exchange, response=reply)
        for name, amount in rendering.amounts.items():
            count(amounts, name, amount)
        return structs.replace(exchange, amounts=amounts, denied=tuple(rendering.denied))

    async def _paced(self, amounts: dict[str, float], send: Send) -> Response | Failure:
        throttle = self._throttle
        async with self._turn():
            if throttle.pace.blocked_until > time.time():
                return Failure(Fault.TRANSIENT, "the site asked us to wait (Retry-After)", 0)
            sent = Turn(time.time())
            reply = await send()
        if isinstance(reply, Response) and reply.status in (429, 503):
            now, headers = time.time(), reply.headers
            wait = retry_after_seconds(headers.get("retry-after"), now, headers.get("date"))
            throttle.slow_down(sent, wait, now)
            count(amounts, "rate_limits")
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
