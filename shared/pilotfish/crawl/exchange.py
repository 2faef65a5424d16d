"""An exchange is one HTTP request and its reply. This picks the proxy, sends, and classifies the result."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial

from msgspec import Struct, structs

from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.frontier.login_sessions import LoginSession
from pilotfish.crawl.frontier.retry import Attempt, AttemptResult, may_blame_proxy, result_for_status
from pilotfish.crawl.frontier.throttle import Throttle, Turn
from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.crawl.resources import Resources
from pilotfish.extract.charset import decode_body
from pilotfish.extract.limits import MAX_SITEMAP_BYTES, TemplateError
from pilotfish.extract.page import Page
from pilotfish.extract.patterns import regex_search
from pilotfish.fetch.messages import Cause, Failure, Fault, Request, Response, Session, is_forwarded
from pilotfish.fetch.outgoing import Outgoing, outgoing
from pilotfish.fetch.proxies.pool import NoProxy, Pick
from pilotfish.fetch.proxies.tickets import WouldBlock
from pilotfish.model.proxy import Proxy
from pilotfish.monitor.suspects import is_suspect
from pilotfish.monitor.walls import CHALLENGE_PAGE, why_no_page_quickly
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.local_faults import LocalFault
from pilotfish.runtime.retry_after import retry_after_seconds
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.storage.records.visit import Visit
from pilotfish.urls.robots import MAX_ROBOTS_BYTES

_PERMIT_PATIENCE = 5.0
_PROXY_PATIENCE = 5.0
_PROBE_BYTES = 1024
_RESULTS = {
    Fault.PROXY_DOWN: AttemptResult.PROXY_DOWN,
    Fault.TRANSIENT: AttemptResult.DOUBTFUL,
    Fault.PERMANENT: AttemptResult.ANSWERED,
    Fault.CANCELLED: AttemptResult.NOT_SENT,
    Fault.NO_PERMIT: AttemptResult.NOT_SENT,
}

BANNED = "the body matches the ban pattern"
_SEARCHED_BYTES = 256 * 1024
_ROBOTS_RECORD = re.compile(
    r"^[ \t]*(user[ -]?agent|(dis)?allow|sitemap)[ \t]*:", re.IGNORECASE | re.MULTILINE
)


class Exchange(Struct, frozen=True):
    """One request, and the response or failure that it got."""

    attempt: Attempt
    response: Response | None = None
    problem: str = ""  # why there is no response, or why the response does not count
    amounts: Mapping[str, float] = {}  # requests, bytes and seconds, for the meter
    no_proxy: tuple[str, float] | None = None  # why, and until when
    sent_at: float = 0
    is_from_site: bool = False  # there is a response, and a proxy cannot have made it up
    at_fault: str = "site"  # or "proxies" or "unknown", for a failure that may mean an outage
    request: Request | None = None
    denied: tuple[str, ...] = ()  # a rendered page's requests that were refused, perhaps for want of a login
    cause: Cause | None = None

    @property
    def reason(self) -> str:
        return self.problem or f"HTTP {self.response.status if self.response else ''}"

    @property
    def served_by(self) -> str:
        """The id of the proxy through which the site gave a final answer, or ""."""
        return self.attempt.proxy if self.attempt.result is AttemptResult.ANSWERED and self.response else ""

    @property
    def jar(self) -> str:
        """The name of the cookie jar that the request used: its proxy's id, or "direct"."""
        return self.attempt.proxy or "direct"


