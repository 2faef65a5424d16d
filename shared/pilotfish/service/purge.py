"""Deleting all that is stored of a domain."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pilotfish.engine.fleet import Fleet
from pilotfish.engine.outbox_delivery import carry_out
from pilotfish.service.domain_view import DomainView
from pilotfish.state.event_log import END, START, payload_in
from pilotfish.state.registry import domain_key
from pilotfish.storage.errors import Unavailable
from pilotfish.storage.values import unpack
from pilotfish.urls.url import InvalidUrl, domain_of, parse_address


def purge(fleet: Fleet, *domains: str) -> None:
    """Deletes their targets, pages, blobs and alerts, and leaves none of the text on disk."""
    names = set(map(domain_of, domains))
    views = [DomainView.of(fleet, name) for name in sorted(names)]
    for view in views:
        carry_out(view.farewells(), fleet, view.store)
        view.store.destroy()
        fleet.watches.update(view.name, fleet.watches.of(view.name), {})
    _delete_alerts(fleet, names)
    fleet.registry.rows.delete_all(map(domain_key, names))  # last, so that a purge can be run again
    try:
        fleet.storage.compact()
    except Unavailable as error:
        raise Unavailable(
            f"purged, but traces may stay on disk until the next purge, since {error}"
        ) from None


def _delete_alerts(fleet: Fleet, domains: set[str]) -> None:
    """Delivered or not, they quote the pages."""
    waiting, events = fleet.alerts.waiting, fleet.events.rows
    waiting.delete_all(
        row.key for row in waiting.range("!", "~") if _source(unpack("Alert", row, {})) in domains
    )
    events.delete_all(
        row.key
        for row in events.range(START, END)
        if _source(payload_in(row) | {"target": row.get("Target")}) in domains
    )


def _source(alert: Mapping[str, Any]) -> str | None:
    """The domain whose page it quotes. The URL of an item or of a feed's entry may lead anywhere."""
    feed = alert.get("target") if alert.get("type") == "feed_entry" else None
    with suppress(InvalidUrl):
        return parse_address(alert.get("listing") or feed or alert.get("url", "")).domain
    return None
