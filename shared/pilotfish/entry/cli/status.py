"""`pilotfish status`."""

from collections.abc import Mapping, Sequence

import click

from pilotfish.entry.cli.proxies import print_proxies
from pilotfish.entry.cli.storage import account_option, open_app
from pilotfish.entry.cli.terminal import (
    TRAFFIC_HEADER,
    breakdown,
    duration,
    heading,
    json_option,
    out,
    out_json,
    relative,
    table,
    traffic,
    upcoming,
    with_flags,
)
from pilotfish.model.settings import SETTINGS
from pilotfish.model.status import DomainStatus, InstanceStatus, Pilot, Status
from pilotfish.operations.health import worst_first
from pilotfish.operations.status import fleet_status

_DOMAINS_SHOWN = 50
_NAMES_SHOWN = 6
_EVENTS_SHOWN = 8
CAPS = {"max_pages": "Page cap", "max_bytes": "Size cap", "max_time": "Time cap"}


@click.command()
@json_option
@click.option("--all", "every_domain", is_flag=True, help=f"List every domain, not only {_DOMAINS_SHOWN}.")
@account_option
def status(as_json: bool, every_domain: bool, account: str | None) -> None:
    """Show the instances, domains and proxies, where the time went, and the cost so far."""
    with open_app(account, gives_up=True) as app:
        state = fleet_status(app)
    if as_json:
        out_json(state)
        return
    _instances(state["pilot"], state["instances"], every_domain)
    _domains(state["domains"], every_domain)
    if state["proxies_required"]:
        heading("Proxies")
        print_proxies(state["proxies"])
    _spending(state)
    _trouble(state)


def _instances(pilot: Pilot, instances: Sequence[InstanceStatus], every_domain: bool) -> None:
    last = f", last tick {relative(pilot['ticked_at'])}" if pilot["ticked_at"] else ""
    out(f"Pilot: {pilot['holder'] if pilot['ticking'] else 'not ticking'}{last}")
    if not instances:
        return
    heading("Instances")
    rows = []
    for instance in instances:
        held = instance["domains"]
        shown = held if every_domain else held[:_NAMES_SHOWN]
        names = ", ".join(shown) + (", ..." if len(shown) < len(held) else "")
        rows.append((instance["name"], instance["state"], relative(instance["beat_at"]), len(held), names))
    table(("Name", "State", "Heartbeat", "Holds", "Domains"), rows)


def _domains(domains: Sequence[DomainStatus], every_domain: bool) -> None:
    if not domains:
        out("There are no targets yet. Add one with `pilotfish add URL`.")
        return
    urgent_first = sorted(domains, key=worst_first)
    shown = urgent_first if every_domain else urgent_first[:_DOMAINS_SHOWN]
    heading("Domains")
    table(
        ("Domain", "Instance", "Targets", "Pages", "Waiting", "State"),
        (
            (
                each["name"],
                each["instance"],
                each["targets"],
                breakdown(each["pages"]),
                each["waiting"],
                state_in_words(each),
            )
            for each in shown
        ),
    )
    if len(shown) < len(domains):
        out(f"and {len(domains) - len(shown):,} more: --all lists them")
    if failures := [(each["name"], *item) for each in shown for item in _most_first(each["failed_reasons"])]:
        heading("Failed pages")
        table(("Domain", "Reason", "Pages"), failures)
        out("`pilotfish retry` fetches them again.")
    if fetched := [each for each in shown if each["requests"]]:
        heading("Traffic")
        table(
            ("Domain", *TRAFFIC_HEADER, "Links skipped", "Last error"),
            (
                (each["name"], *traffic(each), breakdown(each["skipped_links"]), each["last_error"])
                for each in fetched
            ),
        )
    heading("Storage")
    table(
        ("Domain", "Table", "Container", "Account"),
        ((each["name"], each["table"], each["container"], each["account"]) for each in shown),
    )


def state_in_words(domain: DomainStatus) -> str:
    on_time = domain["state"] == "watching" and domain["next_check"]
    redirects = "redirects" if domain["targets"] == 1 else "has redirects"
    remarks = (
        f"{redirects} to {', '.join(onward[:_NAMES_SHOWN])}" if (onward := domain["redirects_to"]) else "",
        with_flags(domain["reason"] or ""),
        f"next check {upcoming(domain['next_check'])}" if on_time else "",
        f"{domain['paused']:,} paused" if domain["paused"] and domain["state"] != "paused" else "",
        f"{CAPS[limit].lower()} hit ({SETTINGS[limit].flag})" if (limit := domain["capped_by"]) else "",
    )
    return ": ".join(filter(None, (domain["state"], "; ".join(filter(None, remarks)))))


def _spending(state: Status) -> None:
    out()
    if spent := _most_first(state["time"]):
        out(
            "Time, summed over requests: "
            + ", ".join(f"{name} {duration(seconds)}" for name, seconds in spent)
        )
    cost = state["cost"]
    visible = {name: amount for name, amount in cost["parts"].items() if round(amount, 4)}
    parts = ", ".join(f"{name} {_dollars(amount)}" for name, amount in visible.items())
    total = _dollars(cost["total"]) + (f" ({parts})" if parts else "")
    out(f"Cost so far, at Azure's prices of {cost['prices_dated']}: {total}")


def _most_first(amounts: Mapping[str, float]) -> list[tuple[str, float]]:
    return sorted(amounts.items(), key=lambda item: -item[1])


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def _trouble(state: Status) -> None:
    if events := state["events"][:_EVENTS_SHOWN]:
        heading("Recent events")
        table(
            ("When", "Type", "URL", "Message"), ((e["at"], e["type"], e["url"], e["message"]) for e in events)
        )
    if rejected := state["rejected"]:
        heading("Rejected messages")
        table(
            ("When", "Queue", "Id", "Reason"),
            ((relative(r["at"]), r["queue"], r["id"], r["reason"]) for r in rejected),
        )
    if held := state["held"]:
        heading("Held alerts")
        table(
            ("To", "Alerts", "First go"),
            ((each["to"], each["count"], upcoming(each["until"])) for each in held),
        )
    if undelivered := state["undelivered"]:
        heading("Undelivered alerts")
        rows = (
            (each["to"], each["count"], upcoming(each["retry_at"]), each["error"]) for each in undelivered
        )
        table(("To", "Alerts", "Next try", "Error"), rows)
    if state["warnings"]:
        out()
    for warning in state["warnings"]:
        out(f"Warning: {with_flags(warning)}", colour="yellow")
