"""Counting stored pages by status and by reason, for a domain and for each of its crawls."""

from collections.abc import Mapping

from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.storage.records.pages import NOINDEX, PageRow
from pilotfish.storage.records.targets import count

_MAX_REASONS = 20
_FAILED = "failed."


def count_change(
    pages: dict[str, int], totals: dict[str, float], row: PageRow, old_status: str, old_reason: str
) -> None:
    """Bring the counts up to date with a changed row. One that they do not hold yet has no old status."""
    count(pages, row.status)
    if old_status:
        count(pages, old_status, -1)
    changes = {
        "unreadable": row.is_unreadable - (old_status == "visited" and bool(old_reason)),
        "noindex": (row.reason == NOINDEX) - (old_reason == NOINDEX),
        "disallowed": (row.reason == DISALLOWED) - (old_reason == DISALLOWED),
    }
    for name, change in changes.items():
        if change:
            totals[name] = max(0, totals.get(name, 0) + change)
    if old_status == "failed":
        _count_failure(totals, old_reason, -1)
    if row.status == "failed":
        _count_failure(totals, row.reason, 1)


def failed_reasons(totals: Mapping[str, float]) -> dict[str, int]:
    return {name.removeprefix(_FAILED): int(n) for name, n in totals.items() if name.startswith(_FAILED)}


def as_counted(reason: str) -> str:
    return reason[:100]


def _count_failure(totals: dict[str, float], reason: str, change: int) -> None:
    name = _FAILED + as_counted(reason)
    if name not in totals and (change < 0 or len(failed_reasons(totals)) >= _MAX_REASONS):
        name = f"{_FAILED}other reasons"
    count(totals, name, change)
    if totals[name] <= 0:
        del totals[name]