class Exchanges:
    """Makes one domain's requests, and reports each result to the throttle and the proxy pool."""

    def __init__(
        self,
        resources: Resources,
        state: DomainState,
        targets: DomainTargets,
        throttle: Throttle,
        before_send: Callable[[Turn], bool],
    ) -> None:
        self._resources, self._pool, self._app = resources, resources.pool, resources.app
        self._state, self._targets, self._throttle, self._before_send = state, targets, throttle, before_send

    async def make(
        self,
        context: PageContext,
        turn: Turn,
        headers: Mapping[str, str],
        held: ExitStack,
        login: LoginSession | None = None,
        step: Outgoing | None = None,
    ) -> Exchange:
        """The response's body counts against the memory budget until `held` is closed.

        `step` is a request of the `login` itself, in place of the page's. Raises LocalFault.
        """
        visit, spec = context.visit, context.spec
        try:
            own = outgoing(visit.url, spec, self._app.environ, step)
        except PilotfishError as error:
            return Exchange(Attempt(AttemptResult.ANSWERED), problem=str(error), sent_at=time.time())
        jar = login and login.jar  # another visit may start the session afresh while a proxy is picked
        try:
            pick = None if spec.settings.direct else await self._pick(visit, login.proxy if login else None)
        except NoProxy as error:
            return Exchange(Attempt(AttemptResult.NOT_SENT), no_proxy=(str(error), error.until))
        if login and not (login.jar is jar and login.keeps_to(pick.proxy.id if pick else "")):
            if pick and pick.probing:
                await self._resources.storage_threads(self._pool.report_unused, pick)
            return Exchange(Attempt(AttemptResult.NOT_SENT))

        works = pick is not None and self._pool.worked_recently(pick.proxy)
        has_other_proxies = pick is not None and not login and may_blame_proxy(visit, len(self._pool), works)
        patience = self._patience(context, has_other_proxies)
        request = self._request(context, own, headers, pick.proxy if pick else None, login, patience)
        before_send, asked_at = partial(self._before_send, turn), time.monotonic()
        reply = await self._resources.fetcher.send(request, held, before_send, _PERMIT_PATIENCE)
        if pick is None:
            return await self._classify(visit, spec, turn, reply, request)

        proxy = pick.proxy
        waited = {"time.permit": time.monotonic() - asked_at - reply.seconds} if proxy.limit else {}
        try:
            exchange = await self._classify(visit, spec, turn, reply, request)
        except LocalFault:
            if pick.probing:
                await self._resources.storage_threads(self._pool.report_unused, pick)
            raise
        await self._tell_pool(pick, visit, exchange, reply)
        traffic = {name: amount for name, amount in exchange.amounts.items() if name != "time.network"}
        self._app.meter.add_all(traffic, f"proxy.{proxy.id}.")
        self._app.meter.add("proxied_bytes", traffic.get("bytes", 0))
        attempt = Attempt(
            exchange.attempt.result, proxy.id, len(self._pool), works, proxy.id in self._state.stats.proven
        )
        return structs.replace(exchange, attempt=attempt, amounts={**exchange.amounts, **waited})

    async def refused_if_challenged(self, visit: Visit, exchange: Exchange) -> Exchange:
        """A challenge depends on who asks, so like a 403 it is worth another proxy.

        A waiting room is for everyone. Call this after rendering, since a browser may pass the challenge.
        """
        response, attempt = exchange.response, exchange.attempt
        if attempt.pool < 2 or not (exchange.served_by and response and response.is_success):
            return exchange
        if not is_suspect(response.body):
            return exchange
        page = Page(visit.url.link, response.body, response.headers.get("content-type", ""))
        if await self._resources.check_threads(why_no_page_quickly, page) != CHALLENGE_PAGE:
            return exchange
        return structs.replace(exchange, attempt=structs.replace(attempt, result=AttemptResult.FORBIDDEN))

    def _patience(self, context: PageContext, has_other_proxies: bool) -> float | None:
        """A shorter wait for the reply to begin, where giving up is cheap. None means the usual timeout."""
        if context.visit.kind == "probe":
            return self._state.breakers.probe_patience(context.visit.origin, time.time())
        if has_other_proxies:
            totals = self._state.stats.totals
            return max(_PROXY_PATIENCE, 4 * totals.get("seconds", 0) / max(1, totals.get("requests", 0)))
        return context.patience

    async def _pick(self, visit: Visit, pinned: str | None) -> Pick | None:
        stats = self._state.stats
        preferred = stats.proven[::-1] if visit.refused_by or visit.proxy_retries else [visit.cookie_proxy]
        pick = partial(
            self._pool.pick,
            refused=stats.refused,
            tried=visit.tried,
            refused_by=visit.refused_by,
            preferred=preferred,
            pinned=pinned,
        )
        try:
            return pick(may_block=False)
        except WouldBlock:
            return await self._resources.storage_threads(pick)

    def _request(
        self,
        context: PageContext,
        own: Outgoing,
        headers: Mapping[str, str],
        proxy: Proxy | None,
        login: LoginSession | None,
        patience: float | None,
    ) -> Request:
        visit, state = context.visit, self._state
        jar = (
            login.jar
            if login
            else state.step_cookies.of(visit, context.spec)
            or state.jar_for(proxy.id if proxy else "", context.spec)
        )
        truncate_at = {"robots": MAX_ROBOTS_BYTES, "probe": _PROBE_BYTES}.get(visit.kind)
        is_sitemap = visit.kind == "sitemap" or (visit.kind == "seed" and "sitemap" in visit.url.path.lower())
        return self._resources.fetcher.request(
            visit.url,
            own,
            Session(proxy, jar),
            self._targets.hosts_trusted_for(visit),
            headers=headers,
            truncate_at=truncate_at,
            patience=patience,
            most_bytes=MAX_SITEMAP_BYTES if is_sitemap else None,
            skips_files=context.skips_files,
        )

    async def _classify(
        self, visit: Visit, spec: TargetSpec, turn: Turn, reply: Response | Failure, request: Request
    ) -> Exchange:
        """Decide whose fault a failure is, and slow down or speed up the domain to match."""
        proxy = request.session.proxy
        response, problem, slowed, now = None, "", False, time.time()
        if isinstance(reply, Failure):
            if reply.fault is Fault.LOCAL:
                raise LocalFault(reply.reason)
            result, problem = _RESULTS[reply.fault], reply.reason
            if result is AttemptResult.NOT_SENT:
                return Exchange(Attempt(result))
            if result is not AttemptResult.PROXY_DOWN:
                self._throttle.count_as_sent(turn, now)
            allowed = self._resources.limits.total_seconds
            if result is AttemptResult.DOUBTFUL and reply.seconds >= allowed - 0.1:
                is_final = reply.began and (not proxy or visit.tried)  # a slow body may be the proxy's doing
                result = AttemptResult.ANSWERED if is_final else result if reply.began else AttemptResult.HUNG
                problem = f"took longer than {allowed:g} s"
        else:
            response, result, slowed = reply, result_for_status(reply.status), reply.status in (429, 503)
            if (
                reply.status == 500
                and proxy
                and "via" not in reply.headers
                and is_forwarded(visit.url, proxy)
            ):
                result = AttemptResult.DOUBTFUL  # Tinyproxy's word for 502
            if slowed:
                wait = retry_after_seconds(reply.headers.get("retry-after"), now, reply.headers.get("date"))
                self._throttle.slow_down(turn, wait, now)
            pattern = spec.settings.ban_pattern
            if pattern is not None and await self._resources.check_threads(is_banned, pattern, visit, reply):
                result, problem = AttemptResult.LIMITED, BANNED
            if result is AttemptResult.ANSWERED:
                self._throttle.recover()
        amounts = {
            "requests": 1,
            "seconds": reply.seconds,
            "time.network": reply.seconds,
            "bytes": response.wire_bytes if response else 0,
            "failures": response is None or result is not AttemptResult.ANSWERED,
            "rate_limits": slowed,
        }
        # For plain HTTP a proxy makes up a 500, 502 or 504 when it cannot reach the site.
        is_from_site = response is not None and not (
            is_forwarded(visit.url, proxy) and response.status in (500, 502, 504)
        )
        return Exchange(
            Attempt(result),
            response,
            problem,
            amounts,
            None,
            turn.sent_at,
            is_from_site,
            request=request,
            cause=reply.cause if isinstance(reply, Failure) else None,
        )

    async def _tell_pool(
        self, pick: Pick, visit: Visit, exchange: Exchange, reply: Response | Failure
    ) -> None:
        pool, result, domain = self._pool, exchange.attempt.result, self._state.domain
        hung = isinstance(reply, Failure) and reply.cause is Cause.TIMED_OUT and not reply.began
        if isinstance(reply, Failure) and result is AttemptResult.PROXY_DOWN:
            tell = partial(pool.report_down, pick, reply.proxy_problem, hung=hung)
        elif result in (AttemptResult.DOUBTFUL, AttemptResult.HUNG):
            tell = partial(pool.report_doubt, pick, visit.url.key, domain, exchange.reason, hung=hung)
        elif exchange.response is None:
            tell = partial(pool.report_unused, pick)
        else:
            was_slow = exchange.response.seconds > _PROXY_PATIENCE
            tell = partial(
                pool.report_success, pick, visit.url.key, domain, exchange.sent_at, was_slow=was_slow
            )
        # Only these reports can write to storage, so only they need a thread.
        if pick.probing or result is AttemptResult.PROXY_DOWN or pool.has_news_for(visit.url.key):
            await self._resources.storage_threads(tell)
        else:
            tell()


def is_banned(pattern: str, visit: Visit, response: Response) -> bool:
    """Whether the body matches the target's ban pattern, and so is a refusal that looks like a page."""
    text, _ = decode_body(response.body[:_SEARCHED_BYTES], response.headers.get("content-type", ""))
    # Real rules often name the ban page, as in "Disallow: /captcha".
    if visit.kind == "robots" and _ROBOTS_RECORD.search(text):
        return False
    with suppress(TemplateError):  # too slow on this page
        return regex_search(pattern, text)
    return False
