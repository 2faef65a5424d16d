"""Fetching a page behind a login: logging in when needed, and never storing the logged-out page."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from msgspec import structs

from pilotfish.crawl.exchange import Exchange, Exchanges
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.login_sessions import LoginSession
from pilotfish.crawl.frontier.retry import FAILURES, Attempt, AttemptResult
from pilotfish.crawl.frontier.step_cookies import starts_steps
from pilotfish.crawl.frontier.throttle import MAX_SLOWDOWN_SECONDS, Throttle, Turn
from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.crawl.pipeline.page import PagePipeline
from pilotfish.crawl.resources import Resources
from pilotfish.fetch.login import STILL_LOGGED_OUT, LoginForm, LoginRefused
from pilotfish.fetch.messages import Cause, Failure, Fault, Response
from pilotfish.fetch.outgoing import Outgoing
from pilotfish.fetch.steps import StepPlan
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.local_faults import LocalFault
from pilotfish.runtime.logs import log, warn
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.targets import count
from pilotfish.urls.url import Url, parse_url

Fetch = Callable[[PageContext, ExitStack, LoginSession], Awaitable[Exchange]]
InBrowser = Callable[[Exchange, StepPlan], Awaitable[Exchange]]  # takes a login's steps in its page

_HIDES_A_PAGE = (403, 404, 410)  # as some sites do from a visitor who is logged out
_NOT_SENT = Exchange(Attempt(AttemptResult.NOT_SENT))
_RACES_FOR_A_TURN = 20


class _Ended(Exception):
    """Raised to end the visit's try early, with this exchange as its result."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange


class _Paused(PilotfishError):
    """The site has refused the login, so the password is not sent again for a while."""


