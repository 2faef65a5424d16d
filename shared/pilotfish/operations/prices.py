"""Comparing the prices of one product across shops, now and by day."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated, NotRequired, TypedDict, cast

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.crawl.offers.sources import Source, Sources
from pilotfish.crawl.offers.stored import catch_up
from pilotfish.model.labels import has_tag, wanted_tags
from pilotfish.monitor.offers import (
    MAX_OFFERS,
    Group,
    cheapest,
    cheapest_since,
    commonest_name,
    groups_of,
    rank,
)
from pilotfish.monitor.prices import DAY, daily_points
from pilotfish.operations.choice import choose
from pilotfish.operations.declaration import operation
from pilotfish.operations.export.selection import read_since
from pilotfish.operations.search_box import matcher, searchable
from pilotfish.operations.types import Limit, Next, Time, cursor, iso
from pilotfish.runtime.errors import InputError, NotFoundError, Problem
from pilotfish.storage.errors import Unavailable
from pilotfish.storage.records.offers import BUCKET_ID, Bucket, MatchedBy, Offer
from pilotfish.storage.records.prices import PricePoint
from pilotfish.urls.url import domain_of

MAX_SEARCH_LENGTH = 500
_EFFORT_OF_A_REQUEST, _EFFORT_OF_A_LOOKUP = 40_000, 20  # where searching one bucket is 1
_OFFERS_AT_ONCE = 10_000  # so many that their rows can be read by range
_CATCH_UP_SECONDS = 20
_MOST_WARNINGS = 10

_NO_CURRENCY = '"{}" has offers in no known currency, which are not compared with its others'
_TOO_MANY = f'"{{}}" has more than {MAX_OFFERS} offers, so its dearest are listed apart and not compared'


class PriceRecord(TypedDict):
    date: NotRequired[Annotated[str, Meta(description="The day, in UTC. Only with `daily`.")]]
    group: str
    product: Annotated[str, Meta(description="The name that most of its group's offers use.")]
    name: str
    domain: str
    url: str
    listing: Annotated[str | None, Meta(description="The URL of the listing, if the offer is its item.")]
    price: float | None
    price_currency: str | None
    in_stock: Annotated[bool | None, Meta(description="Null if the shop does not say.")]
    checked_at: Time
    problem: Annotated[str | None, Meta(description="Why the checks after `checked_at` have failed.")]
    matched_by: MatchedBy | None
    changed_at: Annotated[Time, Meta(description="Since when it has had this price and stock.")]
    cheapest_since: Annotated[Time | None, Meta(description="Null unless it is its group's cheapest now.")]


class Prices(TypedDict):
    prices: list[PriceRecord]
    warnings: list[str]
    next: Next


@dataclass(frozen=True)
class PriceQuery:
    search: str = ""
    tags: Sequence[str] = ()
    domains: Sequence[str] = ()
    cheapest: bool = False
    daily: bool = False
    since: float = 0


@operation("GET prices")
def list_prices(
    app: AppContext,
    search: Annotated[str, Meta(description="Only products with all these words in a name or code.")] = "",
    tag: Annotated[str, Meta(description="Only the offers of targets with this tag.")] = "",
    domain: Annotated[str, Meta(description="Only this domain's offers.")] = "",
    cheapest: Annotated[bool, Meta(description="Only the lowest in stock, for each currency.")] = False,
    daily: Annotated[bool, Meta(description="A record for each offer and day.")] = False,
    since: Annotated[
        str, Meta(description="A time, or an age such as 30d: only the days or changes since.")
    ] = "",
    after: Annotated[str, cursor(BUCKET_ID)] = "",
    limit: Limit = 100,
) -> Prices:
    """List offers by product, each with its price. The last product is given whole, even past the limit."""
    start = read_since(since, time.time()) if since else 0
    query = PriceQuery(
        search, wanted_tags([tag] if tag else []), [domain] if domain else [], cheapest, daily, start
    )
    reader = PriceReader(app, query, until=time.time() + _CATCH_UP_SECONDS)
    found: list[PriceRecord] = []
    parts = reader.by_bucket(after, offers_at_once=limit, most_effort=_EFFORT_OF_A_REQUEST)
    for id, records in parts:
        found += records
        after = id
        if len(found) >= limit:
            break
    return {"prices": found, "warnings": reader.warnings, "next": None if after == reader.last else after}


class PriceReader:
    """Answers one query. It reads the index a part at a time, so its memory does not grow with it."""

    def __init__(self, app: AppContext, query: PriceQuery, until: float = math.inf) -> None:
        if len(query.search) > MAX_SEARCH_LENGTH:
            raise InputError(Problem(f"longer than {MAX_SEARCH_LENGTH} characters", "search"))
        self._app, self._query, self._now = app, query, time.time()
        self._domains, self._matches = {*map(domain_of, query.domains)}, matcher(query.search)
        self._sources = Sources(app)
        self.warnings: list[str] = []
        self.last: str | None = None  # the id of the index's last bucket, once that has been read
        if unknown := sorted(self._domains - app.registry.some(self._domains).keys()):
            raise NotFoundError(*(f"nothing is stored for {name}" for name in unknown))
        if query.tags:
            choose(app, (), query.tags)
        if not catch_up(app, until):
            raise Unavailable("the stored prices are still being indexed; ask again to go on")

    def __iter__(self) -> Iterator[PriceRecord]:
        return chain.from_iterable(records for _, records in self.by_bucket("", _OFFERS_AT_ONCE))

    def by_bucket(
        self, after: str, offers_at_once: int, most_effort: float = math.inf
    ) -> Iterator[tuple[str, Iterable[PriceRecord]]]:
        """Each bucket's id and records. The last part has none, and says how far the search came."""
        wanted: list[tuple[str, list[Group]]] = []
        offers = effort = 0
        size = 1000 if self._query.search or self._domains else min(1000, offers_at_once + 1)
        for bucket in self._app.offers.buckets(after, size):
            if effort >= most_effort:
                break
            if offers >= offers_at_once:
                yield from self._records_of(wanted)
                wanted, offers = [], 0
            after, groups = bucket.id, self._groups_in(bucket)
            found = sum(len(group.offers) for group in groups)
            wanted += [(after, groups)] if groups else []
            offers, effort = offers + found, effort + 1 + _EFFORT_OF_A_LOOKUP * found
        else:
            self.last = after
        yield from self._records_of(wanted)
        yield after, ()

    def _groups_in(self, bucket: Bucket) -> list[Group]:
        """A product is found by any of its shops' names for it."""
        offers = bucket.offers.values()
        found = {each.id for each in offers if not self._query.search or self._matches(_text_of(each))}
        if not found or not any(map(self._is_in_domain, offers)):
            return []
        groups = (group for group in groups_of(offers) if any(each.id in found for each in group.offers))
        return sorted(groups, key=lambda group: group.name)

    def _is_in_domain(self, offer: Offer) -> bool:
        return not self._domains or offer.domain in self._domains

    def _records_of(
        self, wanted: Sequence[tuple[str, list[Group]]]
    ) -> Iterator[tuple[str, Iterable[PriceRecord]]]:
        offers = (offer for _, groups in wanted for group in groups for offer in group.offers)
        sources = self._sources.of(filter(self._is_in_domain, offers))
        for id, groups in wanted:
            yield id, chain.from_iterable(self._compare(group, sources) for group in groups)

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(warning)

    def _compare(self, group: Group, sources: Mapping[str, Source]) -> Iterable[PriceRecord]:
        query = self._query
        if group.offers[0].is_surplus:
            self._warn(_TOO_MANY.format(group.name))
            if query.cheapest:
                return ()
        has_currency = {bool(each.point.currency) for each in group.offers if each.point.price is not None}
        if has_currency == {True, False}:
            self._warn(_NO_CURRENCY.format(group.name))
        chosen = {
            offer.id: source
            for offer in group.offers
            if (source := sources.get(offer.id))
            and (not query.tags or any(has_tag(each.settings.tags, query.tags) for each in source.owners))
        }
        comparison = _Comparison(group, chosen, self._now)
        return comparison.by_day(query) if query.daily else comparison.at_present(query)


