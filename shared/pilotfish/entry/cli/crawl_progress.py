"""Following a crawl through the registry: its progress, why it waits, and what it stored in the end."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from pilotfish.context import AppContext
from pilotfish.crawl.budgets import read_budgets
from pilotfish.entry.cli.local_instances import OtherInstances
from pilotfish.entry.cli.progress import progress
from pilotfish.entry.cli.status import CAPS, state_in_words
from pilotfish.entry.cli.stopping import Stop
from pilotfish.entry.cli.terminal import breakdown, counted, duration, out, say, table, warn
from pilotfish.fleet.budget_alerts import untold
from pilotfish.fleet.crawl_ends import ended, reached
from pilotfish.model.settings import SETTINGS
from pilotfish.model.status import DomainStatus, HeldAlerts, UndeliveredAlerts
from pilotfish.model.validate import TargetRequest
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.health import UNWELL, why_it_waits, worst_first
from pilotfish.operations.status import current_records, fleet_warnings, total
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.words import first_few
from pilotfish.storage.errors import StorageError, Unavailable, Unusable
from pilotfish.storage.records.alert_channels import is_stopped
from pilotfish.storage.records.registry import NEVER, Domain
from pilotfish.storage.tables import Row

_COLUMNS = ("Domain", "Owner", "Due", "Working", "Touch", "Note", "Rows", "Summary", "Budget")
_POLL_SECONDS = 0.1
_BUSY_POLL_SECONDS = 2
_POLL_SHARE = 0.05  # of one core, which spaces out the polls of a large registry
_OUTAGE_SECONDS = 60
_ALERTS_SECONDS = 120
_DOMAINS_IN_PROGRESS = 10

_DOMAINS_SHOWN = 25
_NAMES_SHOWN = 5


class CrawlProgress:
    def __init__(
        self, app: AppContext, given: Collection[str], outage_wait: float, *, whole_fleet: bool = True
    ) -> None:
        """Without `whole_fleet`, it waits only for the given domains and those that they lead to."""
        self._outage_wait, self._began_at = outage_wait, time.time()
        self._app, self._whole_fleet = app, whole_fleet
        self.given = given
        self.is_done = False
        self.out_of_budget = ""  # why, once nothing can go on
        self.domains = self._first = self._read_domains()
        self.unfinished = {domain.name for domain in self.domains if domain.working}
        self._requests_before = _requests(self.domains)
        self._channels: list[Row] = []
        self._said: set[tuple[str, str]] = set()
        self._started = self._answered_at = self._busy_at = time.monotonic()

    @property
    def is_full(self) -> bool:
        return self._app.is_full(sum(domain.rows for domain in self.domains))

    def refuse_if_full(self) -> None:
        if self.is_full and not self.is_done:
            control = self._app.registry.control()
            raise PilotfishError(fleet_warnings(self._app, control, self.domains, time.time())[0])

    @property
    def resumes(self) -> bool:
        """A second run of an interrupted command must not start its finished domains over."""
        return not self.unfinished.isdisjoint(self.given)

    @property
    def has_waited_enough(self) -> bool:
        """Whether all unfinished domains have sat out an outage for long. A resumed crawl waits afresh."""
        outages = [domain.summary.outage for domain in self.domains if domain.working]
        latest = time.time() - self._outage_wait
        return bool(outages) and all(
            each and max(each["since"], self._began_at) <= latest for each in outages
        )

    def until_done(self, stop: Stop, others: OtherInstances) -> bool:
        """False if it was stopped first, the storage is full, a budget is spent, or it has waited enough."""
        with progress() as show:
            for _ in self.polls(stop):
                for name in others.lost():
                    self._warn_once(f"instance {name} has ended; the others take over its domains", name)
                show(list(self._lines()))
        return self.is_done

    def polls(self, stop: Stop) -> Iterator[None]:
        """Yields after each look at the registry that finds it worth waiting. Then see `is_done`."""
        control, read_at = self._app.registry.control(), time.time()
        while True:
            cpu_before = time.thread_time()
            self.is_done = self._has_ended()
            for warning in fleet_warnings(self._app, control, self.domains, read_at):
                self._warn_once(warning)
            if self.is_done or self.is_full:
                return
            self._say_why_it_waits()
            self.out_of_budget = self._why_out_of_budget()
            if self.has_waited_enough or self.out_of_budget:
                return
            pause = (time.thread_time() - cpu_before) / _POLL_SHARE
            yield
            if self._pause(stop, pause):
                return

    def involved(self) -> list[Domain]:
        """The whole rows of the domains that this crawl was given, resumed or reached."""
        domains = self._involved(self._app.registry.domains()) if self._whole_fleet else self.domains
        return sorted(domains, key=lambda domain: domain.name)

    def held(self) -> list[HeldAlerts]:
        return self._app.alerts.held(self._channels)

    def undelivered(self) -> list[UndeliveredAlerts]:
        return self._app.alerts.undelivered(self._channels) if self._channels else []

    def _pause(self, stop: Stop, at_least: float) -> bool:
        """True if asked to stop. While this process is at work the crawl is not done, so polls can be few."""
        began = time.monotonic()
        while not stop.wait(0.025):
            usual = _BUSY_POLL_SECONDS if self._app.meter.is_busy else _POLL_SECONDS
            if time.monotonic() - began >= max(at_least, usual):
                return False
        return True

    def _read_domains(self) -> list[Domain]:
        if self._whole_fleet:
            return list(self._app.registry.domains(_COLUMNS))
        return reached(self._app, self.given)

    def _has_ended(self) -> bool:
        try:
            self._check_storage()
            if not self._is_idle():
                self._busy_at = time.monotonic()
                return False
            return not self._alerts_are_coming() or time.monotonic() - self._busy_at > _ALERTS_SECONDS
        except Unavailable as error:
            if isinstance(error, Unusable) or time.monotonic() - self._answered_at > _OUTAGE_SECONDS:
                raise
            self._warn_once(f"{error}; the crawl waits for it")
            return False

    def _why_out_of_budget(self) -> str:
        """Empty while any unfinished domain can go on, or the budget's alerts are on their way."""
        awaited = {domain.spent_budget for domain in self.domains if domain.working}
        if not awaited or "" in awaited:
            return ""
        now = time.time()
        spent = [each for each in read_budgets(self._app, now) if each.is_spent]
        if not awaited <= {each.setting for each in spent} or untold(
            self._app.registry.control(), spent, now
        ):
            return ""
        return "" if self._alerts_are_coming() else spent[0].why_crawls_wait

    def _check_storage(self) -> None:
        try:
            self._app.storage.check()
        except Unavailable:
            raise
        except StorageError as error:  # it stops only the domain that needs what is damaged
            self._warn_once(str(error))

    def _is_idle(self) -> bool:
        """Rows are not read at one moment, and a domain can wake one already passed: so look twice."""
        marks = []
        for _ in range(2):
            self.domains = self._read_domains()
            self._answered_at = time.monotonic()
            if any(domain.working for domain in self.domains):
                return False
            marks.append([domain.inbox_token for domain in self.domains])
        return marks[0] == marks[1]

    def _alerts_are_coming(self) -> bool:
        """A rate limit is worth waiting for. An address that fails gets only its first quick retries."""
        control = self._app.registry.control()
        if control.finishing is not None:
            if any(ended(self._app)):
                return True
            control = self._app.registry.control()  # the pilot may just have posted it
        self._channels = control.channels
        live = (row for row in self._channels if not is_stopped(row))
        return any(
            max(row.get("NotBefore", 0), row.get("RetryAt", 0)) - time.time()
            < (2 if row.get("Failures") else 30)
            for row in live
        )

    def _involved(self, domains: Iterable[Domain]) -> list[Domain]:
        touched = {domain.name: domain.inbox_token for domain in self._first}
        return [
            domain
            for domain in domains
            if domain.name in self.given
            or domain.name in self.unfinished
            or domain.inbox_token != touched.get(domain.name)
        ]

    def _say_why_it_waits(self) -> None:
        waiting: dict[str, list[Domain]] = {}
        for domain in self.domains:
            if domain.working and (note := why_it_waits(domain)) and self._is_news(note, domain.name):
                waiting.setdefault(note, []).append(domain)
        for note, (first, *others) in waiting.items():
            who = f"{first.name} and {len(others):,} more wait" if others else f"{first.name} waits"
            say(f"{who}: {note}")

    def _warn_once(self, warning: str, subject: str = "") -> None:
        if self._is_news(warning, subject):
            warn(warning)

    def _is_news(self, text: str, subject: str) -> bool:
        """Whether the text is still to be said. One that differs only in its numbers counts as said."""
        key = subject, re.sub(r"[\d,.]+", "", text)
        is_new = key not in self._said
        self._said.add(key)
        return is_new

    def _lines(self) -> Iterator[str]:
        """The figures are those of each domain's last checkpoint, so they trail by a few seconds."""
        domains = self._involved(self.domains)
        working = [domain for domain in domains if domain.working]
        seconds, requests = time.monotonic() - self._started, _requests(self.domains) - self._requests_before
        stored, waiting = _pages(domains)
        parts = [f"{len(domains) - len(working):,} of {counted(len(domains), 'domain')} done"]
        if stored or waiting:
            parts += [f"{counted(stored, 'page')} stored", f"{waiting:,} waiting"]
        if requests > 0:
            parts.append(f"{requests / seconds:,.1f} requests/s")
        yield f"{duration(seconds)}: {', '.join(parts)}" + ("" if working else ", sending alerts")
        shown = working[:_DOMAINS_IN_PROGRESS]
        width = max((len(domain.name) for domain in shown), default=0)
        for domain in shown:
            stored, waiting = _pages([domain])
            figures = f"{stored:>7,} stored {waiting:>7,} waiting" if stored or waiting else " starting"
            yield f"  {domain.name:<{width}}  {domain.owner} {figures}  {why_it_waits(domain)}"
        if len(working) > len(shown):
            yield f"  and {len(working) - len(shown):,} more"


