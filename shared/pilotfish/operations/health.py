"""How a domain or a target is doing, and why. The commands, the API and the dashboard all show this."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace

from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.model.status import (
    DomainHealth,
    DomainStatus,
    State,
    TargetHealth,
    TargetState,
    UndeliveredAlerts,
)
from pilotfish.operations.redirects import destinations
from pilotfish.runtime.words import breakdown, counted, duration
from pilotfish.storage.records.registry import CHANNEL_PREFIX, NEVER, Control, Domain
from pilotfish.storage.records.watch_index import WatchSummary

UNWELL = ("failing", "late", "waiting")  # the worst first
_URGENCY = (*UNWELL, "crawling", "watching", "unfinished", "done", "paused")
ON_TIME_SECONDS = 30  # a running domain's row trails it by up to half of this
UNATTENDED = "no instance is running it"
_REASONS_NAMED = 3


def health_of(domain: Domain, alive: Collection[str], now: float) -> DomainHealth:
    summary = domain.summary
    failed = summary.pages.get("failed", 0)
    visited = summary.pages.get("visited", 0) + int(summary.totals.get("noindex", 0))
    reasons = dict(summary.failed_reasons)
    if (unknown := failed - sum(reasons.values())) > 0:
        reasons["for reasons not counted"] = unknown
    if summary.paused >= domain.targets if domain.targets else summary.idle:
        return DomainHealth(
            state="paused", reason=None, failed_reasons=reasons, outage=None, next_check=None, late=0
        )

    next_check = summary.next_check
    overdue = now - next_check if next_check and now - next_check > ON_TIME_SECONDS else 0
    late = max(overdue, summary.late) if next_check or domain.due < NEVER else 0
    failing, attended = summary.failing, domain.owner in alive
    waits = why_it_waits(domain) or (UNATTENDED if domain.working and not attended else "")

    texts = [waits]
    if overdue:
        texts.append(f"a check is {duration(overdue)} overdue")
        texts.append("" if attended or waits else UNATTENDED)
    elif late > ON_TIME_SECONDS:
        texts.append(f"its latest checks began up to {duration(late)} late")
    if failing:
        cause = summary.problem or summary.last_error
        cause = "" if failed and cause != DISALLOWED else cause
        texts.append(f"{counted(failing, 'target')} failing" + (f" ({cause})" if cause else ""))
    if failed:
        causes = breakdown(reasons, _REASONS_NAMED)
        texts.append(f"{failed:,} of {counted(failed + visited, 'page')} failed ({causes})")
    if not domain.working:
        texts.append(_why_so_little(domain))
    if summary.cut_off and not domain.working and domain.due >= NEVER:
        left = counted(summary.cut_off, "URL")
        texts.append(f"a crawl was cut off with at least {left} left, since its target was removed")

    state: State
    if failing or failed > visited:
        state = "failing"
    elif waits:
        state = "waiting"
    elif late > ON_TIME_SECONDS:
        state = "late"
    elif domain.working or domain.due < NEVER:
        state = "crawling" if domain.working else "watching"
    else:
        state = "unfinished" if summary.cut_off else "done"
    return {
        "state": state,
        "reason": "; ".join(filter(None, texts)) or None,
        "failed_reasons": reasons,
        "outage": summary.outage,
        "next_check": next_check,
        "late": round(late, 1),
    }


def _why_so_little(domain: Domain) -> str:
    """What to say if the site's own directives left a crawl with nothing, or with only its start."""
    summary, causes = domain.summary, []
    if (unindexed := int(summary.totals.get("noindex", 0))) and not summary.pages.get("visited"):
        causes.append(f"nothing is stored, since noindex is on {counted(unindexed, 'page')}")
    fetched = sum(summary.pages.values()) - summary.pages.get("redirected", 0)
    if (unfollowed := summary.skipped_links.get("nofollow")) and fetched <= max(1, domain.targets):
        causes.append(f"it got no further than its start, since nofollow is on {counted(unfollowed, 'link')}")
    return "; ".join([*causes, "for your own site, set `robots` to txt"]) if causes else ""


