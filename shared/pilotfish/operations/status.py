"""Building the fleet's status from the registry, without opening any domain."""

import json
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.cost import bill, host_calls
from pilotfish.model.status import (
    PROXY_STATES,
    STATES,
    Census,
    Cost,
    DomainBrief,
    DomainStatus,
    Epoch,
    Health,
    Holding,
    InstanceHealth,
    Overview,
    Pilot,
    ProxyStatus,
    State,
    Status,
    StatusBase,
)
from pilotfish.operations.declaration import operation
from pilotfish.operations.health import backlog_of, health_with_redirects, worst_first
from pilotfish.operations.recent import Recent
from pilotfish.operations.search_box import matcher, searchable
from pilotfish.operations.traffic import proxy_records, totals_under, traffic_in
from pilotfish.operations.types import DomainName, Limit, Next, cursor
from pilotfish.runtime.errors import InputError, NotFoundError, Problem
from pilotfish.runtime.version import VERSION
from pilotfish.storage.records.logs import UsageTotals
from pilotfish.storage.records.registry import NEVER, Control, Domain
from pilotfish.urls.url import domain_of

DOMAINS_SHOWN = 18  # of each instance, in the census
_WARNINGS_SHOWN = 10
_RECENT = 20
_PROXIES_IN_OVERVIEW = 50
_FULL_WARNING_AT = 0.5


@dataclass(frozen=True)
class Totals:
    records: list[DomainStatus]  # sorted by name
    summary: Census


class Domains(TypedDict):
    domains: list[DomainStatus]
    next: Next
    matching: int
    at: Epoch


class Proxies(TypedDict):
    proxies: list[ProxyStatus]
    required: Annotated[bool, Meta(description="Nothing goes out directly, so with none listed work waits.")]


@operation("GET health")
def health(app: AppContext) -> Health:
    """Whether the pilot ticks, and storage answers."""
    app.storage.check()
    control, now = app.registry.control(), time.time()
    return {**pilot_health(control, now), "alive": control.alive(now), "version": VERSION}


@operation("GET status", name="status")
def fleet_status(app: AppContext) -> Status:
    """The whole state of the fleet, with every domain."""
    control, now = app.registry.control(), time.time()
    records, warnings = survey(app, control, now)
    held = _by_instance(records)
    status = _without_domains(app, control, now, events=_RECENT, rejects=_RECENT)
    return {
        **status,
        "instances": [
            {
                **each,
                "alive": each["state"] == "alive",
                "domains": [its["name"] for its in held[each["name"]]],
            }
            for each in _instances(control, now)
        ],
        "domains": records,
        "warnings": [*filter(None, map(backlog_of, status["undelivered"])), *warnings],
    }


@operation("GET overview")
def overview(app: AppContext) -> Overview:
    """The part of the status whose cost does not grow with the number of domains."""
    control, now = app.registry.control(), time.time()
    assigned = json.loads(control.assignment["Counts"]) if control.assignment else {}
    status = _without_domains(app, control, now, events=6, rejects=3)
    proxies = sorted(status["proxies"], key=lambda proxy: PROXY_STATES.index(proxy["state"]))
    return {
        **status,
        "instances": [{**each, "count": assigned.get(each["name"], 0)} for each in _instances(control, now)],
        "proxies": proxies[:_PROXIES_IN_OVERVIEW],
        "proxy_count": len(proxies),
        "proxies_healthy": sum(proxy["healthy"] for proxy in proxies),
    }


def count_domains(app: AppContext) -> Totals:
    now = time.time()
    records, warnings = survey(app, app.registry.control(), now)
    states = Counter(record["state"] for record in records)
    holdings = [
        Holding(instance=instance, count=len(held), first=_worst_few(held))
        for instance, held in _by_instance(records).items()
    ]
    summary = Census(
        at=now,
        domains=len(records),
        states={state: states[state] for state in STATES},
        targets=sum(record["targets"] for record in records),
        waiting=sum(record["waiting"] for record in records),
        unreadable=sum(record["unreadable"] for record in records),
        pages=dict(total(record["pages"] for record in records)),
        failed_reasons=dict(total(record["failed_reasons"] for record in records)),
        holdings=holdings,
        warnings=warnings[:_WARNINGS_SHOWN],
        more_warnings=len(warnings[_WARNINGS_SHOWN:]),
    )
    return Totals(records, summary)


