"""All domains, counted."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from pilotfish.context import AppContext
from pilotfish.operations.status import survey, total
from pilotfish.storage.records.registry import STATES

DOMAINS_SHOWN = 18  # of each instance
_WARNINGS_SHOWN = 10


@dataclass(frozen=True)
class Totals:
    records: list[dict[str, Any]]  # by name
    summary: dict[str, Any]


def count_domains(app: AppContext) -> Totals:
    now = time.time()
    records, warnings = survey(app, app.registry.control(), now)
    summary = {
        "at": now,
        "domains": len(records),
        "states": dict.fromkeys(STATES, 0) | Counter(record["state"] for record in records),
        **{name: sum(record[name] for record in records) for name in ("targets", "waiting", "unreadable")},
        **{name: total(records, name) for name in ("pages", "failed_reasons")},
        "holdings": _holdings(records),
        "warnings": warnings[:_WARNINGS_SHOWN],
        "more_warnings": len(warnings[_WARNINGS_SHOWN:]),
    }
    return Totals(records, summary)


def _holdings(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    held: defaultdict[str | None, list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        held[record["instance"]].append(record)
    return [
        {
            "instance": instance,
            "count": len(own),
            "first": [{"name": record["name"], "state": record["state"]} for record in own[:DOMAINS_SHOWN]],
        }
        for instance, own in held.items()
    ]
