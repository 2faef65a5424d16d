"""How a domain or a target is doing, and why. The commands, the API and the dashboard all show this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pilotfish.runtime.words import breakdown, counted, duration
from pilotfish.storage.records.registry import CHANNEL_PREFIX, NEVER, Control, Domain, State
from pilotfish.storage.records.watch_index import WatchSummary

UNWELL = ("failing", "late", "waiting")  # the worst first
ON_TIME_SECONDS = 30  # a running domain's row trails it by up to half of this
UNATTENDED = "no instance is running it"
_REASONS_NAMED = 3

# waiting: for its first visit. ok: it is watched, and well. done: it is not watched, and has finished.
TargetState = Literal["problem", "waiting", "crawling", "ok", "done", "paused"]
TARGET_STATES: tuple[TargetState, ...] = get_args(TargetState)


@dataclass(frozen=True)
class Health:
    state: State
    reason: str | None
    failed_reasons: dict[str, int]
    outage: Mapping[str, Any] | None
    next_check: float | None
    late: float  # seconds: the worst of the latest round of checks, or of those that are overdue


def health_of(domain: Domain, alive: Collection[str], now: float) -> Health:
    summary = domain.summary
    failed, visited = (summary.get("pages", {}).get(status, 0) for status in ("failed", "visited"))
    reasons = dict(summary.get("failed_reasons", {}))
    if (unknown := failed - sum(reasons.values())) > 0:
        reasons["for reasons not counted"] = unknown
    if summary.get("paused", 0) >= max(1, domain.targets):
        return Health("paused", None, reasons, None, None, 0)

    next_check = summary.get("next_check", _next_check_by_row(domain, now))
    overdue = now - next_check if next_check and now - next_check > ON_TIME_SECONDS else 0
    late = max(overdue, summary.get("late") or 0) if next_check or domain.due < NEVER else 0
    failing, attended = summary.get("failing", 0), domain.owner in alive
    waits = why_it_waits(domain) or (UNATTENDED if domain.working and not attended else "")

    texts = [waits]
    if overdue:
        texts.append(f"a check is {duration(overdue)} overdue")
        texts.append("" if attended or waits else UNATTENDED)
    elif late > ON_TIME_SECONDS:
        texts.append(f"its latest checks began up to {duration(late)} late")
    if failing:
        cause = "" if failed else summary.get("last_error")
        texts.append(f"{counted(failing, 'target')} failing" + (f" ({cause})" if cause else ""))
    if failed:
        causes = breakdown(reasons, _REASONS_NAMED)
        texts.append(f"{failed:,} of {counted(failed + visited, 'page')} failed ({causes})")

    state: State
    if failing or failed > visited:
        state = "failing"
    elif waits:
        state = "waiting"
    elif late > ON_TIME_SECONDS:
        state = "late"
    else:
        state = "crawling" if domain.working else "watching" if domain.due < NEVER else "done"
    reason = "; ".join(filter(None, texts)) or None
    return Health(state, reason, reasons, summary.get("outage"), next_check, round(late, 1))


def why_it_waits(domain: Domain) -> str:
    return domain.note or (domain.summary.get("outage") or {}).get("reason", "")


def worst_first(record: Mapping[str, Any]) -> tuple[int, bool, bool]:
    """A sort key for domains' records."""
    rank = UNWELL.index(record["state"]) if record["state"] in UNWELL else len(UNWELL)
    return rank, not record["working"], not record["reason"]


def _next_check_by_row(domain: Domain, now: float) -> float | None:
    """For a summary from before checks were reported. `Due` stands still while the domain runs."""
    if domain.working or domain.due >= NEVER:
        return None
    return max(domain.due, now) if domain.busy_until > now else domain.due


def delivery_problems(control: Control) -> dict[str, str]:
    """By channel."""
    return {
        row.key.removeprefix(
            CHANNEL_PREFIX
        ): f"alerts to {row['Label']} are not getting through: {row['Error']}"
        for row in control.channels
        if row.get("Error")
    }


def target_health(
    watch_summary: WatchSummary, undelivered: dict[str, str], now: float, *, is_watched: bool
) -> dict[str, Any]:
    problems = [
        watch_summary.problem,
        *(undelivered.get(channel, "") for channel in watch_summary.channels.split()),
    ]
    # A check that was asked for takes its turn among the domain's other pages.
    if (
        is_watched
        and not watch_summary.working
        and watch_summary.next_check
        and now - watch_summary.next_check > ON_TIME_SECONDS
    ):
        problems.append(f"its check is {duration(now - watch_summary.next_check)} overdue")
    problem = "; ".join(filter(None, problems)) or None
    state: TargetState
    if watch_summary.paused:
        state = "paused"
    elif problem:
        state = "problem"
    elif not watch_summary.last_check and (is_watched or watch_summary.working):
        state = "waiting"
    else:
        state = "ok" if is_watched else "crawling" if watch_summary.working else "done"
    return {
        "state": state,
        "problem": problem,
        "title": watch_summary.title or None,
        "value": watch_summary.value or None,
        "last_check": watch_summary.last_check or None,
        "last_change": watch_summary.last_change or None,
        "next_check": watch_summary.next_check or None,
    }
