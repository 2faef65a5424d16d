"""Following a domain's redirects through the registry, to the work that they started elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from pilotfish.storage.records.registry import NEVER, OTHER_SOURCES, Domain, DomainSummary, Share


def destinations(domain: Domain, find: Callable[[str], Domain | None]) -> Iterator[Domain]:
    """The domains that its redirects pass through, each as it would be with only that work."""
    hops = [(domain.name, name) for name in domain.summary.moved_to]
    for source, name in hops:  # it grows meanwhile
        if name != domain.name and (other := find(name)) is not None:
            yield (part := _part_for(source, other))
            hops += [(name, onward) for onward in part.summary.moved_to if (name, onward) not in hops]


def _part_for(source: str, whole: Domain) -> Domain:
    summary = whole.summary
    if summary.shares is None:  # it has not run since the first release, or not at all
        return whole
    share = summary.shares.get(source) or summary.shares.get(OTHER_SOURCES) or Share()
    # The redirect may be among the commands that it has yet to read.
    is_working = share.working or (whole.working and summary.inbox_token != whole.inbox_token)
    is_due = is_working or share.watched  # or else the domain's waits hold up nothing of it
    part = DomainSummary(
        pages={"visited": share.visited, "failed": sum(share.failed_reasons.values())},
        failed_reasons=share.failed_reasons,
        failing=share.failing,
        problem=share.problem,
        idle=share.paused,
        totals={"noindex": share.noindex},
        skipped_links={"nofollow": share.nofollow},
        outage=summary.outage if is_due else None,
        next_check=share.next_check,
        late=summary.late if share.watched else 0,
        moved_to=share.moved_to,
    )
    return replace(
        whole,
        targets=0,
        working=whole.working and is_working,
        due=whole.due if is_due else NEVER,
        note=whole.note if is_due else "",
    ).with_summary(part)
