"""Recording joins, deaths and moves, and clearing away instances that are long gone."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from pilotfish.context import AppContext
from pilotfish.fleet.poison import sweep
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.crawl_messages import crawl_queue
from pilotfish.storage.records.registry import Control, Instance, instance_key

FORGET_AFTER_LEASES = 100

_NEWS = {
    "alive": ("instance_joined", "joined"),
    "left": ("instance_left", "stopped"),
    "dead": ("instance_died", "stopped sending heartbeats"),
    "deaf": ("instance_died", "sends heartbeats but does not serve its queue"),
}
_LOST = ("dead", "deaf")


def report_changes(app: AppContext, control: Control, now: float) -> dict[str, dict[str, Any]]:
    """Report each change of state, and return the column changes that stop it being reported again."""
    changes = {}
    for instance in control.instances.values():
        state = instance.state(now)
        if state != instance.recorded:
            _report(app, instance, state, now)
            changes[instance_key(instance.name)] = {"Recorded": state}
    return changes


def _report(app: AppContext, instance: Instance, state: str, now: float) -> None:
    kind, news = _NEWS[state]
    was_lost = instance.recorded in _LOST
    if state == "alive" and was_lost:
        kind, news = "instance_returned", "is back"
    since = instance.asked_at if state == "deaf" else instance.beat_at
    message = f"Instance {instance.name} {news}."
    alert = Alert(alert_id(kind, instance.name, since), kind, "", instance.name, message, "", now)
    worth_telling = (state in _LOST) != was_lost and state != "left"
    app.alerts.post([alert], app.settings.notify if worth_telling else ())


def report_moves(app: AppContext, moves: Counter[tuple[str, str]], now: float) -> None:
    flows = [
        f"{count} from {old or 'nobody'} to {new or 'nobody'}" for (old, new), count in sorted(moves.items())
    ]
    if flows:
        message = f"Domains moved: {', '.join(flows[:20])}{', and more' if flows[20:] else ''}."
        app.events.record([Alert(alert_id("moved", now), "domains_moved", "", "", message, "", now)])


def forget_stale(app: AppContext, control: Control, counts: Mapping[str, int], now: float) -> None:
    for name, instance in control.instances.items():
        if name not in counts and now > instance.alive_until + FORGET_AFTER_LEASES * instance.lease:
            sweep(app, crawl_queue(name))
            app.queues.delete(crawl_queue(name))
            app.queues.delete(f"{crawl_queue(name)}-poison")
            app.registry.rows.delete_all([instance_key(name)])
