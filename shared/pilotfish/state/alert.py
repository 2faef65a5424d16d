"""What a user is told when something happens."""

import json
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pilotfish.state.schema import Schema

CHANGE_TYPES = (
    "page_changed",
    "feed_entry",
    "page_added",
    "page_gone",
    "item_added",
    "item_changed",
    "item_gone",
)
TYPES = (
    *CHANGE_TYPES,
    *("page_unstable", "target_failing", "target_recovered", "recrawl_finished", "crawl_finished"),
    *("instance_joined", "instance_left", "instance_died", "instance_returned"),
    *("domains_moved", "proxies_down", "proxies_returned"),
)


@dataclass(frozen=True)
class Alert:
    id: str  # the same in every delivery of one event
    type: str
    url: str
    title: str
    message: str
    diff: str
    at: float
    fields: dict[str, Any] = field(default_factory=dict)
    old_fields: dict[str, Any] = field(default_factory=dict)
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


def _smallest_members(values: dict[str, Any], budget: int) -> dict[str, Any]:
    """Leave out the largest fields, so that a long description never displaces a price."""
    sizes = {name: len(json.dumps({name: value})) for name, value in values.items()}
    kept = set()
    for name in sorted(sizes, key=sizes.__getitem__):
        budget -= sizes[name]
        if budget >= 0:
            kept.add(name)
    return {name: value for name, value in values.items() if name in kept}
