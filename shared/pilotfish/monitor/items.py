"""How one whole pass over a listing differs from the last, and which alerts that deserves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import compared_fields
from pilotfish.monitor.conditions import conditions_met, with_earlier_lows
from pilotfish.monitor.diff import readable_diff
from pilotfish.monitor.prices import item_prices
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import Fields, small_fields
from pilotfish.storage.records.items import ChangeKind, Index, ItemRow, short_hash

if TYPE_CHECKING:
    from pilotfish.extract.templates.items import ItemRules

GONE = ""  # in place of a digest
_MESSAGES = {"added": "New in {}", "changed": "Changed in {}", "gone": "Gone from {}"}


def digest_of(fields: Fields, rules: TargetSettings) -> str:
    return compared_fields(fields, rules).digest[:12]


def index_of(items: "ItemRules", found: Mapping[str, Fields], rules: TargetSettings) -> Index:
    """The digests of the items that were found, and how they were read."""
    shape = items.shape
    if rules.remove:
        shape[""] += short_hash(repr(rules.remove))
    if rules.render != "never":  # a change of mode starts a new baseline
        shape = {name: f"{each} rendered" for name, each in shape.items()}
    for name in {name for item in found.values() for name in item if _has_route(item[name])} & {*shape}:
        shape[name] += " routed"  # an index from format 1 has these links without their routes
    return Index(shape, {short_hash(key): digest_of(fields, rules) for key, fields in found.items()})


def _has_route(value: object) -> bool:
    return isinstance(value, str) and value.startswith("http") and ("#/" in value or "#!" in value)


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """The new digest of each item that has come or changed, in the listing's order, and then those GONE."""
    changed = {item_hash: digest for item_hash, digest in new.items() if old.get(item_hash) != digest}
    return changed | {item_hash: GONE for item_hash in old if item_hash not in new}


@dataclass(frozen=True)
class Comparability:
    """How far a pass can be compared with the last one, which may have used another template."""

    same_items: bool  # items are picked as before, so a new or missing one is a real change
    changed_fields: frozenset[str] = frozenset()  # the fields that the template now reads differently
    was_broken: bool = False  # the last check failed, so the new template is a repair

    @classmethod
    def between(cls, old: Index | None, new: Index, *, was_broken: bool) -> "Comparability":
        if old is None:
            return cls(same_items=False)
        changed = frozenset(
            name for name in old.shape | new.shape if old.shape.get(name) != new.shape.get(name)
        )
        is_repair = was_broken and not old.digests.keys().isdisjoint(new.digests)
        return cls("" not in changed or is_repair, changed - {""}, is_repair)

    @property
    def has_same_prices(self) -> bool:
        """Whether a price that has come, gone or changed is the shop's doing."""
        return self.same_items and self.changed_fields.isdisjoint(("price", "price_currency", "in_stock"))

    def comparable(self, fields: Fields, other: Fields) -> Fields:
        return {
            name: value
            for name, value in fields.items()
            if self.changed_fields.isdisjoint((name, name.removesuffix("_currency")))
            or (self.was_broken and name in other and _kind(value) is _kind(other[name]))
        }


SAME = Comparability(same_items=True)


def take_item(
    item: ItemRow,
    fields: Fields | None,
    rules: TargetSettings,
    now: float,
    comparability: Comparability = SAME,
) -> list[Alert]:
    """Add a version to the item if it has changed, and return its alerts. `fields` is None if it is gone."""
    old = item.current.fields if item.is_listed else None
    if old == fields:
        return []
    item.prices = item_prices(item)  # before a version leaves
    earlier = [(each.at, each.fields) for each in item.versions]
    change: ChangeKind = "gone" if fields is None else "added" if old is None else "changed"
    before, after = old or {}, fields or {}
    if change == "changed":
        before, after = comparability.comparable(before, after), comparability.comparable(after, before)
    old_text, new_text = compared_fields(before, rules), compared_fields(after, rules)
    if change == "changed" and before == after:  # only the template reads it in another way
        item.current.fields = fields or {}
        return []
    item.add_version(now, change, fields or old or {}, rules.history)
    if old_text.digest == new_text.digest if change == "changed" else not comparability.same_items:
        return []
    met: list[str] = []
    if fields is not None:
        past = with_earlier_lows(rules.when, item.past, earlier, item.prices.points if item.prices else ())
        met, item.past = conditions_met(rules.when, before, after, old_text.text, new_text.text, past, now)
    if rules.when and not met:
        return []
    shown, kind = item.current.fields, f"item_{change}"
    alert = Alert(
        alert_id(kind, item.row_key, item.first_seen_at, item.current.number),
        kind,
        link_of(shown) or item.url,
        str(shown.get("name") or shown.get("title") or item.key)[:500],
        _MESSAGES[change].format(item.url) + (f" ({'; '.join(met)})" if met else ""),
        readable_diff(old_text.text, new_text.text),
        now,
        small_fields(shown),
        small_fields(old or {}),
        item.key,
        item.url,
    )
    return [alert]


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


def link_of(fields: Fields) -> str:
    links = (fields.get(name) for name in ("url", "link"))
    return next(
        (link for link in links if isinstance(link, str) and link.startswith(("http://", "https://"))), ""
    )