def _worst_few(records: Iterable[DomainStatus]) -> list[DomainBrief]:
    """By name, so that they keep their places as their states change."""
    worst = sorted(sorted(records, key=worst_first)[:DOMAINS_SHOWN], key=lambda each: each["name"])
    return [DomainBrief(name=each["name"], state=each["state"], reason=each["reason"]) for each in worst]


_totals = Recent(count_domains)


@operation("GET census")
def census(app: AppContext) -> Census:
    """Totals over all domains, and a few of each instance's."""
    return _totals.get(app).summary


@operation("GET domains")
def list_domains(
    app: AppContext,
    search: Annotated[
        str, Meta(description="Only those whose name contains this, or that this URL is on.")
    ] = "",
    instance: Annotated[str, Meta(description="Only those assigned to this instance.")] = "",
    state: State | None = None,
    troubled: Annotated[bool, Meta(description="Only those with a `reason`, whatever their state.")] = False,
    sort: Annotated[
        Literal["name", "state", "-failed"],
        Meta(description="By name, the worst state first, or the most failed and unreadable pages first."),
    ] = "name",
    after: Annotated[str, cursor("[!-.0-~]+")] = "",
    limit: Limit = 100,
) -> Domains:
    """List domains, with their progress."""
    totals = _totals.get(app, patience=2)  # someone who is typing a search should not wait for a new count
    matches = matcher(search, with_paths=False)
    matching = [
        record
        for record in totals.records
        if (not search or matches(searchable(record["name"])))
        and instance in ("", record["instance"])
        and state in (None, record["state"])
        and (record["reason"] or not troubled)
    ]
    if sort == "name":
        start = bisect_right(matching, after, key=lambda record: record["name"])
    elif re.fullmatch("[0-9]{0,9}", after):  # these orders shift, so the cursor is a position
        matching.sort(key=worst_first if sort == "state" else _most_failed_first)
        start = int(after or 0)
    else:
        raise InputError(Problem("expected the `next` of an answer in the same order", "after"))
    part, end = matching[start : start + limit], start + limit
    return {
        "domains": part,
        "next": None if end >= len(matching) else part[-1]["name"] if sort == "name" else str(end),
        "matching": len(matching),
        "at": totals.summary["at"],
    }


def _most_failed_first(record: DomainStatus) -> int:
    return -record["pages"].get("failed", 0) - record["unreadable"]


@operation("GET proxies", role="admin")
def list_proxies(app: AppContext) -> Proxies:
    """List the proxies with their health and traffic, and without their passwords."""
    listing = app.proxies.read()
    return {"proxies": proxy_records(listing, app.usage.read()), "required": listing.required}


@operation("GET domain", name="domain")
def domain_status(app: AppContext, name: DomainName) -> DomainStatus:
    """One domain's progress."""
    if (found := app.registry.domain(domain_of(name))) is None:
        raise NotFoundError(f"nothing is stored for {domain_of(name)}")
    return current_records(app, [found])[0]


def survey(app: AppContext, control: Control, now: float) -> tuple[list[DomainStatus], list[str]]:
    """Every domain's record, sorted by name, and all warnings."""
    domains, alive = sorted(app.registry.domains(), key=lambda domain: domain.name), control.alive(now)
    by_name = {domain.name: domain for domain in domains}
    records = [_domain_record(domain, by_name.get, alive, now) for domain in domains]
    own = (warning for record in records for warning in record["warnings"])
    return records, [*fleet_warnings(app, control, domains, now), *own]


def current_records(app: AppContext, domains: Iterable[Domain]) -> list[DomainStatus]:
    now = time.time()
    alive = app.registry.control().alive(now)
    return [_domain_record(domain, app.registry.domain, alive, now) for domain in domains]