def _requests(domains: Iterable[Domain]) -> int:
    return sum(int(domain.summary.totals.get("requests", 0)) for domain in domains)


def _pages(domains: Iterable[Domain]) -> tuple[int, int]:
    """How many are stored, and how many wait."""
    stored = waiting = 0
    for summary in (domain.summary for domain in domains):
        stored += sum(number for status, number in summary.pages.items() if status != "new")
        waiting += summary.waiting
    return stored, waiting


def print_summary(
    app: AppContext, domains: Sequence[Domain], ending: str, seconds: float, flags: str
) -> None:
    records = sorted(current_records(app, domains), key=worst_first)
    pages = total(record["pages"] for record in records)
    skipped = total(record["skipped_links"] for record in records)
    out(
        f"{ending} after {duration(seconds)}, on {counted(len(domains), 'domain')}{_but(records)}.", bold=True
    )
    out(f"Pages: {breakdown(pages) or 'none'}")
    if pages["failed"]:
        reasons = total(record["failed_reasons"] for record in records)
        out(f"Failed: {breakdown(reasons, _NAMES_SHOWN)}")
    if waiting := sum(record["waiting"] for record in records if record["working"]):
        out(f"Still to fetch: {waiting:,}")
    if skipped:
        out(f"Links skipped: {breakdown(skipped)}")
    for limit, cap in CAPS.items():
        if capped := [record["name"] for record in records if record["capped_by"] == limit]:
            names = first_few(capped, _NAMES_SHOWN)
            out(f"{cap} hit on {names}: a higher {SETTINGS[limit].flag} continues.")
    if paused := sum(record["paused"] for record in records):
        out(f"Paused: {counted(paused, 'target')}, until `pilotfish{flags} resume`.")
    out()
    rows = (
        (each["name"], sum(each["pages"].values()), each["table"], each["container"], state_in_words(each))
        for each in records[:_DOMAINS_SHOWN]
    )
    table(("Domain", "Pages", "Table", "Container", "State"), rows)
    if len(records) > _DOMAINS_SHOWN:
        out(f"and {len(records) - _DOMAINS_SHOWN:,} more: see `pilotfish{flags} status`")
    out()
    out(f"Stored in {app.storage}.")
    out(f"Read the pages with `pilotfish{flags} export`, or one with `pilotfish{flags} show URL`.")
    if pages["failed"]:
        out(f"`pilotfish{flags} export --status failed` gives each failure's reason.")
        out(f"`pilotfish{flags} retry` fetches only the failed pages again.")
    idle = [domain for domain in domains if not domain.working]
    if any(domain.due < NEVER and not domain.note for domain in idle):
        out(f"This pass is done. `pilotfish{flags} serve` keeps watching.")
    for domain in [domain for domain in idle if domain.note][:_DOMAINS_SHOWN]:
        warn(f"{domain.name}: {domain.note}")


def why_none_fetched(app: AppContext, given: Sequence[TargetRequest], domains: Sequence[Domain]) -> list[str]:
    """The first problems of the given targets, or else of these domains'. None if any target has none."""
    keys, names = {target.url.key for target in given}, {target.url.domain for target in given}
    problems = []
    for domain in domains:
        if given and domain.name not in names:
            continue
        for target in DomainView(app, domain).targets():
            if not given or target.key in keys:
                problem = target.problem
                if not target.checked_at:
                    problem = problem or ("paused" if target.paused else domain.note)
                if not problem:
                    return []
                problems.append(f"{target.url}: {problem}")
    return problems[:_DOMAINS_SHOWN]


def _but(records: Sequence[DomainStatus]) -> str:
    states = Counter[str](record["state"] for record in records)
    failed = sum(record["pages"].get("failed", 0) for record in records)
    troubles = [f"{counted(failed, 'page')} failed"] if failed else []
    troubles += [
        f"{counted(states[each], 'domain is', 'domains are')} {each}" for each in UNWELL if states[each]
    ]
    return f", but {' and '.join(troubles)}" if troubles else ""
