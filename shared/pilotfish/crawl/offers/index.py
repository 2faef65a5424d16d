"""Keeping the index of offers: putting each with those that may be the same product, and taking it out."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import TypeVar

from pilotfish.context import AppContext
from pilotfish.crawl.offers.rules import Before, alerts_between, baseline
from pilotfish.crawl.offers.sources import Sources
from pilotfish.monitor.offers import CERTAIN, MAX_OFFERS, groups_of, normalised, rank
from pilotfish.storage.errors import Busy, Conflict, Missing
from pilotfish.storage.records.offers import Bucket, IndexChange, Offer, OfferChange, key_ids
from pilotfish.storage.records.outbox import Outbox

Step = TypeVar("Step")

_ROWS_PER_COMMIT = 75  # one more offer adds at most 17, and a transaction holds 100
_OFFERS_AHEAD = 20
_ROWS_PER_STEP = 500
_PATIENCE_SECONDS = 30
# A name that hundreds of different products share must not draw them all into one row.
_LARGEST_BY_WEAK_KEYS = 2 * MAX_OFFERS


def update_index(app: AppContext, domain: str, changes: Sequence[OfferChange]) -> None:
    """Apply a domain's changes in order, and store the alerts that they cause. It is safe to repeat."""
    sources = Sources(app)
    for is_news, alike in groupby(changes, lambda change: change.is_news):
        _put_all(app, sources, domain, [change.offer for change in alike], is_news=is_news)


def forget_offers(app: AppContext, domain: str, ids: Iterable[str]) -> None:
    sources, remaining = Sources(app), iter(ids)

    def forget(waiting: Sequence[str]) -> int:
        update = _Update(app, sources)
        update.rows.read_ahead(waiting[:_OFFERS_AHEAD])
        done = 0
        while done < len(waiting) and len(update.rows) < _ROWS_PER_COMMIT:
            update.remove(waiting[done])
            done += 1
        update.commit(domain, is_news=False)
        return done

    while part := list(islice(remaining, _ROWS_PER_STEP)):
        _in_transactions(part, forget)


def add_offers(app: AppContext, sources: Sources, domain: str, offers: Sequence[Offer]) -> None:
    """Those that the index lacks. They have revision 0, so none replaces what a run has sent."""
    _put_all(app, sources, domain, offers, is_news=False)


def _put_all(
    app: AppContext, sources: Sources, domain: str, offers: Sequence[Offer], *, is_news: bool
) -> None:
    def put(waiting: Sequence[Offer]) -> int:
        update, done = _Update(app, sources), set[str]()
        for place, offer in enumerate(waiting):
            # Each price of one offer is judged alone, but all the items of a listing change together.
            if offer.id in done or len(update.rows) >= _ROWS_PER_COMMIT:
                break
            if place % _OFFERS_AHEAD == 0:
                update.read_ahead(waiting[place : place + _OFFERS_AHEAD])
            update.put(offer)
            done.add(offer.id)
        update.commit(domain, is_news=is_news)
        return len(done)

    _in_transactions(offers, put)


