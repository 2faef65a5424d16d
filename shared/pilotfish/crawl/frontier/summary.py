"""Working out a domain's summary for the registry: its counts, next check, outage and warnings."""

from collections import Counter
from dataclasses import replace

from pilotfish.crawl.frontier import limits, links
from pilotfish.crawl.frontier.breaker import PROXIES, Breaker
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.frontier.page_counts import failed_reasons
from pilotfish.crawl.frontier.shares import shares_of
from pilotfish.model.addresses import retired_addresses
from pilotfish.model.labels import merge_tags
from pilotfish.model.status import Outage, Reach
from pilotfish.monitor.schedule import schedule_warnings, shortest_interval
from pilotfish.runtime.words import counted
from pilotfish.storage.records.registry import NEVER, DomainSummary, RunColumns
from pilotfish.storage.records.targets import Target
from pilotfish.storage.records.visit import SINGLE_PAGE, Visit

_LONG_CRAWL_DELAY = 30
_REACHES_KEPT = 3
_LONGEST_TEXT = 300  # `status` reads every domain's summary


def summary_columns(state: DomainState, domain_targets: DomainTargets) -> RunColumns:
    stats, crawls = state.stats, state.crawls.values()
    targets = [target for target in state.targets.values() if target.role in ("own", "page")]
    waiting = sum(not visit.origin for visit in (*state.pending, *state.active.values()))
    waiting += sum(sum(links.open_lanes(state, crawl).values()) for crawl in crawls)
    waiting += sum(target.requested and target.due < NEVER for target in targets)
    warnings = tight_schedules(state, domain_targets, state.settings.tick)
    if (stated := state.robots.crawl_delay) > max(_LONG_CRAWL_DELAY, domain_targets.pace()[0]):
        warnings.append(
            f"{state.domain}: its robots.txt asks for {stated:g} s between requests, which is obeyed."
        )
    if empty := sum(each.is_empty and each.settings.render == "never" for each in state.targets.values()):
        warnings.append(
            f"{state.domain}: {counted(empty, 'target')} may need JavaScript. Add again with `render` auto."
        )
    if partial := sum(bool(each.notice) for each in state.targets.values()):
        warnings.append(
            f"{state.domain}: {counted(partial, 'listing')} may have further pages that are not read. "
            "`pilotfish targets` says why."
        )
    addresses = (address for each in targets for address in (*each.settings.notify, *each.settings.on_finish))
    warnings += [f"{state.domain}: {warning}." for warning in retired_addresses(addresses, {})]
    outage = waits_for(state)
    visitors = [
        each
        for each in state.targets.values()
        if each.role in ("moved", "guest") and not each.cross_domain_scope.get("removed")
    ]
    # A redirected target's trouble shows where its page is.
    checked = [each for each in state.targets.values() if not each.is_remote_crawl]
    problems = Counter(each.problem for each in checked if each.problem)
    summary = DomainSummary(
        pages={status: number for status, number in stats.pages.items() if number},
        waiting=waiting,
        cut_off=stats.cut_off,
        capped=any(crawl.capped for crawl in crawls),
        limit=next(filter(None, map(limits.capped_by, crawls)), "max_pages"),
        paused=sum(target.paused for target in targets),
        paused_whole=domain_targets.is_paused_whole,
        failing=problems.total(),
        problem=max(problems, key=problems.__getitem__, default="")[:_LONGEST_TEXT],
        idle=bool(visitors) and all(each.is_idle for each in visitors),
        skipped_links=stats.skipped_links,
        totals={
            name: round(amount, 3)
            for name, amount in stats.totals.items()
            if not name.startswith(("failed.", "late."))
        },
        failed_reasons=failed_reasons(stats.totals),
        outage=Outage(reason=outage.reason, since=outage.down_since, probe_at=outage.probe_at)
        if outage
        else None,
        next_check=_next_check(state, domain_targets),
        late=round(stats.totals.get("late.seconds", 0), 1),
        delay=max(domain_targets.pace()[0], stated),
        last_error=stats.last_error,
        journal=state.journal.head,
        reach=[crawl.key for crawl in crawls if crawl.cross_domain_scope],
        moved_to=sorted({each.moved_to[0] for each in state.targets.values() if each.moved_to}),
        reached_from=[_reach_of(each) for each in visitors[:_REACHES_KEPT]],
        shares=shares_of(state, domain_targets.crawls),
        warnings=warnings,
        tags=merge_tags(tag for each in state.targets.values() for tag in each.settings.tags),
        inbox_token=state.inbox_token,
    )
    columns = RunColumns(Summary=summary.dump(), Targets=len(targets), Rows=sum(stats.pages.values()))
    return columns | {"Note": outage.reason} if outage else columns


