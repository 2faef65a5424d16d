"""An alert, and until when its target's quiet hours or digest hold it back."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from pilotfish.model.schedules import quiet_minutes, zone_of
from pilotfish.model.settings import TargetSettings
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.schema import Schema

CHANGE_TYPES = (
    "page_changed",
    "feed_entry",
    "page_added",
    "page_gone",
    "item_added",
    "item_changed",
    "item_gone",
    "became_cheapest",
    "no_longer_cheapest",
)
TYPES = (
    *CHANGE_TYPES,
    *("page_unstable", "target_failing", "target_recovered", "recrawl_finished", "crawl_finished"),
    *("instance_joined", "instance_left", "instance_died", "instance_returned", "fleet_resumed"),
    *("domains_moved", "proxies_down", "proxies_returned", "budget_low", "budget_spent"),
)
GROUPED_TYPES = ("target_failing", "target_recovered")
LONGEST_GROUP_WAIT = 600  # seconds after a group's first alert

_A_MONDAY = datetime(2024, 1, 1)  # periods count from its midnight on the local clock


@dataclass(frozen=True)
class Alert:
    id: str  # the same in every delivery of one event
    type: str
    url: str
    title: str
    message: str
    diff: str
    at: float
    fields: Fields = field(default_factory=dict)
    old_fields: Fields = field(default_factory=dict)
    key: str = ""  # an item's
    listing: str = ""  # the URL of that item's listing
    name: str = ""  # its target's
    tags: list[str] = field(default_factory=list)
    target: str = ""  # its target's URL, for the event log

    def payload(self) -> dict[str, Any]:
        """The JSON of a webhook or queue message: under 40 KB, even with all but ASCII escaped."""
        whole = {
            "id": self.id,
            "type": self.type,
            "url": self.url,
            "title": self.title,
            "message": self.message,
            "diff": self.diff,
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
            "fields": _finite(self.fields),
            "old_fields": _finite(self.old_fields),
        }
        if self.listing:
            whole |= {"key": self.key, "listing": self.listing}
        elif self.type == "feed_entry":
            whole["feed"] = self.target
        budgets = _BUDGETS | _ITEM_BUDGETS if self.listing or "feed" in whole else _BUDGETS
        labels = {"name": self.name, "tags": self.tags} if self.name or self.tags else {}
        if labels:  # never cut, since receivers route by them
            budgets = budgets | {"diff": max(500, budgets["diff"] - len(json.dumps(labels)))}
        cut = {name: _fit(value, budgets[name]) for name, value in whole.items()}
        return {**cut, **labels, "truncated": cut != whole}


ALERT = Schema(Alert, "id type url title message diff at fields old_fields key listing name tags target")

# Bytes of JSON for each member. They add up to 38,850.
_BUDGETS = {
    "id": 200,
    "type": 100,
    "url": 8_500,
    "title": 2_000,
    "message": 2_000,
    "diff": 16_000,
    "at": 50,
    "fields": 5_000,
    "old_fields": 5_000,
}
_ITEM_BUDGETS = {"diff": 10_000, "key": 3_000, "listing": 3_000, "feed": 3_000}


def _finite(value: Any) -> Any:
    """NaN and infinity are not JSON, and strict receivers refuse the whole message for one."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _fit(value: Any, budget: int) -> Any:
    if isinstance(value, dict):
        return _smallest_members(value, budget)
    while (size := len(json.dumps(value))) > budget:
        value = value[: len(value) * budget // size - 2] + "…"
    return value


def _smallest_members(values: Fields, budget: int) -> Fields:
    """Leave out the largest fields, so that a long description never displaces a price."""
    sizes = {name: len(json.dumps({name: value})) for name, value in values.items()}
    kept = set()
    for name in sorted(sizes, key=sizes.__getitem__):
        budget -= sizes[name]
        if budget >= 0:
            kept.add(name)
    return {name: value for name, value in values.items() if name in kept}


@dataclass(frozen=True)
class Hold:
    """The settings that delay a target's alerts: its quiet hours and its digest period."""

    quiet: str | None = None
    digest: float | None = None
    timezone: str | None = None

    @classmethod
    def of(cls, settings: TargetSettings) -> "Hold":
        return (
            cls(settings.quiet, settings.digest, settings.timezone)
            if settings.quiet or settings.digest
            else NO_HOLD
        )

    def until(self, at: float) -> float:
        """When an alert made at this time may be sent. That is `at` itself if nothing holds it."""
        return self.after_quiet(self._end_of_period(at, self.digest) if self.digest else at)

    def after_quiet(self, at: float) -> float:
        if not self.quiet:
            return at
        return max(at, 60.0 * _first_loud_minute(self.quiet, self.timezone, int(at // 60)))

    def _end_of_period(self, at: float, seconds: float) -> float:
        zone, period = zone_of(self.timezone), timedelta(seconds=seconds)
        local = datetime.fromtimestamp(at, zone)
        end = _A_MONDAY + ((local.replace(tzinfo=None) - _A_MONDAY) // period + 1) * period
        if seconds <= 3600:  # a short period keeps its length while the clocks change
            return (end - (local.utcoffset() or timedelta())).replace(tzinfo=UTC).timestamp()
        moments = (end.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        return next(moment for moment in moments if moment > at)


NO_HOLD = Hold()
HOLD = Schema(Hold, "quiet digest timezone")


@dataclass(frozen=True)
class HoldChange:
    target: str  # its URL
    old: Hold
    new: Hold


@dataclass(frozen=True)
class Group:
    """Marks alerts that go as one message with the site's others of their type."""

    site: str
    until: float  # more of them are expected up to then; 0 if none is


def due_at(alert: Alert, hold: Hold, group: Group | None = None) -> float:
    """When the alert is to be sent, unless a later one of its group decides otherwise."""
    if group is None or hold.digest:  # which is one message already
        return hold.until(alert.at)
    return max(hold.until(alert.at), min(group.until, alert.at + LONGEST_GROUP_WAIT))


def by_hold(
    at: float, addresses: Collection[str], targets: Sequence[TargetSettings]
) -> list[tuple[Hold, list[str]]]:
    """Group the addresses by their hold. One that several targets name gets the hold that ends first."""
    groups: dict[Hold, list[str]] = {}
    for address in addresses:
        holds = (Hold.of(settings) for settings in targets if address in settings.notify)
        groups.setdefault(min(holds, key=lambda hold: hold.until(at), default=NO_HOLD), []).append(address)
    return list(groups.items()) or [(NO_HOLD, [])]  # it is still an event


@lru_cache(maxsize=64)
def _first_loud_minute(quiet: str, timezone: str | None, minute: int) -> int:
    """The first minute outside quiet hours. Testing each minute stays right when the clocks change."""
    (start, end), zone = quiet_minutes(quiet), zone_of(timezone)
    while True:
        clock = datetime.fromtimestamp(60 * minute, zone)
        if (60 * clock.hour + clock.minute - start) % 1440 >= (end - start) % 1440:
            return minute
        minute += 1
