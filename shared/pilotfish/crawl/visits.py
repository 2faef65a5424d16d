"""A domain's visits in progress. Each is a task that gets a request slot, fetches, and runs the pipeline."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from msgspec import Struct, structs

from pilotfish.crawl.exchange import Exchange, Exchanges
from pilotfish.crawl.frontier.breaker import probe_gap
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.frontier.login_sessions import LoginSession
from pilotfish.crawl.frontier.retry import FAILURES, MAX_ATTEMPTS, AttemptResult, next_try
from pilotfish.crawl.frontier.throttle import Throttle, Turn
from pilotfish.crawl.logins import InBrowser, LoggedInVisit
from pilotfish.crawl.pipeline.outcome import Outcome, PageContext
from pilotfish.crawl.pipeline.page import PagePipeline, is_plain
from pilotfish.crawl.resources import Alarm, Resources, Threads, Value
from pilotfish.fetch.messages import Cause, Response
from pilotfish.fetch.redirects import BadRedirect, destination_of
from pilotfish.runtime.errors import describe_crash
from pilotfish.runtime.local_faults import local_cause
from pilotfish.runtime.logs import warn
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.lease import Lease
from pilotfish.storage.records.targets import FailureKind
from pilotfish.storage.records.visit import SINGLE_PAGE, Visit

_LOOP_PAGES_A_SECOND = 300
_NEXT_CHECK_IS_A_RETRY = 900  # for a page that is watched this often

_MAX_REDIRECTS = 5
_FAILURES: dict[Cause | None, FailureKind] = {Cause.TIMED_OUT: "timeout", Cause.LOGIN: "login"}


class VisitResult(Struct, frozen=True):
    """What a visit's task returns to its run."""

    amounts: Mapping[str, float]
    exchange: Exchange | None = None
    again: Visit | None = None  # another try, or the next hop of robots.txt
    outcome: Outcome | None = None
    robots: bytes | None = None
    problem: str = ""

    @property
    def failure(self) -> FailureKind:
        if not self.problem:
            return ""
        if self.outcome and self.outcome.mismatch:
            return "unreadable"
        if self.outcome and self.outcome.row.is_missing:
            return "gone" if self.outcome.row.is_gone else "missing"
        return _FAILURES.get(self.exchange.cause if self.exchange else None, "other")