def health_with_redirects(
    domain: Domain, find: Callable[[str], Domain | None], alive: Collection[str], now: float
) -> DomainHealth:
    """A target that redirects has its pages on another domain, and is as well as its work there."""
    health, reasons = health_of(domain, alive, now), list[str]()
    if health["state"] == "paused" or not domain.summary.moved_to:
        return health
    others = list(destinations(domain, find))
    if not domain.working:  # or else they may be yet to be made
        missing = set(domain.summary.moved_to) - {other.name for other in others}
        reasons += [f"its pages on {name} have been deleted" for name in sorted(missing)]
    for other in others:
        theirs = health_of(other, alive, now)
        if _URGENCY.index(theirs["state"]) < _URGENCY.index(health["state"]):
            health["state"] = theirs["state"]
        if reason := "all work is paused" if theirs["state"] == "paused" else theirs["reason"]:
            reasons.append(f"on {other.name}, {reason}")
    health["reason"] = "; ".join(filter(None, [health["reason"], *reasons[:_REASONS_NAMED]])) or None
    return health


def why_it_waits(domain: Domain) -> str:
    return domain.note or (outage["reason"] if (outage := domain.summary.outage) else "")


def worst_first(record: DomainStatus) -> tuple[int, bool, bool]:
    """A sort key for domains' records."""
    rank = UNWELL.index(record["state"]) if record["state"] in UNWELL else len(UNWELL)
    return rank, not record["working"], not record["reason"]


def delivery_problems(control: Control) -> dict[str, str]:
    """Why alerts are not getting through, by the channel of each address that fails."""
    return {
        row.key.removeprefix(
            CHANNEL_PREFIX
        ): f"alerts to {row['Label']} are not getting through: {row['Error']}"
        for row in control.channels
        if row.get("Error")
    }


def backlog_of(alerts: UndeliveredAlerts) -> str:
    """What to say if the alerts have been due for too long. Otherwise ""."""
    if (age := alerts["backlog_seconds"]) is None:
        return ""
    waiting = f"{counted(alerts['count'], 'alert')} to {alerts['to']}"
    text = f"a backlog of {waiting} is {duration(age)} old"
    is_limited = (alerts["retry_at"] or 0) > time.time()
    cause = alerts["error"] or "the address limits their rate" * is_limited
    return f"{text}: {cause}" if cause else text


def with_destination(own: WatchSummary, moved: WatchSummary) -> WatchSummary:
    """The page of a target that redirects to another domain is checked there."""
    return replace(
        own,
        title=moved.title,
        value=moved.value,
        last_change=max(own.last_change, moved.last_change),
        paused=own.paused or moved.paused,
        working=own.working or moved.working,
        problem=own.problem or moved.problem,
    )


def target_health(
    summary: WatchSummary, undelivered: dict[str, str], now: float, *, is_watched: bool
) -> TargetHealth:
    problems = [
        summary.problem,
        *(undelivered.get(channel, "") for channel in summary.channels.split()),
    ]
    # A check that was asked for takes its turn among the domain's other pages.
    if (
        is_watched
        and not summary.working
        and summary.next_check
        and now - summary.next_check > ON_TIME_SECONDS
    ):
        problems.append(f"its check is {duration(now - summary.next_check)} overdue")
    problem = "; ".join(filter(None, problems)) or None
    state: TargetState
    if summary.paused:
        state = "paused"
    elif problem:
        state = "problem"
    elif not summary.last_check and (is_watched or summary.working):
        state = "waiting"
    else:
        state = "ok" if is_watched else "crawling" if summary.working else "done"
    return {
        "state": state,
        "problem": problem,
        "title": summary.title or None,
        "value": summary.value or None,
        "last_check": summary.last_check or None,
        "last_change": summary.last_change or None,
        "next_check": summary.next_check or None,
    }
