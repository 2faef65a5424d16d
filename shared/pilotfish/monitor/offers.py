"""Which offers are for the same product, and which of them is the cheapest."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from pilotfish.extract.products.identifiers import read_gtin, unless_placeholder
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.offers import MatchedBy, Offer
from pilotfish.storage.records.prices import PricePoint

MAX_OFFERS = 200  # in a group
STRONGEST_FIRST: tuple[MatchedBy, ...] = get_args(MatchedBy)
CERTAIN: tuple[MatchedBy, ...] = ("group", "gtin")  # enough to alert by

_MAX_TEXT, _MAX_URL = 300, 1_000
_PLAIN = str.maketrans(dict.fromkeys("™®©\u00ad\u200b", "") | dict.fromkeys("‐‑‒–—−", "-"))
# Beside a digit these can tell products apart, as in 1.5, 1/2, -2 and 12".
_PUNCTUATION = re.compile(r"""[;!?()\[\]{}|_“„«»]|(?<!\d)[.,:/'"‘’”]|[.,:/](?!\d)|(?<=\S)-|-(?!\d)""")


def normalised(name: str) -> str:
    """Without the differences that are only typography: case, spacing and punctuation."""
    name = unicodedata.normalize("NFKC", name.translate(_PLAIN)).casefold()
    return " ".join(_PUNCTUATION.sub(" ", name).split())


def gtin_in(fields: Fields) -> str | None:
    return read_gtin(_text(fields.get("gtin")), "isbn")


def offer_from(domain: str, row: str, url: str, fields: Fields, point: PricePoint, group: str) -> Offer:
    name, brand, mpn, sku = (_text(fields.get(each)) for each in ("name", "brand", "mpn", "sku"))
    name = name or _text(fields.get("title"))
    is_model = unless_placeholder(brand) and unless_placeholder(mpn)
    keys: dict[MatchedBy, str | None] = {
        "group": group.casefold(),
        "gtin": gtin_in(fields),
        "mpn": is_model and f"{normalised(brand)} {re.sub('[ -]', '', mpn.casefold())}",
        "name": normalised(name) if len(name) < _MAX_TEXT else "",  # or what was cut off might differ
    }
    known = {kind: key for kind, key in keys.items() if key}
    codes = " ".join(filter(None, (brand, mpn, sku)))
    return Offer(domain, row, url[:_MAX_URL], name, point, known, group, codes)


@dataclass
class Group:
    """The offers for one product."""

    offers: list[Offer]

    @property
    def name(self) -> str:
        """Its user's name for it, or else the strongest key that it has."""
        for kind in STRONGEST_FIRST:
            names = (
                each.group if kind == "group" else each.name if kind == "name" else each.keys[kind]
                for each in self.offers
                if kind in each.keys
            )
            if name := min(names, default=""):
                return name
        return self.offers[0].url

    def matched_by(self, offer: Offer) -> MatchedBy | None:
        """The strongest key that it shares with another offer or, if it is alone, that it has."""
        others = [each.keys for each in self.offers if each is not offer]
        shared = (kind for kind, key in offer.keys.items() if any(key == keys.get(kind) for keys in others))
        return None if offer.is_surplus else next(shared, next(iter(offer.keys), None))

    def has(self, kind: MatchedBy) -> bool:
        return any(kind in offer.keys for offer in self.offers)


def groups_of(offers: Iterable[Offer], kinds: Sequence[MatchedBy] = STRONGEST_FIRST) -> list[Group]:
    """Join the offers by each kind of key in turn. The order in which they come makes no difference.

    A weaker key never joins what a stronger one tells apart, such as two GTINs under one name. An offer that
    could then belong to either joins neither.
    """
    offers = sorted(offers, key=lambda offer: offer.id)
    group_of = {offer.id: Group([offer]) for offer in offers}
    for place, kind in enumerate(kinds):
        by_key: defaultdict[str, list[str]] = defaultdict(list)
        for offer in offers:
            if kind in offer.keys:
                by_key[offer.keys[kind]].append(offer.id)
        for _, ids in sorted(by_key.items()):
            groups = _distinct(group_of[each] for each in ids)
            for stronger in kinds[:place]:
                if sum(group.has(stronger) for group in groups) > 1:
                    groups = [group for group in groups if not group.has(stronger)]
            for other in groups[1:]:
                groups[0].offers += other.offers
                group_of |= dict.fromkeys((offer.id for offer in other.offers), groups[0])
    return _distinct(group_of.values())


def commonest_name(offers: Iterable[Offer]) -> str:
    """The name that most of them use, and among equals the first in the alphabet. Prices play no part."""
    spellings = Counter(offer.name for offer in offers if offer.name)
    uses = Counter(map(normalised, spellings.elements()))
    return min(
        spellings,
        key=lambda name: (-uses[normalised(name)], normalised(name), -spellings[name], name),
        default="",
    )


def rank(point: PricePoint) -> tuple[bool, float, float]:
    """Cheapest first, and what cannot be bought last. Of two equal prices, the earlier one comes first."""
    return not point.can_be_bought, point.price or 0, point.at


def cheapest(points: Mapping[str, PricePoint]) -> dict[str | None, str]:
    """For each currency, the id of the lowest offer that can be bought."""
    ranked = sorted(points.items(), key=lambda each: (rank(each[1]), each[0]), reverse=True)
    return {point.currency: id for id, point in ranked if point.can_be_bought}


def cheapest_since(histories: Mapping[str, Sequence[PricePoint]]) -> dict[str, float]:
    """For each offer that is the cheapest at the end of these histories, when it became so."""
    changes = [(point, id) for id, points in histories.items() for point in points]
    held: dict[str, PricePoint] = {}
    since: dict[str, float] = {}
    for point, id in sorted(changes, key=lambda change: change[0].at):
        held[id] = point
        if id in since or point.can_be_bought:
            since = {each: since.get(each, point.at) for each in cheapest(held).values()}
    return since


def shown_amount(price: float | None) -> str:
    return "" if price is None else f"{price:,.2f}" if round(price, 2) == price else f"{price:,}"


def shown_price(point: PricePoint) -> str:
    return f"{shown_amount(point.price)} {point.currency or ''}".strip()


def _distinct(groups: Iterable[Group]) -> list[Group]:
    return list({id(group): group for group in groups}.values())


def _text(value: object) -> str:
    is_text = isinstance(value, str | int) and not isinstance(value, bool)
    return " ".join(str(value).split())[:_MAX_TEXT] if is_text else ""