def total(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    summed: Counter[str] = Counter()
    for each in counts:
        summed.update(each)
    return +summed


def pilot_health(control: Control, now: float) -> Pilot:
    pilot = control.pilot
    return {
        "ticking": pilot is not None and pilot["Until"] > now,
        "holder": pilot["Holder"] if pilot else None,
        "ticked_at": pilot["TickedAt"] if pilot else None,
    }


def fleet_warnings(app: AppContext, control: Control, domains: Sequence[Domain], now: float) -> list[str]:
    warnings = []
    rows, limit = sum(domain.rows for domain in domains), app.settings.azurite_rows
    if app.is_full(int(rows / _FULL_WARNING_AT)):
        state = "has stopped" if app.is_full(rows) else f"stops at {limit:,}"
        warnings.append(
            f"Azurite holds {rows:,} page rows, and crashes when it grows much larger, so crawling {state}. "
            "Move to the built-in store of a new PILOTFISH_DATA folder, or to Azure, "
            "with `backup` and `restore`. Or purge some domains."
        )
    if not control.alive(now) and any(domain.due < NEVER for domain in domains):
        warnings.append("No instance is alive, so work waits. Start one with `pilotfish serve`.")
    return warnings


def _without_domains(app: AppContext, control: Control, now: float, events: int, rejects: int) -> StatusBase:
    usage, listing = app.usage.read(), app.proxies.read()
    totals = usage["totals"]
    return {
        "at": now,
        "pilot": pilot_health(control, now),
        "proxies": proxy_records(listing, usage),
        "proxies_required": listing.required,
        "time": totals_under("time.", totals),
        "usage": {name: totals[name] for name in totals if not name.startswith(("proxy.", "time."))},
        "usage_since": usage["since"],
        "cost": _cost(app, control, usage),
        "series": usage["series"],
        "series_step": usage["step"],
        "rejected": app.rejects.recent(rejects),
        "undelivered": app.alerts.undelivered(control.channels),
        "held": app.alerts.held(control.channels),
        "events": app.events.recent(events),
    }


def _instances(control: Control, now: float) -> list[InstanceHealth]:
    return [
        {"name": name, "state": instance.state(now), "beat_at": instance.beat_at}
        for name, instance in sorted(control.instances.items())
    ]


def _by_instance(records: Iterable[DomainStatus]) -> defaultdict[str | None, list[DomainStatus]]:
    held = defaultdict(list)
    for record in records:
        held[record["instance"]].append(record)
    return held


def _domain_record(
    domain: Domain, find: Callable[[str], Domain | None], alive: Collection[str], now: float
) -> DomainStatus:
    summary, place = domain.summary, domain.place
    return {
        "name": domain.name,
        **health_with_redirects(domain, find, alive, now),
        "instance": domain.owner or None,
        "table": place.table,
        "container": place.container,
        "account": place.account or None,
        "working": domain.working,
        "due": domain.due if domain.due < NEVER else None,
        "note": domain.note or None,
        "targets": domain.targets,
        "redirects_to": summary.moved_to,
        "reached_from": summary.reached_from,
        "paused": summary.paused,
        "paused_whole": summary.paused_whole,
        "failing": summary.failing,
        "pages": summary.pages,
        "unreadable": int(summary.totals.get("unreadable", 0)),
        "disallowed": int(summary.totals.get("disallowed", 0)),
        "rendered": int(summary.totals.get("rendered", 0)),
        "waiting": summary.waiting,
        "capped": summary.capped,
        "capped_by": summary.capped_by,
        "skipped_links": summary.skipped_links,
        "delay": summary.delay,
        "last_error": summary.last_error or None,
        "warnings": summary.warnings,
        "time": totals_under("time.", summary.totals),
        **traffic_in(summary.totals),
    }


def _cost(app: AppContext, control: Control, usage: UsageTotals) -> Cost:
    """The work so far, before the free grant, and without the rent of stored data."""
    totals, since, instances = usage["totals"], usage["since"], control.instances.values()
    if app.storage.is_local or not instances or since is None:
        return bill(totals)  # a local host's polls are among the queue calls
    since_first_use = sum(max(0, instance.beat_at - since) for instance in instances)
    # Every tick is a run, which bounds the time for which instances that come and go were up.
    up_at_most = totals.get("runs", 0) * max(instance.tick for instance in instances)
    return bill({**totals, **host_calls(min(since_first_use, up_at_most))})
