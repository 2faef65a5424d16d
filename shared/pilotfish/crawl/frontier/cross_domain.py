"""What a crawl tells the other domains that it reaches: its links, and the scope in which to follow them."""

from dataclasses import replace

from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.storage.records.commands import for_another_domain
from pilotfish.storage.records.reached_domains import CrossDomainScope
from pilotfish.storage.records.targets import Crawl, Target
from pilotfish.storage.records.visit import Visit


def send_abroad(state: DomainState, crawl: Crawl, first_target: Target, visit: Visit) -> None:
    if not (first_target.cross_domain_scope or crawl.cross_domain_scope):
        crawl.cross_domain_scope = _cross_domain_scope(state, crawl, first_target, removed=False) | {
            "revision": 1
        }
        state.crawls.save(crawl)
    state.outbox.link(
        first_target.cross_domain_scope or crawl.cross_domain_scope, replace(visit, cookie_proxy="")
    )


def announce(state: DomainState, crawl: Crawl, first_target: Target, *, removed: bool = False) -> None:
    """Tell the domains that the crawl has reached, if its scope has changed."""
    if not crawl.cross_domain_scope:
        return
    scope = _cross_domain_scope(state, crawl, first_target, removed) | {
        "revision": crawl.cross_domain_scope["revision"]
    }
    if scope != crawl.cross_domain_scope:
        crawl.cross_domain_scope = scope | {"revision": scope["revision"] + 1}
        state.crawls.save(crawl)
        state.outbox.tell_remote_crawls(crawl.cross_domain_scope)


def _cross_domain_scope(
    state: DomainState, crawl: Crawl, first_target: Target, removed: bool
) -> CrossDomainScope:
    # Targets that were added together start at slightly different times in their own domains.
    started_at = min(crawl.started_at, first_target.added_at) if crawl.pass_number == 1 else crawl.started_at
    return {
        "key": crawl.key,
        "family": crawl.generation,
        "home": state.domain,
        "url": first_target.spec.url.origin,
        "given": for_another_domain(
            {**first_target.given, "depth": crawl.depth, "max_pages": crawl.max_pages}
        ),
        "max_domains": first_target.settings.max_domains,
        "pass": crawl.pass_number,
        "first_pass": first_target.first_pass,
        "started_at": started_at,
        "paused": first_target.is_idle,
        "removed": removed,
    }