@dataclass
class _Comparison:
    group: Group
    sources: Mapping[str, Source]  # of the offers that the query chose
    now: float

    def at_present(self, query: PriceQuery) -> Iterator[PriceRecord]:
        points = {id: each.points[-1] for id, each in self.sources.items() if each.is_on_offer(self.now)}
        shown = self._in_order(points, query)
        return (self._record(id, point) for id, point in shown if point.at >= query.since)

    def by_day(self, query: PriceQuery) -> Iterator[PriceRecord]:
        days: defaultdict[int, dict[str, PricePoint]] = defaultdict(dict)
        for id, source in self.sources.items():
            history = source.history(self.now)
            # On the day that it goes, an offer is listed, but is not that day's cheapest.
            for day, point in daily_points(
                history, query.since, self.now, to_days_end=query.cheapest
            ).items():
                days[day][id] = point
        for day, points in sorted(days.items()):
            date = iso(day * DAY)[:10]
            yield from (
                cast(PriceRecord, {"date": date, **self._record(*each)})
                for each in self._in_order(points, query)
            )

    def _in_order(self, points: Mapping[str, PricePoint], query: PriceQuery) -> list[tuple[str, PricePoint]]:
        ids = cheapest(points).values() if query.cheapest else points
        return sorted(
            ((id, points[id]) for id in ids), key=lambda each: (each[1].currency or "", rank(each[1]))
        )

    def _record(self, id: str, point: PricePoint) -> PriceRecord:
        record = self._unpriced[id].copy()
        record["price"], record["price_currency"], record["in_stock"] = point[1:]
        record["changed_at"] = iso(point.at)
        return record

    @cached_property
    def _unpriced(self) -> dict[str, PriceRecord]:
        """What is the same in each of an offer's records."""
        group, sources = self.group, self.sources
        since = cheapest_since({id: each.history(self.now) for id, each in sources.items()})
        name, offers = group.name, [offer for offer in group.offers if offer.id in sources]
        current = [offer for offer in offers if sources[offer.id].is_on_offer(self.now)]
        product = commonest_name(current) or commonest_name(offers) or name
        return {
            offer.id: {
                "group": name,
                "product": product,
                "name": offer.name,
                "domain": offer.domain,
                "url": offer.url,
                "listing": sources[offer.id].listing or None,
                "price": None,
                "price_currency": None,
                "in_stock": None,
                "checked_at": iso(sources[offer.id].checked_at),
                "problem": sources[offer.id].problem or None,
                "matched_by": group.matched_by(offer),
                "changed_at": "",
                "cheapest_since": iso(since[offer.id]) if offer.id in since else None,
            }
            for offer in offers
        }


def _text_of(offer: Offer) -> str:
    return searchable(offer.domain, offer.name, offer.group, offer.codes, offer.keys.get("gtin"), offer.url)
