"""What the offers' own domains say of them now: their prices, their targets and their last checks."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pilotfish.context import AppContext
from pilotfish.crawl.frontier.committed import CommittedDomain
from pilotfish.crawl.frontier.domain_state import TARGET_RANGES
from pilotfish.monitor.prices import is_long_unchecked, item_prices, page_prices, shows_offer
from pilotfish.monitor.schedule import WARN_AFTER_FAILURES
from pilotfish.storage.records.items import ITEMS_START, ItemRow
from pilotfish.storage.records.offers import Offer
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.prices import PricePoint
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import Target
from pilotfish.storage.tables import Row

_DOMAINS_KEPT = 256


@dataclass(frozen=True, slots=True)
class Source:
    """An offer's page or item."""

    points: Sequence[PricePoint]
    checked_at: float
    owners: Sequence[Target]  # none if it has been removed or excluded
    is_shown: bool  # false from the first answer without it, while its history waits for that to last
    has_left: bool = False  # its page redirects, or its listing has gone
    problem: str = ""  # why its last check failed, so that the price is an earlier one
    listing: str = ""  # its URL, for an item

    def is_followed(self, now: float) -> bool:
        return not self.has_left and any(
            not is_long_unchecked(self.checked_at, each.settings, now) for each in self.owners
        )

    def is_on_offer(self, now: float) -> bool:
        return self.is_shown and self.points[-1].is_offered and self.is_followed(now)

    def history(self, now: float) -> Sequence[PricePoint]:
        """Its points, ended at its last check if it is no longer on offer."""
        end = PricePoint(max(self.checked_at, self.points[-1].at))
        return self.points if self.is_on_offer(now) else [*self.points, end]


class Shop:
    """One domain's targets, with the commands in its inbox applied. It takes no lease and writes nothing."""

    def __init__(self, app: AppContext, name: str, store: DomainStore) -> None:
        self.name, self.store = name, store
        read = CommittedDomain(store, TARGET_RANGES, app.settings)
        self._state, self.targets = read.state, read.targets

    def source(self, record: PageRow | ItemRow) -> Source | None:
        return self._of_item(record) if isinstance(record, ItemRow) else self._of_page(record)

    def _of_page(self, row: PageRow) -> Source | None:
        if row.repeats or (history := page_prices(row)) is None:
            return None
        is_out_of_reach = row.status == "failed" and not row.is_missing
        is_shown = shows_offer(row) or (is_out_of_reach and not (history.misses or row.absences))
        owners = self.targets.pages.followers_of(row)
        # A watch can fail on its way to the page, which leaves the page's row as it was.
        failed = (each for each in owners if not each.crawl and each.checked_at > history.checked_at)
        problem = (
            row.reason
            if row.status == "failed"
            else next((each.problem for each in failed if each.problem), "")
        )
        return Source(
            history.points, history.checked_at, owners, is_shown, row.status == "redirected", problem
        )

    def _of_item(self, item: ItemRow) -> Source | None:
        if (history := item_prices(item)) is None:
            return None
        if (target := self._state.targets.get(item.target)) is None:
            return Source(history.points, history.points[-1].at, [], is_shown=False, listing=item.url)
        checked_at = max(history.points[-1].at, target.last_listed if item.is_listed else 0)
        is_no_listing = not target.failures and target.checked_at > target.last_listed
        has_gone = target.failure in ("missing", "gone") and target.alike >= WARN_AFTER_FAILURES
        owners = [] if target.moved_to or is_no_listing else [target]
        return Source(history.points, checked_at, owners, item.is_listed, has_gone, target.problem, item.url)


class Sources:
    """It keeps what it has read of the domains, so it serves one request or one update."""

    def __init__(self, app: AppContext) -> None:
        self._app = app
        self.shop = lru_cache(_DOMAINS_KEPT)(self._open)
        self._kept: dict[str, Source | None] = {}
        self._is_from_earlier = False

    def begin_transaction(self) -> None:
        """The index is about to be read anew, and may then be ahead of what is kept here."""
        self._is_from_earlier = bool(self.shop.cache_info().currsize)

    def of(self, offers: Iterable[Offer]) -> Mapping[str, Source]:
        """By the offers' ids. One whose row has been deleted is left out."""
        by_domain: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for offer in offers:
            by_domain[offer.domain][offer.row] = offer.id
        return {id: source for name, ids in by_domain.items() for id, source in self._in_domain(name, ids)}

    def kept(self, offers: Collection[Offer]) -> Mapping[str, Source | None]:
        """The same, for offers that are asked about again and again."""
        if unread := [offer for offer in offers if offer.id not in self._kept]:
            self._kept |= dict.fromkeys(offer.id for offer in unread) | dict(self.of(unread))
        return self._kept

    def followed(self, offers: Collection[Offer]) -> set[str]:
        """The ids of those that some target still checks."""
        kept, now, ids = self.kept(offers), time.time(), {offer.id for offer in offers}
        followed = {id for id in ids if (source := kept[id]) and source.is_followed(now)}
        if followed == ids or not self._is_from_earlier:
            return followed
        # The others may have been added or checked since, and their prices would then be overlooked.
        self.shop.cache_clear()
        self._kept, self._is_from_earlier = {}, False
        return self.followed(offers)

    def _open(self, name: str) -> Shop | None:
        domain = self._app.registry.domain(name)
        return Shop(self._app, name, self._app.store.domain(name, domain.place)) if domain else None

    def _in_domain(self, name: str, ids: Mapping[str, str]) -> Iterator[tuple[str, Source]]:
        if shop := self.shop(name):
            for row in shop.store.rows.some(ids):
                if source := shop.source(record_in(row)):
                    yield ids[row.key], source


def record_in(row: Row) -> PageRow | ItemRow:
    return ItemRow.from_row(row) if row.key.startswith(ITEMS_START) else PageRow.from_row(row)
