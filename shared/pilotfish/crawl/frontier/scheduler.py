"""Which visit comes next, and when there will be one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pilotfish.crawl.budgets import Budget, Spending, end_of_month
from pilotfish.crawl.frontier import failure_alerts, limits, links
from pilotfish.crawl.frontier.crawls import seed_of
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.frontier.lanes import SEEDS, TIER
from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.model.requests import JSON, content_type_of
from pilotfish.storage.records.pages import PAGES_END, CrawlVisit, PageRow
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.targets import Crawl, Target
from pilotfish.storage.records.visit import SINGLE_PAGE, Visit, VisitKind
from pilotfish.urls.url import InvalidUrl, Url, parse_address, parse_url

_MAX_PENDING = 200  # for each crawl
_CHECKS = "checks"  # in place of a crawl, for the single pages that are on a schedule

_ROWS_AT_ONCE = 100
MOST_PRELOADED = 250  # targets of a domain whose rows are all read at once


class Scheduler:
    def __init__(
        self, state: DomainState, domain_targets: DomainTargets, spending: Spending | None = None
    ) -> None:
        self._state = state
        self._spending = spending
        self._month_ends_at = 0.0
        self._domain_targets = domain_targets
        self._crawl_index = 0
        self._has_preloaded = False
        self._unfinished: defaultdict[str, int] = defaultdict(int)  # visits by crawl, counted by `next_ready`
        self._held_up: Counter[str] = Counter()  # by origin
        self.no_proxy_until = 0.0
        # When `next_ready` returns None, these say what it waits for.
        self.look_again_at = NEVER
        self.needs_checkpoint = False
        self.spent_budget: Budget | None = None
        self.wanted_read: Callable[[], None] | None = None  # a storage read to make before asking again

    def next_ready(self, now: float) -> tuple[Visit, Target] | None:
        """A visit that can start now, with its target. It stays pending until `start`.

        Due checks come first, and then the crawls in rotation.
        """
        self.look_again_at, self.needs_checkpoint, self.wanted_read = NEVER, False, None
        if self._spending:
            self.spent_budget, self._month_ends_at = None, end_of_month(now)
        self._held_up.clear()
        self._unfinished.clear()
        for visit in self._state.active.values():
            self._unfinished[visit.crawl] += 1
        ready = self._first_ready(now, self._add_due_check, checks=True)
        return (
            ready if ready or self.wanted_read else self._first_ready(now, self._add_from_crawl, checks=False)
        )

    def start(self, visit: Visit) -> None:
        pending = self._state.pending
        del pending[next(place for place, each in enumerate(pending) if each is visit)]
        self._state.active[visit.key] = visit

    def has_requested_work(self) -> bool:
        """Whether anything is left other than checks on a schedule."""
        state, first_target = self._state, self._domain_targets.crawls.first_target
        return any(
            crawl.requested and not first_target(crawl).is_idle for crawl in state.crawls.values()
        ) or any(target.requested and not target.is_idle for target in state.targets.values())

    def _first_ready(
        self, now: float, refill: Callable[[float], bool], *, checks: bool
    ) -> tuple[Visit, Target] | None:
        """The first pending visit that can start, among single pages or among crawls. `refill` adds more."""
        pending, looked_at = self._state.pending, 0
        while True:
            while looked_at < len(pending):
                visit = pending[looked_at]
                if (visit.crawl == SINGLE_PAGE) != checks:
                    looked_at += 1
                elif (target := self._domain_targets.target_for(visit)) is None or (
                    checks and target.is_idle
                ):
                    del pending[looked_at]
                    if target is not None and visit.kind == "seed":
                        self._domain_targets.schedule(target, now)  # for when it is resumed
                elif self._is_past_limit(visit):
                    links.push(self._state, self._state.crawls[visit.crawl], pending.pop(looked_at))
                elif self._is_ready(visit, target, now):
                    return visit, target
                else:
                    looked_at += 1
                    self._unfinished[_CHECKS if target.is_scheduled(visit.crawl) else visit.crawl] += 1
            if not refill(now):
                return None

    def _is_past_limit(self, visit: Visit) -> bool:
        """Whether it must go back to the frontier. As with `max_pages`, a target's own page never does."""
        crawl = self._state.crawls.get(visit.crawl)
        return bool(crawl and limits.used_up(crawl) and visit.kind in ("link", "sitemap"))

    def _is_ready(self, visit: Visit, target: Target, now: float) -> bool:
        state = self._state
        if target.is_idle or not self._has_come(self._stalled_until(target), now):
            return False
        # robots.txt is also where a site names its sitemaps.
        needs_rules = target.settings.robots != "none" or target.settings.sitemap is True
        if not (visit.origin or target.is_scheduled(visit.crawl)):
            must_wait, probe_at = state.breakers.wait_for_probe(visit)
            if self._has_come(probe_at, now):
                is_probe = not needs_rules or state.robots.rules(visit.url.origin) is not None
                self._ask_origin(visit, target, is_probe=is_probe)
                return False  # or retries would go first, each slowing the domain further
            if must_wait:
                return False
        if not self._has_come(visit.not_before, now) or visit.key in state.active:
            return False
        if visit.url.fingerprint and self._waits_for_a_form(target):
            return False
        # A watched URL that redirects is compared with the stored row of where it led before.
        is_check = visit.crawl == SINGLE_PAGE and visit.kind == "seed" and not visit.via
        reads_items = visit.kind == "seed" and visit.target in state.unsaved_listings
        if visit.key in state.unsaved or reads_items or (is_check and target.page in state.unsaved):
            self.needs_checkpoint = True
            return False
        if (
            visit.origin
            or not needs_rules
            or state.robots.is_fresh(visit.url.origin, 0 if visit.robots_asked else now)
        ):
            return True
        self._ask_origin(visit, target, is_probe=False)
        return False

    def _waits_for_a_form(self, target: Target) -> bool:
        """Whether another form's request is in progress. A site may keep only one search for each session."""
        is_form = content_type_of(target.settings.body or "") != JSON
        return is_form and any(visit.url.fingerprint for visit in self._state.active.values())

    def _ask_origin(self, waiter: Visit, target: Target, *, is_probe: bool) -> None:
        """Queue a request for the origin's robots.txt, or a probe.

        One request serves all visits that wait.
        """
        state, origin = self._state, waiter.url.origin
        self._held_up[origin] += 1
        if self._held_up[origin] == 1 and not self._is_being_asked(origin, target):
            waiting = [
                visit.url.href
                for visit in (state.pending if is_probe else ())
                if visit.url.origin == origin and not (visit.origin or state.robots.objection(visit.url))
            ]
            url = parse_url(state.breakers.probe_url(origin, waiting) if is_probe else "/robots.txt", origin)
            kind: VisitKind = "probe" if is_probe else "robots"
            state.pending.append(Visit(url, target.key, waiter.crawl, kind=kind, origin=origin))

    def _is_being_asked(self, origin: str, waiter: Target) -> bool:
        """Whether a request for the origin is in progress, or pending and no more held up than `waiter`."""
        askers = (
            self._domain_targets.target_for(visit) for visit in self._state.pending if visit.origin == origin
        )
        return origin in self._state.active or any(
            asker and not asker.is_idle and self._stalled_until(asker) <= self._stalled_until(waiter)
            for asker in askers
        )

    def _stalled_until(self, target: Target) -> float:
        direct = target.settings.direct
        budget = self._spending and self._spending.spent(direct=direct)
        if budget and not target.is_scheduled(SINGLE_PAGE):
            self.spent_budget = budget
            return self._month_ends_at  # the pilot wakes it sooner if the budget is raised
        return 0 if direct else self.no_proxy_until

    def _has_come(self, moment: float, now: float) -> bool:
        """Whether the moment has passed. If not, `look_again_at` is brought forward to it."""
        if moment > now:
            self.look_again_at = min(self.look_again_at, moment)
        return moment <= now

    def _add_due_check(self, now: float) -> bool:
        state, next_due = self._state, self._domain_targets.next_due
        # Watches have a limit of their own, since other single pages may fill theirs during an outage.
        firsts = (
            next_due(watched=kind == _CHECKS)
            for kind in (_CHECKS, SINGLE_PAGE)
            if self._unfinished[kind] < _MAX_PENDING
        )
        target = next((each for each in firsts if each is not None and self._has_come(each.due, now)), None)
        if target is None:
            return False
        is_first, self._has_preloaded = not self._has_preloaded, True
        targets, rows = len(state.targets), sum(state.stats.pages.values())
        if is_first and 1 < targets <= MOST_PRELOADED and 1 < rows <= 4 * targets:
            self.wanted_read = partial(preload_rows, state)
            return False
        state.pending.append(replace(seed_of(target), not_before=target.due))
        self._domain_targets.schedule(target, NEVER)
        return True

    def _add_from_crawl(self, now: float) -> bool:
        if self._held_up.total() >= _MAX_PENDING:
            return False
        crawls = list(self._state.crawls.values())
        for _ in crawls:
            self._crawl_index += 1
            crawl = crawls[self._crawl_index % len(crawls)]
            if (taken := self._take_from(crawl, self._unfinished[crawl.key], now)) or self.wanted_read:
                return taken
        return False

    def _may_find_better(self, crawl: Crawl, tier: int) -> bool:
        """Whether to hold this tier back: `max_pages` is tight, and active pages may add better links."""
        state = self._state
        return (
            tier > 1
            and crawl.pages + sum(state.frontier.lengths(crawl).values()) > crawl.max_pages
            and any(each.crawl == crawl.key and each.tier < tier - 1 for each in state.active.values())
        )

    def _take_from(self, crawl: Crawl, unfinished: int, now: float) -> bool:
        """Take one step in a crawl: start a due pass, make a URL pending, or finish.

        Returns whether it did.
        """
        state, crawls = self._state, self._domain_targets.crawls
        if not crawl.running and crawl.due == NEVER:
            return False
        first_target = crawls.first_target(crawl)
        if (
            first_target.is_idle
            or unfinished >= _MAX_PENDING
            or not self._has_come(self._stalled_until(first_target), now)
        ):
            return False
        if not crawl.running:
            if not self._has_come(crawl.due, now):
                return False
            state.note_lateness(crawl.due, now)
            state.breakers.start_afresh(now)
            crawls.restart(crawl, crawls.members(crawl), now)
            crawl.changes["scheduled"] = 1
        lane = next(iter(links.open_lanes(state, crawl)), None)
        if lane != SEEDS and (
            limits.used_up(crawl)
            or limits.may_be_used_up(state, crawl, unfinished, first_target.settings.concurrency)
        ):
            lane = None
        elif lane != SEEDS and (crawl.revisit_after is not None or crawl.retry):
            queue = queue_revisits if crawl.revisit_after is not None else queue_retries
            self.wanted_read = partial(queue, state, crawl)
            return False
        if lane == SEEDS or (lane is not None and crawl.pages + unfinished < crawl.max_pages):
            if self._may_find_better(crawl, lane // TIER):
                return False
            if not state.frontier.can_pop(crawl, lane):
                self.wanted_read = partial(state.frontier.load, crawl, lane)
                return False
            visit = state.frontier.pop(crawl, lane)
            if visit.view_of and state.shapes.is_exhausted(visit.view_of):
                links.count_skipped(state, crawl, links.FILTERED_VIEW)
            elif visit.url.domain == state.domain:
                state.pending.append(visit)
            else:  # it was too deep when it was found
                links.send_to_its_domain(state, crawl, first_target, visit)
            return True
        if not unfinished:
            failure_alerts.report_pass(state, self._domain_targets, crawl, now)
            crawls.finish(crawl, now)
            return True
        return False


def queue_revisits(state: DomainState, crawl: Crawl) -> None:
    """Queue the next stored pages that this pass has not visited.

    It goes by rows and not by links, so it also reaches pages behind one that answers 304.
    """
    rows, crawl.revisit_after = _next_rows(state, crawl, crawl.revisit_after or "")
    for row, crawl_visit in _visited(crawl, rows):
        target = state.targets.get(crawl_visit.target)
        if crawl_visit.pass_number >= max(crawl.since, target.since if target else 0):
            continue
        if state.linked.is_linked(crawl, row.key):
            _revisit(state, crawl, row, crawl_visit)
        elif crawl_visit.counted and row.key not in state.active:
            # Nothing links to it any more, so it stops counting towards `max_pages`.
            row.crawl_visits[crawl.generation] = crawl_visit._replace(counted=False)
            crawl.pages -= 1
            state.put_page(row)


def queue_retries(state: DomainState, crawl: Crawl) -> None:
    """Queue the next stored pages that a retry asks for: those that failed, or that robots.txt refused."""
    only = crawl.retry["only"]
    rows, after = _next_rows(state, crawl, crawl.retry["after"])
    crawl.retry = {} if after is None else {"only": only, "after": after}
    for row, crawl_visit in _visited(crawl, rows):
        is_seed = row.key == crawl_visit.target  # those were queued with the command
        if is_seed or (only and row.key not in only and crawl_visit.target not in only):
            continue
        if row.status == "failed":
            _revisit(state, crawl, row, crawl_visit)
        elif row.reason == DISALLOWED:  # it has not counted towards `max_pages`, so it waits its turn
            links.push(state, crawl, _visit_to(state, crawl, row, crawl_visit))


def preload_rows(state: DomainState) -> None:
    """Read all of a small domain's rows at once, which spares each watched page its own lookup."""
    for row in state.store.pages():
        _preload(state, row)


def _next_rows(state: DomainState, crawl: Crawl, after: str) -> tuple[list[PageRow], str | None]:
    stored = state.store.rows.first(after + "!", PAGES_END, _ROWS_AT_ONCE)
    state.crawls.save(crawl)
    rows = [state.unsaved.get(row.key) or PageRow.from_row(row) for row in stored]
    return rows, rows[-1].key if len(rows) == _ROWS_AT_ONCE else None


def _visited(crawl: Crawl, rows: list[PageRow]) -> Iterator[tuple[PageRow, CrawlVisit]]:
    return ((row, row.crawl_visits[crawl.generation]) for row in rows if crawl.generation in row.crawl_visits)


def _revisit(state: DomainState, crawl: Crawl, row: PageRow, crawl_visit: CrawlVisit) -> None:
    state.pending.append(_visit_to(state, crawl, row, crawl_visit))
    _preload(state, row)


def _visit_to(state: DomainState, crawl: Crawl, row: PageRow, crawl_visit: CrawlVisit) -> Visit:
    visit = Visit(_url_of(row), crawl_visit.target, crawl.key, row.father_url, crawl_visit.depth)
    visit.kind = "sitemap" if row.is_sitemap else "link"
    target = state.targets.get(crawl_visit.target)
    # A row from an earlier release does not say whether a template added it.
    visit.is_wanted = row.is_wanted or bool(target and target.settings.template and row.stored_file)
    return visit


def _preload(state: DomainState, row: PageRow) -> None:
    if row.key not in state.unsaved and row.key not in state.active:
        state.preloaded[row.key] = row


def _url_of(row: PageRow) -> Url:
    """The spelling that the site used, if the row kept it."""
    with suppress(InvalidUrl):
        if (url := parse_address(row.original_url)).key == row.key:
            return url
    return parse_address(row.url)