class Visits:
    def __init__(
        self,
        resources: Resources,
        state: DomainState,
        targets: DomainTargets,
        throttle: Throttle,
        lease: Lease,
        alarm: Alarm,
    ) -> None:
        self._resources, self._throttle, self._lease, self._alarm = resources, throttle, lease, alarm
        self._state = state
        # A bound method would make a cycle, which keeps an ended run's state in memory.
        before_send = partial(_before_send, lease, throttle, alarm)
        self._exchanges = Exchanges(resources, state, targets, throttle, before_send)
        self._logged_in = partial(LoggedInVisit, resources, state, self._exchanges, throttle, asyncio.Lock())
        self._tasks: dict[asyncio.Task[VisitResult], Turn] = {}
        self._finished: list[tuple[PageContext, VisitResult | BaseException]] = []
        self._slot: asyncio.Future[None] | None = None
        self._lease_timer: asyncio.TimerHandle | None = None

    @property
    def wait_for_a_slot(self) -> bool:
        """Whether a visit is waiting for a request slot.

        Only one of a domain's may, so that domains share evenly.
        """
        return self._slot is not None and not self._slot.done()

    def start(self, context: PageContext) -> None:
        turn = self._throttle.take_turn()
        slot = self._slot = self._resources.slots.ask(is_check=context.visit.crawl == SINGLE_PAGE)
        if not slot.done():
            slot.add_done_callback(self._alarm.ring)
        task = asyncio.create_task(self._visit(context, turn, slot))
        self._tasks[task] = turn
        task.add_done_callback(partial(self._on_done, context, slot))
        if self._lease_timer is None:
            self._watch_lease()

    def take_finished(self) -> Iterator[tuple[PageContext, VisitResult | BaseException]]:
        finished, self._finished = self._finished, []
        return iter(finished)

    def cut_off(self, *, sent_too: bool) -> None:
        """Cancel the visits that have no reply yet."""
        for task, turn in self._tasks.items():
            if turn in self._throttle.turns and (sent_too or not turn.sent_at):
                task.cancel()

    async def abandon(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _watch_lease(self) -> None:
        """Cancel the visits when the lease runs out.

        It has its own timer, as the run may be waiting for storage.
        """
        self._lease_timer = None
        if (left := self._lease.valid_until - time.time()) <= 0:
            self.cut_off(sent_too=True)
        elif self._tasks:
            self._lease_timer = asyncio.get_running_loop().call_later(left, self._watch_lease)

    def _on_done(
        self, context: PageContext, slot: "asyncio.Future[None]", task: "asyncio.Task[VisitResult]"
    ) -> None:
        self._throttle.end_turn(self._tasks.pop(task))
        self._resources.slots.give_back(slot)
        result = asyncio.CancelledError() if task.cancelled() else task.exception() or task.result()
        self._finished.append((context, result))
        if not self._tasks and self._lease_timer is not None:  # it would keep an ended run in memory
            self._lease_timer.cancel()
            self._lease_timer = None
        self._alarm.ring()

    async def _visit(self, context: PageContext, turn: Turn, slot: "asyncio.Future[None]") -> VisitResult:
        """Make one visit.

        A local fault postpones it, a StorageError is raised, and any other error fails the page.
        """
        queued_at, visit, resources = time.monotonic(), context.visit, self._resources
        waiting_since = visit.local_fault_since
        await slot
        amounts = {"time.queue": time.monotonic() - queued_at}
        threads = resources.check_threads if visit.crawl == SINGLE_PAGE else resources.crawl_threads
        try:
            with ExitStack() as held:  # the body's share of the memory budget
                if visit.origin:
                    return await self._visit_origin(context, turn, held, amounts)
                return await self._visit_page(context, turn, held, amounts, threads)
        except StorageError:
            raise
        except Exception as error:
            if cause := local_cause(error):
                return VisitResult(amounts, again=_postponed(visit, cause, waiting_since), problem=cause)
            problem = f"internal error: {describe_crash(error)}"
            warn("page_crashed", domain=context.store.domain, page=visit.url.key, error=problem)
        if visit.origin:
            return VisitResult(amounts, problem=problem)
        bare = structs.replace(
            context, row=None, crawl=context.crawl and structs.replace(context.crawl, link_set_since=0)
        )
        outcome = await threads(lambda: PagePipeline(resources.tools, bare).take(None, problem))
        return VisitResult(amounts, outcome=outcome, problem=problem)

    async def _visit_page(
        self,
        context: PageContext,
        turn: Turn,
        held: ExitStack,
        amounts: dict[str, float],
        threads: Threads,
    ) -> VisitResult:
        tools = self._resources.tools
        plain = is_plain(tools, context)

        def begin() -> tuple[PagePipeline, Outcome | None]:
            page = PagePipeline(tools, context)
            return page, page.settle_without_request()

        page, outcome = await self._call(plain, threads, begin)
        if outcome is not None:
            return VisitResult(amounts, outcome=outcome, problem=outcome.problem)
        shared = page.shared
        if shared.borrowed:
            context = structs.replace(context, spec=shared.borrowed)
        renders, login = shared.rendering.render != "never", shared.login_owner and shared.login_owner.login
        if not (renders or (login and "steps" in login)):
            exchange, again = await self._request(context, turn, page, held, amounts)
        else:
            from pilotfish.crawl.rendering import NoBrowser, RenderedVisit

            rendered = RenderedVisit(self._resources, self._throttle, self._alarm, context, page)
            try:
                await rendered.check_browser()
                render, log_in = rendered.render if renders else None, rendered.take_login_steps
                exchange, again = await self._request(context, turn, page, held, amounts, render, log_in)
            except NoBrowser as error:
                return VisitResult(amounts, again=rendered.waiting(error))
        if again is not None:
            return VisitResult(amounts, exchange, again)
        started, response = time.monotonic(), exchange.response
        # While the loop can keep up with the domains' pace, workers would only take memory.
        is_rushed = self._resources.domains > _LOOP_PAGES_A_SECOND * self._throttle.gap
        if plain and is_rushed and (fetched := page.to_read_ahead(response)):
            self._alarm.ring()
            page.prepared = await self._resources.read_ahead.prepare(fetched)
        is_quick = plain and page.is_quick(response)
        take = partial(page.take, response, exchange.problem, exchange.jar, quickly=is_quick)
        outcome = await self._call(is_quick, threads, take)
        read_at = time.monotonic()
        if outcome.unsent:
            if page.prepared is None:  # or else it rang for the read-ahead
                self._alarm.ring()
            await threads.uploads.put(context.store.account.blobs, outcome.unsent)
        amounts["time.storage"] = time.monotonic() - read_at + outcome.upload_seconds
        amounts["time.parsing"] = read_at - started - outcome.upload_seconds
        if outcome.again is not None:
            return VisitResult(amounts, exchange, again=outcome.again)
        return VisitResult(amounts, exchange, outcome=outcome, problem=outcome.problem)

    async def _visit_origin(
        self, context: PageContext, turn: Turn, held: ExitStack, amounts: dict[str, float]
    ) -> VisitResult:
        """Fetch robots.txt, or make a probe."""
        exchange, again = await self._request(context, turn, None, held, amounts)
        if again is not None or context.visit.kind == "probe":
            return VisitResult(amounts, exchange, again)
        body, hop, problem = read_robots(context.visit, exchange.response, exchange.problem)
        return VisitResult(amounts, exchange, again=hop, robots=body, problem=problem)

    async def _request(
        self,
        context: PageContext,
        turn: Turn,
        page: PagePipeline | None,
        held: ExitStack,
        amounts: dict[str, float],
        render: Callable[[Exchange], Awaitable[Exchange]] | None = None,
        log_in: InBrowser | None = None,
    ) -> tuple[Exchange, Visit | None]:
        """Send the visit's request. Returns the exchange, and the next try if this one is not final."""
        headers = page.conditional_headers() if page and not render else {}

        async def fetch(context: PageContext, held: ExitStack, login: LoginSession | None = None) -> Exchange:
            exchange = await self._exchanges.make(context, turn, headers, held, login)
            return await render(exchange) if render else exchange

        if page and page.shared.login_owner:
            exchange = await self._logged_in(context, turn, page, log_in).fetch(fetch, held)
        else:
            exchange = await fetch(context, held)
            if page:
                exchange = await self._exchanges.refused_if_challenged(context.visit, exchange)
        context.visit.local_fault, context.visit.local_fault_since = "", 0
        self._throttle.end_turn(turn)
        amounts |= exchange.amounts
        visit, pool, again = context.visit, self._resources.pool, self._next_try(context, exchange)
        may_be_outage = again is None and exchange.attempt.result in FAILURES and not exchange.is_from_site
        if may_be_outage and exchange.attempt.proxy and (visit.origin or context.worked_last_time):
            used_to_work = self._state.robots.rules(visit.origin or visit.url.origin) is not None
            judge = partial(
                pool.at_fault,
                self._state.domain,
                exchange.reason,
                used_to_work=used_to_work,
                hung=exchange.cause is Cause.TIMED_OUT,
            )
            exchange = structs.replace(exchange, at_fault=await self._resources.storage_threads(judge))
        return exchange, again

    def _next_try(self, context: PageContext, exchange: Exchange) -> Visit | None:
        visit, attempt, every = context.visit, exchange.attempt, context.spec.settings.every
        has_failed = attempt.result in FAILURES
        if visit.kind == "probe" and attempt.result in (AttemptResult.FORBIDDEN, AttemptResult.LIMITED):
            return None  # it shows that the site is up
        if (
            has_failed
            and not context.is_scheduled
            and self._state.breakers.is_down(visit.origin or visit.url.origin)
        ):
            return (
                None if visit.origin else replace(visit, attempts=0, not_before=0, proxy_retries=0, tried=())
            )
        if context.is_scheduled:
            has_one_try = every is not None and every <= _NEXT_CHECK_IS_A_RETRY
        else:  # the breaker takes over
            has_one_try = visit.kind == "probe" or (
                visit.kind == "robots" and has_failed and exchange.is_from_site
            )
        backoff = 2 * self._resources.app.settings.tick
        return next_try(visit, attempt, time.time(), backoff, 1 if has_one_try else MAX_ATTEMPTS)

    async def _call(self, here: bool, threads: Threads, work: Callable[[], Value]) -> Value:
        """Run the work on the event loop if `here`, or else on a thread, after any urgent delivery.

        A hand-over costs as much as a plain page.
        """
        priority = self._resources.app.alerts.priority
        if here:
            if priority.is_ahead(time.time()):
                await priority.wait()
            return work()
        self._alarm.ring()  # the turn may be over, and the next request need not wait for this
        return await threads(priority.run_after, work)


def _before_send(lease: Lease, throttle: Throttle, alarm: Alarm, turn: Turn) -> bool:
    now = time.time()
    if now >= lease.valid_until or not throttle.send(turn, now):
        return False
    if throttle.concurrency > 1 and throttle.gap:
        alarm.ring()
    return True


def _postponed(visit: Visit, cause: str, since: float) -> Visit:
    """The visit, delayed after a local fault, with no attempt used.

    The delay is random to spread the retries.
    """
    now = time.time()
    wait = probe_gap(now - (since or now)) * random.uniform(0.5, 1)
    return replace(visit, local_fault=cause, local_fault_since=since or now, not_before=now + wait)


def read_robots(
    visit: Visit, response: Response | None, problem: str
) -> tuple[bytes | None, Visit | None, str]:
    """What a reply for robots.txt means: the rules, the next redirect, or why nothing may be fetched.

    By RFC 9309, a 4xx other than 429 means no rules, and so do too many redirects.
    """
    if response is None or problem or response.status >= 500 or response.status == 429:
        cause = problem or f"HTTP {response.status if response else ''}"
        return None, None, f"{cause} (asking for robots.txt)"
    with suppress(BadRedirect):
        if len(visit.via) < _MAX_REDIRECTS and (url := destination_of(visit.url, response)):
            via = (*visit.via, visit.url.key)
            return (
                None,
                Visit(url, visit.target, visit.crawl, kind="robots", origin=visit.origin, via=via),
                "",
            )
    return response.body if response.status < 300 else b"", None, ""
