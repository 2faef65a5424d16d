"""Reading a domain as its next run will find it, with the commands in its inbox applied.

A view takes no lease and writes nothing. It starts with only the rows about targets, and reads the frontier
when it is asked for waiting URLs.
"""

import heapq
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

from pilotfish.context import AppContext
from pilotfish.crawl.frontier.committed import CommittedDomain
from pilotfish.crawl.frontier.domain_state import TARGET_RANGES
from pilotfish.crawl.frontier.limits import capped_by
from pilotfish.crawl.frontier.summary import tight_schedules
from pilotfish.crawl.frontier.watch_summaries import summary_of, visits_under_way
from pilotfish.fetch.redirects import MAX_REDIRECTS
from pilotfish.model.labels import has_tag
from pilotfish.model.settings import TargetSettings
from pilotfish.model.status import ShownSettings, TargetRecord
from pilotfish.operations.health import delivery_problems, target_health, with_destination
from pilotfish.runtime.errors import NotFoundError
from pilotfish.storage.records import commands
from pilotfish.storage.records.items import ITEMS_START, ItemRow, item_row_key
from pilotfish.storage.records.lease import WORKING_RANGES, KeyRanges
from pilotfish.storage.records.outbox import Outbox, OutboxItem
from pilotfish.storage.records.pages import PAGES_END, PAGES_START, PURGED, PageRow, Status
from pilotfish.storage.records.registry import NEVER, Domain
from pilotfish.storage.records.targets import Crawl, Target
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import past
from pilotfish.urls.files import file_by_url
from pilotfish.urls.url import Url, domain_of, with_fingerprint, with_route