def _in_transactions(steps: Sequence[Step], take: Callable[[Sequence[Step]], int]) -> None:
    """`take` commits as many of the first steps as it can, and returns how many."""
    most, give_up_at = len(steps), time.time() + _PATIENCE_SECONDS
    while steps:
        try:
            steps = steps[take(steps[:most]) :]
            most, give_up_at = len(steps), time.time() + _PATIENCE_SECONDS
        except (Conflict, Missing):  # another domain has written one of the rows
            if time.time() > give_up_at:
                raise Busy("the index of offers is too contended to update", "", 0) from None
            most = max(1, min(most, 2 * _OFFERS_AHEAD) // 2)
            time.sleep(random.uniform(0, 0.05))


class _Update:
    """One transaction on the index."""

    def __init__(self, app: AppContext, sources: Sources) -> None:
        sources.begin_transaction()
        self.rows, self._sources = IndexChange(app.offers), sources
        self._before: dict[str, Offer] = {}  # what the changed buckets held
        self._buckets: list[Bucket] = []

    def read_ahead(self, offers: Sequence[Offer]) -> None:
        self.rows.read_ahead([offer.id for offer in offers])
        new = (offer for offer in offers if self.rows.bucket_of(offer.id) is None)
        self.rows.read_ahead({id for offer in new for id in key_ids(offer)})

    def put(self, offer: Offer) -> None:
        bucket = self.rows.bucket_of(offer.id)
        known = bucket.offers.get(offer.id) if bucket else None
        if bucket is None or known is None:
            if offer.point.is_offered or not offer.revision:  # one that is stored has its history to show
                self._place(replace(offer))
        elif known.revision < offer.revision:
            if not offer.point.is_offered:  # its page no longer says what it was
                offer = replace(known, point=offer.point, revision=offer.revision, is_surplus=False)
            is_same_group = all(offer.keys.get(kind) == known.keys.get(kind) for kind in CERTAIN)
            offer = replace(
                offer, was_cheapest=known.was_cheapest if is_same_group and offer.rule_of else None
            )
            if offer.keys == known.keys and not known.is_surplus:
                self._open(bucket).offers[offer.id] = offer
            else:
                self.remove(offer.id)
                self._place(offer)

    def remove(self, id: str) -> None:
        if (bucket := self.rows.bucket_of(id)) and id in bucket.offers:
            offer = self._open(bucket).offers.pop(id)
            kept = {key for other in bucket.offers.values() for key in key_ids(other)}
            unused = [key for key in key_ids(offer) if key not in kept and self.rows.bucket_of(key) is bucket]
            self.rows.point([id, *unused], None)

    def commit(self, domain: str, *, is_news: bool) -> None:
        outbox, before = Outbox(()), Before(self._before)
        for bucket in self._buckets:
            if any(each.rule_of for each in bucket.offers.values()):
                after = list(bucket.offers.values())
                if is_news:
                    alerts_between(before, after, self._sources, outbox)
                else:
                    baseline(before, after, self._sources)
        self.rows.commit(domain, outbox.everything())

    def _open(self, bucket: Bucket) -> Bucket:
        """Call it before changing the bucket."""
        if not any(bucket is each for each in self._buckets):
            self._buckets.append(bucket)
            self._before |= bucket.offers
            self.rows.save(bucket)
        return bucket

    def _place(self, offer: Offer) -> None:
        """Put it with all that share one of its keys."""
        bucket, keys = None, key_ids(offer)
        for kind, key in zip(offer.keys, keys, strict=True):
            if (other := self.rows.bucket_of(key)) is None or other is bucket:
                continue
            size = len(other.offers) + (len(bucket.offers) if bucket else 0)
            if kind in CERTAIN or key == keys[0] or size < _LARGEST_BY_WEAK_KEYS:
                self._open(other)
                if bucket is None:
                    bucket = other
                else:
                    self.rows.merge(bucket, other)
        bucket = bucket or self._new_bucket(offer)
        bucket.offers[offer.id] = offer
        self.rows.point([offer.id, *(key for key in keys if self.rows.bucket_of(key) is None)], bucket)
        if len(bucket.offers) > MAX_OFFERS:
            self._make_room(bucket, offer)

    def _make_room(self, bucket: Bucket, newcomer: Offer) -> None:
        """A full group sets its dearest offer aside, so that its cheapest is still known."""
        group = next(each for each in groups_of(bucket.offers.values()) if newcomer in each.offers)
        if len(group.offers) > MAX_OFFERS:
            followed = self._sources.followed(group.offers)
            surplus = max(group.offers, key=lambda each: (each.id not in followed, rank(each.point)))
            self.remove(surplus.id)
            alone = self._new_bucket(surplus)
            alone.offers[surplus.id] = replace(surplus, is_surplus=True)
            self.rows.point([surplus.id], alone)

    def _new_bucket(self, offer: Offer) -> Bucket:
        return self._open(self.rows.new_bucket(normalised(offer.group or offer.name)))
