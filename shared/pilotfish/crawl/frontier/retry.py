"""Whose fault a failure is, and whether and when the page is tried again."""

import random
from dataclasses import dataclass, replace
from enum import Enum, auto

from pilotfish.storage.records.visit import Visit

MAX_ATTEMPTS = 4
MAX_PROXIES_TRIED = 8
_REFUSALS_TO_BELIEVE = 3


class Verdict(Enum):
    ANSWERED = auto()  # for good or ill, this is the site's last word
    NOT_SENT = auto()
    PROXY_DOWN = auto()
    FORBIDDEN = auto()  # to this proxy, or to all
    LIMITED = auto()  # likewise, but it may pass
    DOUBTFUL = auto()  # the proxy's fault or the site's
    TRANSIENT = auto()
    HUNG = auto()  # no answer in all the time that a request gets


FAILURES = (Verdict.DOUBTFUL, Verdict.TRANSIENT, Verdict.HUNG)  # what an outage looks like


def verdict_for(status: int) -> Verdict:
    if status in (502, 503, 504):
        return Verdict.DOUBTFUL
    if status in (408, 425) or (status >= 500 and status not in (501, 505)):
        return Verdict.TRANSIENT
    return {403: Verdict.FORBIDDEN, 429: Verdict.LIMITED}.get(status, Verdict.ANSWERED)


@dataclass(frozen=True)
class Attempt:
    verdict: Verdict
    proxy: str = ""
    pool: int = 0  # how many proxies there are to choose from
    proxy_works: bool = False  # lately, on any site
    site_accepts_proxy: bool = False  # lately


def may_blame_proxy(visit: Visit, pool: int, proxy_works: bool) -> bool:
    """Whether a doubtful failure goes to another proxy, at no cost to the page."""
    return visit.doubts < min(pool, MAX_PROXIES_TRIED) - 1 and not (visit.doubts >= 2 and proxy_works)


def next_try(
    visit: Visit, attempt: Attempt, now: float, backoff: float, attempts: int = MAX_ATTEMPTS
) -> Visit | None:
    """None makes this attempt's result final. A proxy's failure uses up none of the page's attempts."""
    verdict, spare = attempt.verdict, min(attempt.pool, MAX_PROXIES_TRIED) - 1
    if verdict is Verdict.ANSWERED:
        return None
    if attempt.proxy:
        visit = replace(visit, tried=(*visit.tried[1 - 2 * MAX_PROXIES_TRIED :], attempt.proxy))
    if verdict in (Verdict.NOT_SENT, Verdict.PROXY_DOWN):
        return visit
    if verdict in (Verdict.FORBIDDEN, Verdict.LIMITED) and attempt.proxy:
        believed = attempt.site_accepts_proxy and len(visit.refused_by) + 1 >= _REFUSALS_TO_BELIEVE
        if len(visit.refused_by) < spare and not believed:
            return replace(visit, refused_by=(*visit.refused_by, attempt.proxy))
    if verdict is Verdict.DOUBTFUL and may_blame_proxy(visit, attempt.pool, attempt.proxy_works):
        return replace(visit, doubts=visit.doubts + 1)
    if verdict is Verdict.FORBIDDEN or visit.attempts + 1 >= attempts:
        return None
    wait = backoff * 2**visit.attempts * random.uniform(0.5, 1)
    # Each hang holds the domain up for long, so such a page gets only one more try.
    spent = attempts - 1 if verdict is Verdict.HUNG else visit.attempts + 1
    return replace(visit, attempts=spent, not_before=now + wait)