class DomainView:
    def __init__(self, app: AppContext, domain: Domain) -> None:
        self.name, self._app, self._settings = domain.name, app, app.settings
        self._others: dict[str, DomainView | None] = {}
        # Checks are reported sooner than they are committed, and none is due before this.
        self._checked_up_to: float = 0 if domain.working else domain.summary.next_check or 0
        self.store = app.store.domain(domain.name, domain.place)
        received = self._load(TARGET_RANGES)
        self.has_waiting_commands = bool(received)
        self._has_unfiltered_links = any(
            isinstance(each, commands.FollowLinks) and each.visits for each in received
        )

    def _load(self, ranges: KeyRanges) -> list[commands.Command]:
        """Returns the commands that were waiting in the inbox."""
        read = CommittedDomain(self.store, ranges, self._settings)
        self._rows, self._state, self._domain_targets = read.rows, read.state, read.targets
        return read.waiting_commands

    @classmethod
    def of(cls, app: AppContext, name: str) -> "DomainView":
        domain = app.registry.domain(name)
        if domain is None:
            raise NotFoundError(f"nothing is stored for {name}")
        return cls(app, domain)

    @property
    def all_targets(self) -> Mapping[str, Target]:
        """By key, with those that a redirect or another domain's crawl has brought."""
        return self._state.targets

    @property
    def trusted_hosts(self) -> frozenset[str]:
        """Those that the address guard lets through, since they were named on the command line."""
        return self._domain_targets.trusted_hosts

    @property
    def is_paused_whole(self) -> bool:
        return self._domain_targets.is_paused_whole

    def targets(self) -> list[Target]:
        """Those that users added."""
        return [target for target in self._state.targets.values() if target.role in ("own", "page")]

    def crawl_of(self, target: Target) -> Crawl | None:
        return self._state.crawls.get(target.crawl)

    def tagged(self, tags: Collection[str]) -> list[Target]:
        """Includes the redirects and remote crawls that tagged targets of other domains have here."""
        return [target for target in self._state.targets.values() if has_tag(target.settings.tags, tags)]

    def reached_by(self, targets: Collection[Target]) -> Callable[[PageRow], bool]:
        """A test of whether a page is one of these targets, or was found by following their links."""
        keys = {target.key for target in targets}
        pages = {key for each in targets if each.role != "guest" for key in (each.spec.url.key, each.page)}
        pages.update(visit.url.key for visit in self._waiting() if visit.target in keys)
        return lambda row: (
            row.key in pages or any(crawl_visit.target in keys for crawl_visit in row.crawl_visits.values())
        )

    def describe(self, target: Target) -> TargetRecord:
        summary = replace(summary_of(self._state, target, {}), next_check=self._due(target) or 0)
        view, copy = self.at_destination(target)
        if copy is not target:
            summary = with_destination(summary, summary_of(view._state, copy, {}))
        undelivered = self._undelivered if summary.channels else {}
        health = target_health(summary, undelivered, time.time(), is_watched=target.settings.is_watched)
        return {
            "url": target.url,
            **cast(ShownSettings, target.settings.public()),
            "domain": self.name,
            "paused": target.paused,
            "failures": target.failures,
            **health,
            "problem": target.problem or target.condition_problem or None,  # of its last check alone
            "reason": health["problem"],
            "notice": target.notice or None,
        }

    def at_destination(self, target: Target) -> "tuple[DomainView, Target]":
        """Its copy on the domain where its redirects end, or itself if they stay here."""
        last = self
        for _ in range(MAX_REDIRECTS):
            view = self._other(target.moved_to[0]) if target.moved_to else None
            if view is None or target.moved_to[1] not in view.all_targets:
                break
            last, target = view, view.all_targets[target.moved_to[1]]
        return last, target

    def _other(self, name: str) -> "DomainView | None":
        if name not in self._others:
            domain = self._app.registry.domain(name)
            self._others[name] = DomainView(self._app, domain) if domain else None
        return self._others[name]

    def watches_that_lead_here(self) -> Iterator[tuple[str, str]]:
        """The domain and key of each watch elsewhere that redirects to this domain."""
        for name in {domain_of(each.father) for each in self.all_targets.values() if each.role == "moved"}:
            for target in source.all_targets.values() if (source := self._other(name)) else ():
                if target.moved_to[:1] == [self.name] and target.settings.is_watched:
                    yield name, target.key

    def url_as_added(self, target: Target) -> str | None:
        """A redirect from another domain leaves only a copy of the target here, under its new URL."""
        for _ in range(MAX_REDIRECTS):
            if target.role != "moved":
                return target.url
            source = self._other(domain_of(target.father))
            theirs = source.all_targets.values() if source else ()
            if not (originals := [each for each in theirs if each.moved_to[1:2] == [target.key]]):
                break
            target = originals[0]
        return None

    @cached_property
    def _undelivered(self) -> dict[str, str]:
        return delivery_problems(self._app.registry.control())

    def warnings(self, tick: float) -> list[str]:
        return tight_schedules(self._state, self._domain_targets, tick)

    def stored_pages(self, after: str = "", size: int = 1000) -> Iterator[PageRow]:
        """In key order."""
        return map(PageRow.from_row, self._rows.range(after + "!" if after else PAGES_START, PAGES_END, size))

    def pages(self, after: str = "", size: int = 1000) -> Iterator[PageRow]:
        """In key order: the stored rows, and a `new` one for each URL that has only been found so far."""
        waiting = {
            visit.url.key: (visit.url.normalised, visit.father, visit.depth)
            for visit in self._waiting()
            if visit.url.key > after and not self._domain_targets.crawls.is_too_deep(visit)
        }
        new = (
            PageRow(key, url, url, father, depth=depth)
            for key, (url, father, depth) in sorted(waiting.items())
        )
        last = ""
        for row in heapq.merge(self.stored_pages(after, size), new, key=lambda row: row.key):
            if row.key != last:  # of two with one key, the stored row comes first
                yield row
            last = row.key

    def meant_by(self, url: Url) -> Url:
        """A URL that is no page or target itself stands for the one target that adds a body or a route to it.

        An unknown route stands for its page, unless that was rendered and so shows another view.
        """
        if url.fingerprint or url.key in self._state.targets:
            return url
        if not ((variants := self.variants_of(url)) or url.route) or self._row(url):
            return url
        if len(variants) > 1:
            raise NotFoundError(*one_of(variants))
        if variants:
            return variants[0]
        row = self._row(plain := with_route(url, ""))
        is_alike = row and row.current and (not row.current.rendered or row.original_url.endswith(url.route))
        return plain if is_alike else url

    def variants_of(self, url: Url) -> list[Url]:
        """The targets' URLs that differ from this one only by a fingerprint, or by having a route."""
        urls = (target.spec.url for target in self.targets() if "#" in target.url)
        return [each for each in urls if url.key != each.key and url.key in _keys_without_parts(each)]

    def _row(self, url: Url) -> PageRow | None:
        return next(map(PageRow.from_row, self._rows.range(url.key, url.key + "!", 1)), None)

    def listing_key(self, url: Url) -> str:
        """The key of the target with this URL. It is not the URL's own if another domain redirects here."""
        targets = self._state.targets
        moved = (
            each.key for each in targets.values() if each.role == "moved" and each.spec.url.key == url.key
        )
        return url.key if url.key in targets else next(moved, url.key)

    def listing_at(self, url: Url) -> "tuple[DomainView, str]":
        """The domain that has the items of the target with this URL, and its key there."""
        if (target := self.all_targets.get(key := self.listing_key(url))) is None:
            return self, key
        view, copy = self.at_destination(target)
        return view, copy.key

    def items(self, target: str = "", after: str = "", size: int = 1000) -> Iterator[ItemRow]:
        """The items of every listing, or of one target. `after` is the hash of one of that target's items."""
        prefix = item_row_key(target, "") if target else ITEMS_START
        return map(ItemRow.from_row, self._rows.range(prefix + after + "!" * bool(after), past(prefix), size))

    def why_not_fetched(self, url: Url) -> tuple[Status, str]:
        for visit in self._waiting():
            if visit.url.key == url.key:
                return self._why_waiting(visit)
        state = self._state
        crawling = [target for target in state.targets.values() if target.crawl]
        reasons = [
            target.spec.link_checker()(url) or (target.settings.files != "all" and file_by_url(url))
            for target in crawling
        ]
        if reasons and all(reasons):
            return "skipped", str(reasons[0])
        return "skipped", state.robots.objection(url) or "no followed link has led here"

    def is_current(self, row: PageRow) -> bool:
        """False for a page that was purged, or that its crawls now exclude."""
        return row.reason != PURGED and not self._domain_targets.pages.excludes(row)

    def is_watched(self, row: PageRow) -> bool:
        return any(target.spec.compares for target in self._domain_targets.pages.followers_of(row))

    def watch_of(self, row: PageRow) -> Target | None:
        """The watch whose own page this is, once its redirects have been followed."""
        return next(
            (each for each in self._domain_targets.pages.readers_of(row.key) if each.spec.compares), None
        )

    def owners_of(self, row: PageRow) -> list[Target]:
        return self._domain_targets.pages.owners_of(row)

    def settings_for(self, row: PageRow) -> TargetSettings:
        target = self._domain_targets.pages.owner_of(row)
        return target.settings if target else TargetSettings()

    def next_check(self, row: PageRow) -> float | None:
        target = self._domain_targets.pages.owner_of(row)
        return self._due(target) if target else None

    def removal_notices(self) -> list[OutboxItem]:
        """What is still to be told to other domains, were every target removed."""
        self._domain_targets.apply([commands.Remove(None)], time.time())
        stored = Outbox(self._rows.range("~outbox-", past("~outbox-"), 1000))
        items = (*stored.everything(), *self._state.outbox.everything())
        return [
            item for item in items if {"alert", "hold_change", "offer", "blob", "visits"}.isdisjoint(item)
        ]

    def _waiting(self) -> Iterator[Visit]:
        if self._has_unfiltered_links:  # only the duplicate filter knows which of them will be fetched
            self._load(WORKING_RANGES)
            self._has_unfiltered_links = False
        return self._domain_targets.waiting()

    def _why_waiting(self, visit: Visit) -> tuple[Status, str]:
        crawl, target = self._state.crawls.get(visit.crawl), self._domain_targets.target_for(visit)
        if self._domain_targets.crawls.is_too_deep(visit):
            return "skipped", "deeper than `depth`"
        if target is None or target.is_idle:
            return "new", "its target is paused"
        if crawl is not None and crawl.capped:
            return "new", f"`{capped_by(crawl)}` was reached; raise it to go on"
        return "new", "it failed and waits for another try" if visit.attempts else "it waits its turn"

    @cached_property
    def _under_way(self) -> dict[str, float]:
        return visits_under_way(self._state)

    def _due(self, target: Target) -> float | None:
        due = self._state.crawls[target.crawl].due if target.crawl else target.due
        due = self._under_way.get(target.key) or due
        return max(due, self._checked_up_to) if due < NEVER and not target.paused else None


def _keys_without_parts(url: Url) -> tuple[str, str]:
    return (bodiless := with_fingerprint(url, "")).key, with_route(bodiless, "").key


def one_of(variants: Sequence[Url]) -> list[str]:
    return ["that URL has several targets; give the address of one:", *(url.address for url in variants[:20])]
