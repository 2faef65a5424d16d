"""What a domain sends to the index of offers, which is only what has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pilotfish.model.conditions import group_verbs
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.items import link_of
from pilotfish.monitor.offers import offer_from
from pilotfish.monitor.prices import is_long_unchecked, record_item, record_visit, shows_offer
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import Index, ItemRow, short_hash
from pilotfish.storage.records.offers import Offer, OfferChange
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.prices import PriceHistory, PricePoint
from pilotfish.storage.records.targets import Target

Owners = Mapping[str, TargetSettings]  # by the targets' keys


def page_offer(domain: str, row: PageRow, fields: Fields, point: PricePoint, owners: Owners) -> Offer:
    offer = _with_settings(domain, row.key, row.url, fields, point, owners)
    return offer if offer.name else replace(offer, name=row.title[:300])


def item_offer(domain: str, item: ItemRow, point: PricePoint, owners: Owners) -> Offer:
    fields = item.current.fields
    offer = _with_settings(domain, item.row_key, link_of(fields) or item.url, fields, point, owners)
    return offer if offer.name else replace(offer, name=item.key[:300])


def take_page(
    domain: str, row: PageRow, owners: Sequence[Target], now: float, *, may_be_new: bool = False
) -> OfferChange | None:
    """Record a visit in the page's price history. `may_be_new`: an unknown page is its shop's news."""
    checked_at = row.prices.checked_at if row.prices else None
    has_changed = record_visit(row, owners[0].settings if owners else TargetSettings(), now)
    if row.prices is None or ((point := row.prices.points[-1]).is_offered and not shows_offer(row)):
        return None  # until its absence has lasted
    if checked_at is None:
        is_news = may_be_new
    else:
        is_resumed = shows_offer(row) and any(owner.resumed_at > checked_at for owner in owners)
        is_news = is_resumed or (has_changed and any(owner.added_at < checked_at for owner in owners))
    point, fields = PricePoint(0) if row.repeats else point, row.baseline.fields if row.baseline else {}
    offer = page_offer(domain, row, fields, point, {owner.key: owner.settings for owner in owners})
    return change_of(offer, row.prices, now, is_news=is_news)


class ItemOffers:
    """Records one pass over a listing in its items' price histories, and gathers what the index is sent."""

    def __init__(
        self, domain: str, settings: TargetSettings, now: float, listed_at: float = 0, resumed_at: float = 0
    ) -> None:
        self._domain, self._settings, self._now = domain, settings, now
        self._unchecked_since = listed_at if is_long_unchecked(listed_at, settings, now) else 0
        self._is_resumed = resumed_at > listed_at
        self.changes: list[OfferChange] = []

    def concern_all(self, old: Index | None, new: Index) -> bool:
        """Whether the unchanged items must be taken too. It notes the settings in the new index."""
        if new.priced:
            new.offers = short_hash(repr((self._settings.group, bool(group_verbs(self._settings.when)))))
        if old is None or not new.offers:
            return False
        return old.offers != new.offers or self._is_resumed or bool(self._unchecked_since)

    def take(self, item: ItemRow, *, may_be_news: bool) -> None:
        """Call it after `take_item`, and before the row is written."""
        has_changed = record_item(item, self._now, self._unchecked_since) and item.current.at == self._now
        if item.prices is not None:
            offer = item_offer(self._domain, item, item.prices.points[-1], {item.target: self._settings})
            is_news = (has_changed and may_be_news) or self._is_resumed
            self.changes += filter(None, [change_of(offer, item.prices, self._now, is_news=is_news)])


def change_of(offer: Offer, history: PriceHistory, now: float, *, is_news: bool) -> OfferChange | None:
    """None if the index has been sent all of this. Otherwise the history notes that it now is."""
    digest = short_hash(repr(offer if offer.point.is_offered else offer.point))
    if digest == history.digest and not is_news:
        return None
    # It starts from the clock, so that it still rises after a row was deleted and made again.
    history.digest, history.revision = digest, max(history.revision + 1, int(now * 1000))
    return OfferChange(replace(offer, revision=history.revision), is_news)


def _with_settings(
    domain: str,
    row: str,
    url: str,
    fields: Fields,
    point: PricePoint,
    owners: Owners,
) -> Offer:
    group = next((settings.group for settings in owners.values() if settings.group), "")
    rule_of = next((key for key, settings in owners.items() if group_verbs(settings.when)), "")
    return replace(offer_from(domain, row, url, fields, point, group), rule_of=rule_of)
