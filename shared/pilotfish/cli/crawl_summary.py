"""What a crawl stored, where, and how to read it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pilotfish.cli.status import state_in_words
from pilotfish.cli.terminal import breakdown, counted, duration, out, table, warn
from pilotfish.engine.fleet import Fleet
from pilotfish.service.domain_view import DomainView
from pilotfish.service.health import UNWELL, worst_first
from pilotfish.service.status import current_records, total
from pilotfish.state.registry import NEVER, Domain
from pilotfish.targets.validate import TargetRequest

_DOMAINS_SHOWN = 25
_NAMES_SHOWN = 5


def print_summary(fleet: Fleet, domains: Sequence[Domain], ending: str, seconds: float, flags: str) -> None:
    records = sorted(current_records(fleet, domains), key=worst_first)
    pages, skipped = total(records, "pages"), total(records, "skipped_links")
    out(
        f"{ending} after {duration(seconds)}, on {counted(len(domains), 'domain')}{_but(records)}.", bold=True
    )
    out(f"Pages: {breakdown(pages) or 'none'}")
    if pages["failed"]:
        out(f"Failed: {breakdown(total(records, 'failed_reasons'), _NAMES_SHOWN)}")
    if waiting := sum(record["waiting"] for record in records if record["working"]):
        out(f"Still to fetch: {waiting:,}")
    if skipped:
        out(f"Links skipped: {breakdown(skipped)}")
    if capped := [record["name"] for record in records if record["capped"]]:
        more = f" and {len(capped) - _NAMES_SHOWN:,} more" if len(capped) > _NAMES_SHOWN else ""
        out(f"Page cap hit on {', '.join(capped[:_NAMES_SHOWN])}{more}: a higher --max-pages continues.")
    if paused := sum(record["paused"] for record in records):
        out(f"Paused: {counted(paused, 'target')}, until `pilotfish{flags} resume`.")
    out()
    rows = (
        (each["name"], sum(each["pages"].values()), each["table"], each["container"], state_in_words(each))
        for each in records[:_DOMAINS_SHOWN]
    )
    table(("Domain", "Pages", "Table", "Container", "State"), rows)
    if len(records) > _DOMAINS_SHOWN:
        out(f"and {len(records) - _DOMAINS_SHOWN:,} more: see `pilotfish{flags} status`")
    out()
    out(f"Stored in {fleet.storage}.")
    out(f"Read the pages with `pilotfish{flags} export`, or one with `pilotfish{flags} show URL`.")
    if pages["failed"]:
        out(f"`pilotfish{flags} export --status failed` gives each failure's reason.")
        out(f"`pilotfish{flags} retry` fetches only the failed pages again.")
    idle = [domain for domain in domains if not domain.working]
    if any(domain.due < NEVER and not domain.note for domain in idle):
        out(f"This pass is done. `pilotfish{flags} serve` keeps watching.")
    for domain in [domain for domain in idle if domain.note][:_DOMAINS_SHOWN]:
        warn(f"{domain.name}: {domain.note}")


def any_fetched(fleet: Fleet, given: Sequence[TargetRequest], domains: Sequence[Domain]) -> bool:
    """Whether any of the given targets, or else of these domains', is without a problem. If not, says why."""
    keys, names = {target.url.key for target in given}, {target.url.domain for target in given}
    problems = []
    for domain in domains:
        if given and domain.name not in names:
            continue
        for target in DomainView(fleet, domain).targets():
            if not given or target.key in keys:
                problem = target.problem
                if not target.checked_at:
                    problem = problem or ("paused" if target.paused else domain.note)
                if not problem:
                    return True
                problems.append(f"{target.url}: {problem}")
    for problem in problems[:_DOMAINS_SHOWN]:
        warn(problem)
    return not problems


def _but(records: Sequence[dict[str, Any]]) -> str:
    states, failed = Counter(record["state"] for record in records), total(records, "pages")["failed"]
    troubles = [f"{counted(failed, 'page')} failed"] if failed else []
    troubles += [
        f"{counted(states[each], 'domain is', 'domains are')} {each}" for each in UNWELL if states[each]
    ]
    return f", but {' and '.join(troubles)}" if troubles else ""
