"""Writing what a visit found into its domain's state: the row, the links, and when to come back."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pilotfish.crawl.frontier import failure_alerts, limits, links, watch_summaries
from pilotfish.crawl.frontier.crawls import Crawls
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.crawl.offers.changes import take_page
from pilotfish.crawl.pipeline.outcome import ListingStep, Outcome, PageContext, Pass
from pilotfish.crawl.resources import Resources
from pilotfish.crawl.visits import VisitResult
from pilotfish.extract.document import View
from pilotfish.monitor.schedule import next_check, shortest_interval, updated_history
from pilotfish.monitor.walls import wall_at
from pilotfish.runtime.words import counted
from pilotfish.storage.records import commands
from pilotfish.storage.records.pages import NOINDEX, PageRow
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.targets import Crawl, FailureKind, Target, TargetSpec, count
from pilotfish.storage.records.visit import SINGLE_PAGE, Visit
from pilotfish.urls.url import InvalidUrl, Url, parse_url

_PROVEN_PROXIES = 8
_LONGEST_BAN_SECONDS = 900
_HUNG_PATIENCE = 5
_CHECKS_PER_FULL_WAIT = 10

NO_VIEW = View("", ())


class Results:
    def __init__(self, state: DomainState, domain_targets: DomainTargets, resources: Resources) -> None:
        self._state = state
        self._domain_targets, self._pool, self._spool = domain_targets, resources.pool, resources.warc_spool

    def context_for(self, visit: Visit, target: Target) -> PageContext:
        """What the pipeline needs to know for this visit, taken from the domain's state."""
        state, domain_targets, key = self._state, self._domain_targets, visit.url.key
        crawl, is_page = state.crawls.get(visit.crawl), not visit.origin
        readers = domain_targets.pages.readers_of(key)
        if crawl is None and target.spec.reads and target not in readers:
            readers.append(target)
        watches_page = crawl is None and visit.kind == "seed" and target.spec.compares
        watches_page &= not visit.is_next_page
        is_scheduled = target.is_scheduled(visit.crawl)
        if (
            is_scheduled
            and visit.not_before
            and not (visit.attempts or visit.tried or visit.unconfirmed or visit.listing)
        ):
            state.note_lateness(visit.not_before, time.time())
        objection = state.robots.objection(visit.url) if is_page and target.settings.robots != "none" else ""
        if is_page and not (is_scheduled or objection):
            objection = state.breakers.objection(visit.url.origin)
        # A check that hung gets a short timeout, but now and then the full one, in case it is only slow.
        is_impatient = (
            is_scheduled and target.failure == "timeout" and target.failures % _CHECKS_PER_FULL_WAIT
        )
        return PageContext(
            visit,
            target.spec if is_page else self._spec_for_origin(visit, target),
            state.store,
            self._pass_of(crawl, target) if crawl else None,
            row=state.preloaded.pop(key, None) if is_page else None,
            has_row=state.has_row(key) or bool(visit.url.route),  # a migration may have written that one
            original=target.original if key == target.key else "",
            led_to=target.page if watches_page and target.page != key else "",
            objection=objection,
            is_scheduled=is_scheduled,
            worked_last_time=is_scheduled and bool(target.checked_at) and not target.failures,
            is_requested=crawl is None and target.requested,
            patience=max(_HUNG_PATIENCE, 3 * target.slow_seconds) if is_impatient else None,
            readers=[(reader.spec, reader.is_idle) for reader in readers],
            crawl_readers=domain_targets.crawls.readers(),
            failure=target.failure,
            listed_at=target.last_listed,
            resumed_at=target.resumed_at,
            skips_files=visit.kind == "link"
            and target.settings.files != "all"
            and not (visit.is_wanted or readers or key in state.targets),
            has_user=domain_targets.has_user,
        )

    def _spec_for_origin(self, visit: Visit, target: Target) -> TargetSpec:
        """All targets share the answer of a robots.txt or probe, so any one's certificate serves."""
        specs = (each.spec for each in (target, *self._state.targets.values()))
        trust = next(filter(None, (spec.trust_for(visit.url) for spec in specs)), None)
        return replace(target.spec, settings=replace(target.settings, trust=trust)) if trust else target.spec

    def record(self, context: PageContext, report: VisitResult, now: float) -> None:
        """Apply a finished visit to the domain's state."""
        state, visit = self._state, context.visit
        for name, amount in report.amounts.items():
            count(state.stats.totals, name, amount)
        if (crawl := state.crawls.get(visit.crawl)) and report.exchange:
            sent_at = report.exchange.sent_at or now
            limits.spend(
                state, self._domain_targets.pace, crawl, report.amounts.get("bytes", 0), sent_at, now
            )
        if report.exchange and report.exchange.served_by:
            self._note_served(report.exchange.served_by, visit, now)
        if report.problem and report.problem != DISALLOWED:
            state.stats.last_error = report.problem[:300]

        if report.again is not None:
            if self._is_current(context):
                state.pending.append(report.again)
                if report.again.no_browser and visit.kind == "seed":
                    self._report_wait(visit, report.again.no_browser, now)
        elif visit.kind == "robots":
            self._store_robots(visit.origin, report, now)
        elif report.outcome is not None and not report.outcome.is_repeat:
            if not report.outcome.is_one_off:
                self._take_price(context, report.outcome, now)
                self._store_page(report.outcome, crawl if self._is_current(context) else None)
            if self._is_current(context) and (target := self._domain_targets.target_for(visit)):
                if (
                    context.is_scheduled
                    and report.outcome.fetched
                    and not (report.problem or report.outcome.redirect)
                ):
                    seconds = report.amounts["seconds"]
                    target.slow_seconds = round(seconds, 1) if 3 * seconds > _HUNG_PATIENCE else 0
                self._follow_up(visit, target, report.outcome, report.failure, now)

    def _report_wait(self, visit: Visit, reason: str, now: float) -> None:
        """Fail each check that waiting for a browser prevents, so that the watch does not fall silent."""
        target = self._domain_targets.target_for(visit)
        every = target and shortest_interval(target.settings)
        if target and every and (not target.failures or now - target.checked_at >= every):
            failure_alerts.report_check(self._state, self._domain_targets, target, reason, "other", now)

    def _is_current(self, context: PageContext) -> bool:
        """False if the visit's crawl was removed, or began a new generation, while the visit ran."""
        crawl = self._state.crawls.get(context.visit.crawl)
        return context.crawl is None or (crawl is not None and crawl.generation == context.crawl.generation)

    def _note_served(self, proxy: str, visit: Visit, now: float) -> None:
        """Remember that the site accepts this proxy, and avoid those that it refused for the same page."""
        stats = self._state.stats  # other threads read both values, so they are replaced whole
        stats.proven = [*(other for other in stats.proven if other != proxy), proxy][-_PROVEN_PROXIES:]
        if banned := visit.refused_by and self._pool.bans(visit.refused_by, proxy):
            until = now + min(_LONGEST_BAN_SECONDS, 60 * self._state.settings.tick)
            in_force = {other: end for other, end in stats.refused.items() if end > now and other != proxy}
            stats.refused = in_force | dict.fromkeys(banned, until)
            stats.proven = [other for other in stats.proven if other not in banned]

    def _store_robots(self, origin: str, report: VisitResult, now: float) -> None:
        state = self._state
        if report.robots is None:
            state.robots.store_failure(origin, report.problem, now + 2 * state.settings.tick)
        else:
            state.robots.store(origin, report.robots, now)
        for visit in state.pending:
            visit.robots_asked |= visit.url.origin == origin

    def _take_price(self, context: PageContext, outcome: Outcome, now: float) -> None:
        row, targets = outcome.row, self._domain_targets
        if row.prices is not None or (row.versions and "price" in row.versions[-1].fields):
            visitor = targets.target_for(context.visit)
            owners = [*targets.pages.followers_of(row), *filter(None, [visitor])]
            if context.crawl is not None:
                may_be_new = context.crawl.is_revisit and outcome.old_reason != NOINDEX
            else:  # a watched URL that had nothing before, or led elsewhere
                may_be_new = outcome.change == "added" and bool(visitor and visitor.checked_at)
            if change := take_page(self._state.domain, row, owners, now, may_be_new=may_be_new):
                self._state.outbox.offer(change)

    def _store_page(self, outcome: Outcome, crawl: Crawl | None) -> None:
        state, row = self._state, outcome.row
        if outcome.warc_record:
            state.add_to_warc(row.versions[-1], self._spool.keep(outcome.warc_record))
        state.put_page(row)
        state.count_page(row, outcome.old_status, outcome.old_reason, None if outcome.was_visited else crawl)
        state.outbox.delete_blobs(outcome.garbage)
        for alert in outcome.alerts:
            self._domain_targets.send_alert(
                alert, outcome.addresses, self._domain_targets.pages.owners_of(row)
            )
        for alert, addresses in outcome.missed_alerts:
            self._domain_targets.send_alert(alert, addresses, self._domain_targets.pages.owners_of(row))

    def _follow_up(
        self, visit: Visit, target: Target, outcome: Outcome, failure: FailureKind, now: float
    ) -> None:
        """Queue the URLs that the page leads to, and update its crawl and target."""
        state, crawls = self._state, self._domain_targets.crawls
        crawl = state.crawls.get(visit.crawl)
        if target.settings.is_watched:
            self._update_watch_summary(visit, target, outcome, now)
        if crawl is None and outcome.added and not target.crawl and target.role != "page":
            crawl = crawls.adopt(target, now)
        elif crawl is not None:
            self._count_page(crawl, visit, outcome, now)
        if crawl is not None:
            father = visit.url.address
            state.pending.extend(outcome.heirs)
            if state.linked.link_set_since(crawl):
                found = (
                    *outcome.links,
                    *outcome.added,
                    *([outcome.redirect.url] if outcome.redirect else ()),
                )
                state.linked.note(crawl, {url.key for url in found} - {visit.url.key})
            for reason, number in outcome.skipped_links.items():
                links.count_skipped(state, crawl, reason, number)
            for url in links.new_among(state, crawl, outcome.added, visit.depth) if outcome.added else ():
                added = Visit(url, target.key, crawl.key, father, visit.depth)
                added.is_wanted = visit.kind != "sitemap"
                crawls.offer(crawl, added)
            follow_links(state, crawls, crawl, visit, outcome.row, outcome.links, outcome.view)
            for url in outcome.sitemaps:
                crawls.offer(crawl, Visit(url, target.key, crawl.key, father, visit.depth, "sitemap"))
        if visit.kind == "seed":
            self._record_seed(visit, target, outcome, failure, now)
        elif crawl is not None and (hop := outcome.redirect) is not None:
            self._follow(crawl, hop)

    def _update_watch_summary(self, visit: Visit, target: Target, outcome: Outcome, now: float) -> None:
        if (step := outcome.listing) is not None:
            target.title = (
                target.title if visit.is_next_page else outcome.row.title[: watch_summaries.MAX_SHOWN]
            )
            if step.items is not None:
                target.changed_at = now if step.has_changed else target.changed_at
                target.value = counted(step.items, "item")
        elif visit.kind == "seed" and (
            outcome.row.is_gone or not (outcome.problem or outcome.redirect or outcome.is_one_off)
        ):
            watch_summaries.note_page(target, outcome.row, outcome.excerpt)
        if (
            outcome.alerts
            or outcome.missed_alerts
            or (visit.crawl != SINGLE_PAGE and outcome.change in ("changed", "gone"))
        ):
            target.changed_at = max(target.changed_at, outcome.row.visited_at or now)
            self._state.targets.save(target)

    def _count_page(self, crawl: Crawl, visit: Visit, outcome: Outcome, now: float) -> None:
        crawl.visited_rows += not outcome.was_visited
        crawl.pages += outcome.pages_gained
        if outcome.change:
            count(crawl.changes, outcome.change)
        if (
            not outcome.problem
            and outcome.redirect is None
            and self._domain_targets.crawls.first_target(crawl).settings.when
        ):
            count(crawl.changes, "futile" if outcome.condition_problem else "testable")
        if outcome.had_baseline and visit.kind != "seed":
            count(crawl.changes, "broken" if outcome.mismatch else "read")
            if outcome.mismatch:
                failure_alerts.report_broken_page(
                    self._state, self._domain_targets, crawl, visit.url.link, outcome.problem, now
                )
        self._state.crawls.save(crawl)

    def _follow(self, crawl: Crawl, hop: Visit) -> None:
        state = self._state
        if hop.url.domain != state.domain:
            self._domain_targets.crawls.offer(crawl, hop)
        elif hop.url.key in hop.via or links.is_new(state, crawl, hop.url, hop.depth):
            links.note_seen(state, crawl, hop)
            state.pending.append(hop)

    def _record_seed(
        self, visit: Visit, target: Target, outcome: Outcome, failure: FailureKind, now: float
    ) -> None:
        """Handle a target's own page: follow its redirect, report its health, and schedule its next check."""
        state, domain_targets, hop = self._state, self._domain_targets, outcome.redirect
        crawl = state.crawls.get(visit.crawl)
        if visit.listing and visit.listing["id"] != target.listing:
            return  # a later check has begun
        if hop is not None and hop.url.domain == state.domain:
            if crawl is not None:
                links.note_seen(state, crawl, hop)
            if hop.url.origin != target.upgraded and target.spec.is_upgrade(visit.url, hop.url):
                target.upgrade(hop.url.origin)
                state.targets.save(target)
            # A form's results may be kept in the session, where the next POST would replace them.
            state.pending.insert(0 if hop.url.fingerprint else len(state.pending), hop)
            return
        if (hop is not None or not outcome.problem) and not visit.is_next_page:
            self._move(target, hop, crawl.started_at if crawl else now)
            if not outcome.is_one_off:
                domain_targets.pages.lands_on(target, visit.url.key)
        if crawl is not None and (outcome.mismatch or not outcome.problem):
            target.first_pass = target.first_pass or crawl.pass_number
        if crawl is not None and hop is None and target.settings.sitemap is True:
            for url in self._sitemaps_of(visit.url.origin):
                domain_targets.crawls.offer(
                    crawl, Visit(url, target.key, crawl.key, visit.url.href, kind="sitemap")
                )
        if crawl is None and not outcome.problem:
            changed = (
                outcome.change == "changed"
                or outcome.alerts
                or outcome.missed_alerts
                or (outcome.listing and outcome.listing.alerts)
            )
            target.change_history = updated_history(
                target.settings, target.change_history, now, changed=bool(changed)
            )
        if outcome.is_empty is not None:
            target.is_empty = outcome.is_empty
        if self._take_listing(target, outcome.listing, now):
            return
        if not outcome.problem:
            target.notice = outcome.listing.notice if outcome.listing else ""
        # The front page of a crawl need not be one that its selector or template is meant for.
        excused = outcome.mismatch and crawl is not None and not outcome.had_baseline and not outcome.listing
        if crawl is None and outcome.condition_problem is not None:
            has_changed = bool(outcome.change)
            failure_alerts.report_conditions(
                state, domain_targets, target, outcome.condition_problem, has_changed, now
            )
        problem, failure = ("", "") if excused else (outcome.problem, failure)
        failure_alerts.report_check(state, domain_targets, target, problem, failure, now)
        if visit.crawl == SINGLE_PAGE and target.due == NEVER:  # or else it was added again meanwhile
            target.requested = False
            due = (
                None
                if target.crawl
                else next_check(target.settings, now, target.failures, target.change_history)
            )
            last = 0.001 * (target.failure == "timeout")  # among those that are due together
            domain_targets.schedule(target, due + last if due else NEVER)

    def _take_listing(self, target: Target, step: ListingStep | None, now: float) -> bool:
        """Store a listing's step. Returns whether the check goes on with another page."""
        state, onward = self._state, step.onward if step else None
        target.listing = onward.listing["id"] if onward and onward.listing else ""
        if step is not None:
            state.put_items(target.key, step.writes)
            target.listed_at = target.last_listed if step.items is None else now
            state.outbox.offer(*step.offers)
            for alert in step.alerts:
                self._domain_targets.send_alert(alert, target.settings.notify, [target])
        if onward is not None:
            state.targets.save(target)
            state.pending.append(onward)
        return onward is not None

    def _move(self, target: Target, hop: Visit | None, at: float) -> None:
        """While a target redirects to another domain, keep a copy of it there.

        Remove the copy when that ends.
        """
        command = commands.move(target, hop, at) if hop else None
        moved_to = [hop.url.domain, command.key, command.request] if hop and command else []
        if target.moved_to and target.moved_to[:2] != moved_to[:2]:
            self._state.outbox.command(target.moved_to[0], commands.Remove(target.moved_to[1]))
        is_news = target.checked_at and target.spec.compares and moved_to[:1] != target.moved_to[:1]
        if hop and is_news and not wall_at(hop.url.domain):
            failure_alerts.report_move(self._state, self._domain_targets, target, hop.url.link, time.time())
        if command and moved_to != target.moved_to:
            self._state.outbox.command(moved_to[0], command)
        target.moved_to = moved_to

    def _sitemaps_of(self, origin: str) -> list[Url]:
        robots, urls = self._state.robots.rules(origin), []
        for named in (robots.sitemaps or ["/sitemap.xml"]) if robots else ():
            with suppress(InvalidUrl):
                urls.append(parse_url(named, origin))
        return urls

    def _pass_of(self, crawl: Crawl, target: Target) -> Pass:
        return Pass(
            crawl.generation,
            crawl.pass_number,
            crawl.started_at,
            limits_depth=crawl.depth is not None,
            is_revisit=0 < target.first_pass < crawl.pass_number,
            retried_at=crawl.retried_at,
            link_set_since=self._state.linked.link_set_since(crawl),
        )


def follow_links(
    state: DomainState,
    crawls: Crawls,
    crawl: Crawl,
    visit: Visit,
    row: PageRow,
    urls: Sequence[Url],
    view: View | None,
) -> None:
    """Rank a page's new links and offer them to the crawl, less those that are a trap."""
    shapes, depth = state.shapes, visit.depth + 1
    if not (new := links.new_among(state, crawl, urls, depth)) and view is None:
        return
    signature = f"{row.title} {row.current and row.current.size}"
    if echoes := shapes.echoes(crawl.generation, visit.url, visit.father, signature, new):
        links.count_skipped(state, crawl, "trap: one page at every path", len(echoes))
        new = [url for url in new if url not in echoes]
    ranked = shapes.rank(crawl.generation, visit.url, new, *(view or NO_VIEW))
    if visit.view_of:
        shapes.note_view(visit.view_of, ranked)
    for url, tier, view_of in ranked:
        link = Visit(url, visit.target, crawl.key, visit.url.address, depth, tier=tier, view_of=view_of)
        crawls.offer(crawl, link)
