"""A share is the part of a domain's work that another domain's redirects have brought to it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from pilotfish.crawl.frontier.crawls import Crawls
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.page_counts import as_counted, failed_reasons
from pilotfish.crawl.frontier.watch_summaries import visits_under_way
from pilotfish.storage.records.registry import NEVER, OTHER_SOURCES, Share
from pilotfish.storage.records.targets import PageCounts, Target
from pilotfish.storage.records.visit import SINGLE_PAGE
from pilotfish.urls.url import domain_of

# The registry's row is small, and `status` reads every domain's.
_MOST_SHARES = 10
_MOST_REASONS = 3
_LONGEST_PROBLEM = 200


def shares_of(state: DomainState, crawls: Crawls) -> dict[str, Share]:
    """By the domain that redirects here. Among many, those that are doing best are counted together."""
    by_source: defaultdict[str, list[Target]] = defaultdict(list)
    for target in state.targets.values():
        if target.role == "moved":
            by_source[domain_of(target.father)].append(target)
    if not by_source:
        return {}
    # A crawl's counts include the starts of all its members, which are no concern of each other's.
    failing = {
        crawl.key: [each for each in crawls.members(crawl) if each.problem] for crawl in state.crawls.values()
    }
    share_of = partial(_share, state, failing, visits_under_way(state))
    shares = {source: share_of(targets) for source, targets in by_source.items()}
    worst_first = sorted(shares, key=lambda source: (_rank(shares[source]), source))
    kept = {source: shares[source] for source in worst_first[:_MOST_SHARES]}
    if others := [target for source in worst_first[_MOST_SHARES:] for target in by_source[source]]:
        kept[OTHER_SOURCES] = share_of(others)
    return kept


def _rank(share: Share) -> tuple[bool, ...]:
    return not share.failing, not share.failed_reasons, not share.paused, not share.working


def _share(
    state: DomainState,
    failing: Mapping[str, list[Target]],
    under_way: Mapping[str, float],
    targets: Sequence[Target],
) -> Share:
    active = [each for each in targets if not each.is_idle]
    crawls = [state.crawls[key] for key in {each.crawl for each in active if each.crawl}]
    starts = {each.url for each in active}
    visited, noindex, reasons = 0, 0, Counter[str]()
    for crawl in crawls:
        counts = crawl.counts or PageCounts(pages=state.stats.pages, totals=state.stats.totals)
        others = {each.url: each.problem for each in failing[crawl.key] if each.url not in starts}
        reasons += Counter(failed_reasons(counts["totals"])) - Counter(map(as_counted, others.values()))
        visited += counts["pages"].get("visited", 0)
        noindex += int(counts["totals"].get("noindex", 0))
    named = dict(reasons.most_common(_MOST_REASONS))
    if unnamed := reasons.total() - sum(named.values()):
        named["other reasons"] = named.get("other reasons", 0) + unnamed
    problems = Counter(each.problem for each in active if each.problem)
    checks = [under_way.get(each.key) or each.due for each in active if each.is_scheduled(SINGLE_PAGE)]
    due = min([*checks, *(crawl.due for crawl in crawls if not crawl.running), NEVER])
    return Share(
        paused=not active,
        working=any(each.requested for each in active) or any(each.requested for each in crawls),
        watched=any(each.settings.is_watched for each in active),
        next_check=due if due < NEVER else None,
        failing=problems.total(),
        problem=max(problems, key=problems.__getitem__, default="")[:_LONGEST_PROBLEM],
        visited=visited,
        failed_reasons=named,
        noindex=noindex,
        nofollow=sum(crawl.skipped_links.get("nofollow", 0) for crawl in crawls),
        moved_to=sorted({each.moved_to[0] for each in targets if each.moved_to}),
    )