class LoggedInVisit:
    """One try of a visit that needs a login.

    Its requests share one turn, and each keeps the domain's delay.
    """

    def __init__(
        self,
        resources: Resources,
        state: DomainState,
        exchanges: Exchanges,
        throttle: Throttle,
        lock: asyncio.Lock,
        context: PageContext,
        turn: Turn,
        page: PagePipeline,
        in_browser: InBrowser | None,
    ) -> None:
        owner, self._row = page.shared.login_owner, page.row
        assert owner is not None and owner.login is not None
        self._resources, self._state, self._exchanges, self._throttle = resources, state, exchanges, throttle
        self._lock, self._context, self._turn = lock, context, turn
        if context.spec.settings.direct != owner.direct:  # a session always uses a proxy, or never
            spec = replace(context.spec, settings=replace(context.spec.settings, direct=owner.direct))
            self._context = structs.replace(context, spec=spec)
        self._session = state.logins.of(owner)
        # A target that a redirect or a remote crawl brought has a URL that no user gave for this login.
        target = state.targets.get(context.visit.target)
        home = context.spec.url if target and target.role == "own" else parse_url(owner.login["url"])
        self._form = LoginForm(owner.login, home, self._send, resources.check_threads)
        self._in_browser, self._last_sent = in_browser, _NOT_SENT
        self._amounts: dict[str, float] = {}
        self._is_fresh = False  # this visit made the session's login
        self._is_doubtful = False  # that login may have failed

    async def fetch(self, fetch: Fetch, held: ExitStack) -> Exchange:
        """Fetch the page, logging in if need be. The result's amounts cover all the requests made."""
        try:
            exchange = await self._page(fetch, held)
        except _Ended as ended:
            exchange = ended.exchange
        except StorageError:
            raise
        except PilotfishError as error:
            exchange = Exchange(
                Attempt(AttemptResult.ANSWERED),
                problem=str(error),
                cause=Cause.LOGIN if isinstance(error, _Paused) else None,
            )
        return structs.replace(exchange, amounts=self._amounts)

    async def _page(self, fetch: Fetch, held: ExitStack) -> Exchange:
        session, page = self._session, self._context.visit.url.key
        if self._context.spec.settings.depth != 0 and starts_steps(self._context.visit, self._context.spec):
            session.close(keep_proxy=True)  # it is the crawl's own, and holds what its last pass chose
        for _ in range(2):
            async with self._lock:  # visits that find the session ended together log in once
                if not session.is_open:
                    await self._log_in()
            jar = session.jar
            with ExitStack() as body:
                exchange = await self._paced(partial(fetch, self._context, body, session))
                has_ended = await self._has_ended(exchange)
                if session.jar is not jar:  # another visit closed it meanwhile, so ask again
                    break
                if not has_ended:
                    held.push(body.pop_all())
                    return self._accepted(exchange)
            if self._is_doubtful:
                raise self._refused(LoginRefused("still logged out"))
            if self._is_fresh:
                session.did_not_open(page, time.time())
            if max(session.shut.get(page, 0), session.retry_at) > time.time():
                raise PilotfishError(STILL_LOGGED_OUT)
            session.close(keep_proxy=True)
        return _NOT_SENT

    async def _has_ended(self, exchange: Exchange) -> bool:
        """Whether the reply shows that the session has ended."""
        context, response, session, now = self._context, exchange.response, self._session, time.time()
        for name in exchange.denied:  # an app's shell is often public, and only its data is not
            if self._is_fresh:
                session.did_not_open(name, now)
            elif session.shut.get(name, 0) <= now:
                return True
        if response is None or exchange.attempt.result in (*FAILURES, AttemptResult.LIMITED):
            return False
        last = self._row
        was_there = last.current is not None and last.http_status not in _HIDES_A_PAGE
        if response.status in _HIDES_A_PAGE and was_there and not self._is_fresh:
            return True
        return await self._form.has_ended(context.visit.url, response, self._may_look_at)

    def _may_look_at(self, url: Url) -> bool:
        """Whether a redirect may be followed to see if it leads to the login form."""
        visit, is_near = self._context.visit, url.domain == self._state.domain
        if is_near and self._state.robots.rules(url.origin) and self._state.robots.objection(url):
            return False
        if visit.kind == "seed" or (url.domain == self._form.url.domain and not is_near):
            return True
        return is_near and not self._context.spec.link_checker()(url)

    def _accepted(self, exchange: Exchange) -> Exchange:
        visit, result, response = self._context.visit, exchange.attempt.result, exchange.response
        if response is not None and response.status < 400:
            self._session.served(visit.url.key)
        may_be_ban = result in (AttemptResult.FORBIDDEN, AttemptResult.LIMITED) and visit.kind == "seed"
        if result is not AttemptResult.NOT_SENT:
            self._session.note_reply(is_miss=may_be_ban or (result in FAILURES and response is None))
        # A pool of one, so that no other proxy is tried.
        return structs.replace(exchange, attempt=structs.replace(exchange.attempt, pool=1))

    async def _log_in(self) -> None:
        session = self._session
        if session.retry_at > time.time():
            raise _Paused(session.problem)
        session.close(keep_proxy=True)
        jar = session.jar
        try:
            self._is_doubtful = not await self._form.log_in(
                self._resources.app.environ, self._take_steps, lambda: session.sends_password(time.time())
            )
        except LoginRefused as error:
            raise self._refused(error) from None
        else:
            session.is_open = self._is_fresh = session.jar is jar
        finally:
            if not session.is_open:
                session.close()  # the next try may take another proxy
        if not session.is_open:
            raise _Ended(_NOT_SENT)
        log("logged_in", domain=self._state.domain)

    async def _take_steps(self, plan: StepPlan) -> Response | Failure:
        assert self._in_browser is not None
        exchange = await self._in_browser(self._last_sent, plan)
        for name, amount in exchange.amounts.items():
            count(self._amounts, name, amount)
        if exchange.attempt.result in FAILURES:
            raise _Ended(structs.replace(exchange, problem=f"{exchange.reason}, while logging in"))
        return exchange.response or Failure(Fault.PERMANENT, exchange.problem, 0, cause=exchange.cause)

    def _refused(self, error: LoginRefused) -> PilotfishError:
        self._session.refused(str(error), time.time())
        warn("login_refused", domain=self._state.domain, pause=round(self._session.retry_at - time.time()))
        return _Paused(self._session.problem)

    async def _send(self, url: Url, request: Outgoing) -> Response:
        context, session = self._context, self._session
        context = structs.replace(context, visit=replace(context.visit, url=url, kind="link"), patience=None)

        async def make() -> Exchange:
            with ExitStack() as body:
                return await self._exchanges.make(context, self._turn, {}, body, session, request)

        take_back = session.sends_password(time.time()) if request.body else None
        try:
            exchange = await self._paced(make)
        except LocalFault:
            if take_back and not self._turn.sent_at:
                take_back()
            raise
        result = exchange.attempt.result
        # Only another proxy can show whether a 403 before any password was meant for this one.
        may_be_ban = result is AttemptResult.FORBIDDEN and not (session.is_open or session.tries)
        if exchange.response is None or result in (*FAILURES, AttemptResult.LIMITED) or may_be_ban:
            doing = "following its redirect" if session.is_open else "logging in"
            raise _Ended(
                structs.replace(exchange, response=None, problem=f"{exchange.reason}, while {doing}")
            )
        self._last_sent = exchange
        return exchange.response

    async def _paced(self, make: Callable[[], Awaitable[Exchange]]) -> Exchange:
        throttle, jar = self._throttle, self._session.jar
        if throttle.gap > MAX_SLOWDOWN_SECONDS:
            raise PilotfishError(f"a login needs a delay of at most {MAX_SLOWDOWN_SECONDS} s")
        for _ in range(_RACES_FOR_A_TURN):
            if throttle.pace.blocked_until > time.time() or self._session.jar is not jar:
                break
            self._turn.sent_at = 0
            await asyncio.sleep(max(0, throttle.ready_at - time.time()))
            exchange = await make()
            for name, amount in exchange.amounts.items():
                count(self._amounts, name, amount)
            if exchange.attempt.result is not AttemptResult.NOT_SENT or exchange.no_proxy:
                return exchange
        raise _Ended(_NOT_SENT)