def _reach_of(visitor: Target) -> Reach:
    if visitor.is_remote_crawl:
        return Reach(by="crawl", url=visitor.url[:_LONGEST_TEXT])
    return Reach(by="redirect", url=visitor.father[:_LONGEST_TEXT])


def waits_for(state: DomainState) -> Breaker | None:
    """The outage that holds up the domain's visits, if any. Checks do not wait for a site, but fail."""
    if (outage := state.breakers.outage()) is None:
        visits = _unfinished(state)
        return _wait_for_browser(visits) or _wait_for_this_machine(visits)
    for visit in (*state.pending, *state.active.values()):
        if (target := state.targets.get(visit.target)) is None or target.is_idle:
            continue
        if outage.key == PROXIES or (visit.url.origin == outage.key and not target.is_scheduled(visit.crawl)):
            since = min(each.down_since for each in state.breakers.by_origin.values() if each.down_since)
            return replace(outage, down_since=since)
    return None


def _unfinished(state: DomainState) -> list[Visit]:
    return [
        visit
        for visit in (*state.pending, *state.active.values())
        if (target := state.targets.get(visit.target)) and not target.is_idle
    ]


def _wait_for_browser(visits: list[Visit]) -> Breaker | None:
    """An outage to report, if every unfinished visit waits for a browser."""
    if not visits or not all(visit.no_browser for visit in visits):
        return None
    since, probe_at = min(each.no_browser_since for each in visits), min(each.not_before for each in visits)
    return Breaker("browser", down_since=since, reason=visits[0].no_browser, probe_at=probe_at)


def _wait_for_this_machine(visits: list[Visit]) -> Breaker | None:
    """An outage to report, if a local fault holds up every visit or the robots.txt that it needs."""
    stuck = [visit for visit in visits if visit.local_fault]
    origins = {visit.origin for visit in stuck}
    if not stuck or not all(visit.local_fault or visit.url.origin in origins for visit in visits):
        return None
    since, probe_at = min(each.local_fault_since for each in stuck), min(each.not_before for each in stuck)
    return Breaker("machine", down_since=since, reason=stuck[0].local_fault, probe_at=probe_at)


def _next_check(state: DomainState, domain_targets: DomainTargets) -> float | None:
    watched = {
        key: each
        for key, each in state.targets.items()
        if each.is_scheduled(SINGLE_PAGE) and not each.is_idle
    }
    times = [target.due for target in watched.values()]
    times += [visit.not_before for visit in state.pending if visit.not_before and visit.target in watched]
    times += [
        crawl.due
        for crawl in state.crawls.values()
        if not (crawl.running or domain_targets.crawls.first_target(crawl).is_idle)
    ]
    return soonest if (soonest := min(times, default=NEVER)) < NEVER else None


def tight_schedules(state: DomainState, domain_targets: DomainTargets, tick: float) -> list[str]:
    """Warnings for schedules that the domain's delay or the tick cannot keep up with."""
    loads = [
        (1, target) for target in state.targets.values() if not target.crawl and not target.is_remote_crawl
    ]
    for crawl in state.crawls.values():
        loads.append(
            (
                max(crawl.pages, len(domain_targets.crawls.members(crawl))),
                domain_targets.crawls.first_target(crawl),
            )
        )
    watched = [
        (pages, every)
        for pages, target in loads
        if (every := shortest_interval(target.settings)) and not target.is_idle
    ]
    if not watched:
        return []
    rate, shortest = sum(pages / every for pages, every in watched), min(every for _, every in watched)
    return schedule_warnings(
        state.domain, rate, shortest, max(domain_targets.pace()[0], state.robots.crawl_delay), tick
    )
