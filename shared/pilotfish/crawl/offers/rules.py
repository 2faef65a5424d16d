"""The conditions "becomes cheapest" and "no longer cheapest", which any offer of a group can set off."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pilotfish.crawl.offers.sources import Sources
from pilotfish.model.conditions import BECOMES_CHEAPEST, NO_LONGER_CHEAPEST, group_verbs
from pilotfish.monitor.offers import CERTAIN, groups_of, rank, shown_price
from pilotfish.monitor.prices import as_fields
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.offers import Offer
from pilotfish.storage.records.outbox import Outbox


@dataclass(frozen=True)
class Before:
    """What all the buckets that one transaction changes held, since an offer may move between them."""

    offers: Mapping[str, Offer]

    @cached_property
    def group_of(self) -> Mapping[str, Sequence[Offer]]:
        groups = groups_of(self.offers.values(), CERTAIN)
        return {offer.id: group.offers for group in groups for offer in group.offers}


@dataclass(frozen=True)
class _Contest:
    """One target's offers and the others of their group, at one moment."""

    ours: Sequence[Offer]
    others: Sequence[Offer]
    followed: Collection[str]  # the ids of the offers whose prices can be believed

    @classmethod
    def of(cls, group: Sequence[Offer], ours: Collection[str], followed: Collection[str]) -> "_Contest":
        return cls(
            [each for each in group if each.id in ours],
            [each for each in group if each.id not in ours],
            followed,
        )

    @cached_property
    def own(self) -> Offer:
        """The best of the target's offers or, if none can be bought, the one that changed last."""
        best = min(filter(self.can_be_bought, self.ours), key=_order, default=None)
        return best or max(self.ours, key=lambda each: each.point.at)

    @cached_property
    def best_rival(self) -> Offer | None:
        rivals = (each for each in self.others if self.can_be_bought(each) and self.is_rival(each))
        return min(rivals, key=_order, default=None)

    @property
    def is_won(self) -> bool:
        rival = self.best_rival
        return self.can_be_bought(self.own) and (rival is None or _order(self.own) < _order(rival))

    @property
    def was_won(self) -> bool | None:
        """As the target last saw it. None if it has not."""
        return next((each.was_cheapest for each in self.ours if each.was_cheapest is not None), None)

    def remember(self, is_won: bool) -> None:
        for offer in self.ours:
            offer.was_cheapest = is_won

    def can_be_bought(self, offer: Offer) -> bool:
        return offer.point.can_be_bought and offer.id in self.followed

    def is_rival(self, offer: Offer) -> bool:
        """A listing's item and the page that it links to are one offer, seen at two times."""
        own = self.own
        is_itself = offer.url == own.url and offer.is_item != own.is_item
        has_prices = offer.point.price is not None and own.point.price is not None
        return not is_itself and (offer.point.currency == own.point.currency or not has_prices)


def baseline(before: Before, after: Sequence[Offer], sources: Sources) -> None:
    """Take in a change that no shop made, such as a target that was added or edited."""
    for old, new in _contests(before, after, sources):
        is_as_before = old is not None and old.is_won == new.is_won
        new.remember(new.was_won if is_as_before and new.was_won is not None else new.is_won)


def alerts_between(before: Before, after: Sequence[Offer], sources: Sources, outbox: Outbox) -> None:
    """Tell each target if its place has changed, now or since it was last told.

    It can change with no update, as when a rival is removed or goes unchecked.
    """
    for old, new in _contests(before, after, sources):
        shop, known = sources.shop(new.own.domain), sources.kept(new.ours)
        owners = {each.key: each for offer in new.ours if (its := known[offer.id]) for each in its.owners}
        active = [each for each in owners.values() if not each.is_idle and group_verbs(each.settings.when)]
        if shop is None or not active:
            continue  # the paused are told when they resume
        has_moved, verb = _has_moved(old, new), BECOMES_CHEAPEST if new.is_won else NO_LONGER_CHEAPEST
        new.remember(new.is_won)
        asking = [each for each in active if verb in group_verbs(each.settings.when)]
        if has_moved and asking and (rival := _rival_to_name(old, new)):
            addresses = dict.fromkeys(address for each in asking for address in each.settings.notify)
            shop.targets.send_alert(_alert(new, rival, before.offers, after), addresses, asking, outbox)


def _has_moved(old: _Contest | None, new: _Contest) -> bool:
    if old is None:  # a product that its shop has just added
        return new.is_won
    if new.was_won is None:
        return False
    # If its own page has moved, the earlier one no longer counts, and says nothing of how it stood.
    could_tell = old.own.id in old.followed
    return new.is_won != new.was_won or (could_tell and new.is_won != old.is_won)


def _contests(
    before: Before, after: Sequence[Offer], sources: Sources
) -> Iterator[tuple[_Contest | None, _Contest]]:
    """For each target with a rule in each group, how it stood, if it was there, and how it stands."""
    earlier = before.group_of
    for group in groups_of(after, CERTAIN):
        by_target: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for offer in (each for each in group.offers if each.rule_of):
            by_target[offer.domain, offer.rule_of].add(offer.id)
        for ours in by_target.values():
            was = next((earlier[id] for id in sorted(ours) if id in earlier), [])
            followed = sources.followed([*group.offers, *was])
            yield _Contest.of(was, ours, followed) if was else None, _Contest.of(group.offers, ours, followed)


def _rival_to_name(old: _Contest | None, new: _Contest) -> Offer | None:
    """The one that it has overtaken, or that has overtaken it. None if it has no rival."""
    overtaken = old.best_rival if old and new.is_won and not old.is_won else None
    now = next((each for each in new.others if overtaken and each.id == overtaken.id), None)
    rivals = (each for each in new.others if new.is_rival(each))
    return now or new.best_rival or max(rivals, key=lambda each: each.point.at, default=None)


def _alert(contest: _Contest, rival: Offer, before: Mapping[str, Offer], after: Sequence[Offer]) -> Alert:
    own, kind = contest.own, "became_cheapest" if contest.is_won else "no_longer_cheapest"

    def described(offer: Offer) -> str:
        if not offer.point.is_offered or offer.id not in contest.followed:
            last = before.get(offer.id, offer).point
            return f"{offer.domain} no longer offers it" + f" (it was {shown_price(last)})" * bool(last.price)
        if offer.point.can_be_bought:
            return f"{offer.domain} asks {shown_price(offer.point)}"
        return f"{offer.domain} is sold out" + f" (at {shown_price(offer.point)})" * bool(offer.point.price)

    news = "Now the cheapest" if contest.is_won else "No longer the cheapest"
    return Alert(
        alert_id(kind, own.id, sorted((each.id, each.revision) for each in after)),
        kind,
        own.url,
        own.name,
        f"{news}: {described(own)}, and {described(rival)}. See {rival.url}",
        "",
        time.time(),
        _fields(own, rival),
        _fields(before.get(own.id, own), before.get(rival.id, rival)),
    )


def _fields(own: Offer, rival: Offer) -> Fields:
    theirs = {"domain": rival.domain, "url": rival.url, **as_fields(rival.point)}
    return {
        "name": own.name,
        **as_fields(own.point),
        **{f"rival_{name}": each for name, each in theirs.items()},
    }


def _order(offer: Offer) -> tuple[object, ...]:
    return *rank(offer.point), offer.id
