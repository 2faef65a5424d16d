"""What a crawl tells the other domains that it reaches: its links, and the terms on which to follow them."""

from dataclasses import replace

from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.storage.records.commands import for_another_domain
from pilotfish.storage.records.reached_domains import Charter
from pilotfish.storage.records.targets import Crawl, Target
from pilotfish.storage.records.visit import Visit


def send_abroad(state: DomainState, crawl: Crawl, lead: Target, visit: Visit) -> None:
    if not (lead.charter or crawl.charter):
        crawl.charter = _charter(state, crawl, lead, removed=False) | {"revision": 1}
        state.crawls.save(crawl)
    state.outbox.link(lead.charter or crawl.charter, replace(visit, cookie_proxy=""))


def announce(state: DomainState, crawl: Crawl, lead: Target, *, removed: bool = False) -> None:
    """Tell the domains that the crawl has reached, if its terms have changed."""
    if not crawl.charter:
        return
    charter = _charter(state, crawl, lead, removed) | {"revision": crawl.charter["revision"]}
    if charter != crawl.charter:
        crawl.charter = charter | {"revision": charter["revision"] + 1}
        state.crawls.save(crawl)
        state.outbox.tell_guests(crawl.charter)


def _charter(state: DomainState, crawl: Crawl, lead: Target, removed: bool) -> Charter:
    # Targets that were added together start at slightly different times in their own domains.
    started_at = min(crawl.started_at, lead.added_at) if crawl.pass_number == 1 else crawl.started_at
    return {
        "key": crawl.key,
        "family": crawl.family,
        "home": state.domain,
        "url": lead.terms.url.origin,
        "given": for_another_domain({**lead.given, "depth": crawl.depth, "max_pages": crawl.max_pages}),
        "max_domains": lead.settings.max_domains,
        "pass": crawl.pass_number,
        "first_pass": lead.first_pass,
        "started_at": started_at,
        "paused": lead.is_idle,
        "removed": removed,
    }
