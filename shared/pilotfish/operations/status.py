"""The state of the fleet, as `status`, the HTTP API and the dashboard show it."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pilotfish.context import AppContext
from pilotfish.fetch.proxies.catalog import ProxySnapshot
from pilotfish.operations.cost import bill, host_calls
from pilotfish.operations.health import health_of
from pilotfish.storage.records.registry import NEVER, Control, Domain

_RECENT = 20
_PROXIES_IN_OVERVIEW = 50
_FULL_WARNING_AT = 0.5


def fleet_status(app: AppContext) -> dict[str, Any]:
    """Times are seconds since 1970."""
    control, now = app.registry.control(), time.time()
    records, warnings = survey(app, control, now)
    held: defaultdict[str, list[str]] = defaultdict(list)
    for record in records:
        held[record["instance"]].append(record["name"])
    status = _without_domains(app, control, now, events=_RECENT, rejects=_RECENT)
    for instance in status["instances"]:
        instance |= {"alive": instance["state"] == "alive", "domains": held[instance["name"]]}
    return {**status, "domains": records, "warnings": warnings}


def overview(app: AppContext) -> dict[str, Any]:
    """The part of the status whose cost does not grow with the number of domains."""
    control = app.registry.control()
    assigned = json.loads(control.assignment["Counts"]) if control.assignment else {}
    status = _without_domains(app, control, time.time(), events=6, rejects=3)
    for instance in status["instances"]:
        instance["count"] = assigned.get(instance["name"], 0)
    proxies = sorted(status["proxies"], key=lambda proxy: proxy["healthy"])
    return {
        **status,
        "proxies": proxies[:_PROXIES_IN_OVERVIEW],
        "proxy_count": len(proxies),
        "proxies_healthy": sum(proxy["healthy"] for proxy in proxies),
    }


def survey(app: AppContext, control: Control, now: float) -> tuple[list[dict[str, Any]], list[str]]:
    """Every domain's record, by name, and all warnings."""
    domains, alive = sorted(app.registry.domains(), key=lambda domain: domain.name), control.alive(now)
    records = [domain_record(domain, alive, now) for domain in domains]
    own = (warning for record in records for warning in record["warnings"])
    return records, [*fleet_warnings(app, control, domains, now), *own]


def current_records(app: AppContext, domains: Iterable[Domain]) -> list[dict[str, Any]]:
    now = time.time()
    alive = app.registry.control().alive(now)
    return [domain_record(domain, alive, now) for domain in domains]


def total(records: Iterable[Mapping[str, Any]], member: str) -> Counter[str]:
    """The sum of a member that holds counts by name."""
    counts: Counter[str] = Counter()
    for record in records:
        counts.update(record[member])
    return +counts


def _without_domains(
    app: AppContext, control: Control, now: float, events: int, rejects: int
) -> dict[str, Any]:
    usage, listing = app.usage.read(), app.proxies.read()
    totals = usage["totals"]
    return {
        "at": now,
        "pilot": pilot_health(control, now),
        "instances": [
            {"name": name, "state": instance.state(now), "beat_at": instance.beat_at}
            for name, instance in sorted(control.instances.items())
        ],
        "proxies": proxy_records(listing, totals),
        "proxies_required": listing.required,
        "time": _under("time.", totals),
        "usage": {name: totals[name] for name in totals if not name.startswith(("proxy.", "time."))},
        "usage_since": usage["since"],
        "cost": cost_status(app, control, usage),
        "series": usage["series"],
        "series_step": usage["step"],
        "rejected": app.rejects.recent(rejects),
        "undelivered": app.alerts.undelivered(control.channels),
        "held": app.alerts.held(control.channels),
        "events": app.events.recent(events),
    }


def pilot_health(control: Control, now: float) -> dict[str, Any]:
    pilot = control.pilot
    return {
        "ticking": pilot is not None and pilot["Until"] > now,
        "holder": pilot["Holder"] if pilot else None,
        "ticked_at": pilot["TickedAt"] if pilot else None,
    }


def domain_record(domain: Domain, alive: Collection[str], now: float) -> dict[str, Any]:
    summary, place = domain.summary, domain.place
    totals = summary.get("totals", {})
    return {
        "name": domain.name,
        **vars(health_of(domain, alive, now)),
        "instance": domain.owner or None,
        "table": place.table,
        "container": place.container,
        "account": place.account or None,
        "working": domain.working,  # has work left, other than checks on a schedule
        "due": domain.due if domain.due < NEVER else None,
        "note": domain.note or None,  # why it waits, or why it is set aside
        "targets": domain.targets,
        "paused": summary.get("paused", 0),
        "failing": summary.get("failing", 0),
        "pages": summary.get("pages", {}),  # by status
        "unreadable": int(totals.get("unreadable", 0)),  # of those visited
        "rendered": int(totals.get("rendered", 0)),  # visits that used the browser
        "waiting": summary.get("waiting", 0),
        "capped": summary.get("capped", False),
        "skipped_links": summary.get("skipped_links", {}),
        "delay": summary.get("delay"),
        "last_error": summary.get("last_error") or None,
        "warnings": summary.get("warnings", []),
        "time": _under("time.", totals),
        **_traffic(totals),
    }


def proxy_records(listing: ProxySnapshot, totals: Mapping[str, float]) -> list[dict[str, Any]]:
    by_proxy: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name, amount in _under("proxy.", totals).items():
        proxy_id, _, what = name.partition(".")
        by_proxy[proxy_id][what] = amount
    return [
        {
            "id": proxy.id,
            "proxy": proxy.label,
            "limit": proxy.limit,
            "tier": proxy.tier,
            "healthy": (rest := listing.resting.get(proxy.id)) is None,
            "reason": rest.reason if rest else None,
            "probe_at": rest.until if rest else None,
            **_traffic(by_proxy[proxy.id]),
        }
        for proxy in listing.proxies
    ]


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


def cost_status(app: AppContext, control: Control, usage: Mapping[str, Any]) -> dict[str, Any]:
    """The work so far at Azure's list prices, before the free grant, and without the rent of stored data."""
    totals, instances = usage["totals"], control.instances.values()
    if app.storage.is_local or not instances or usage["since"] is None:
        return bill(totals)  # a local host's polls are among the queue calls
    since_first_use = sum(max(0, instance.beat_at - usage["since"]) for instance in instances)
    # Every tick is a run, which bounds the time for which instances that come and go were up.
    up_at_most = totals["runs"] * max(instance.tick for instance in instances)
    return bill({**totals, **host_calls(min(since_first_use, up_at_most))})


def _traffic(totals: Mapping[str, float]) -> dict[str, Any]:
    counts = {name: int(totals.get(name, 0)) for name in ("requests", "failures", "rate_limits", "bytes")}
    mean = round(totals.get("seconds", 0) / counts["requests"], 4) if counts["requests"] else None
    return {**counts, "mean_seconds": mean}


def _under(prefix: str, totals: Mapping[str, float]) -> dict[str, float]:
    return {name.removeprefix(prefix): amount for name, amount in totals.items() if name.startswith(prefix)}
