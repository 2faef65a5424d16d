"""Keeping an offer's price history, and reading it by day."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from pilotfish.extract.products.stock import read_stock
from pilotfish.extract.values import currency_code, read_price
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.schedule import longest_interval
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import ItemRow
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.prices import KEEP_PRICES_SECONDS, PriceHistory, PricePoint

DAY = 86_400
_MAX_POINTS = 3_000  # twice what two years of thinned days take
_FRESH_SECONDS, _FRESH_INTERVALS = 7 * DAY, 3
_GONE_AFTER_MISSES = 3
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def point_in(fields: Fields, at: float) -> PricePoint:
    """What a page's or an item's fields offer."""
    if "price" not in fields:
        return PricePoint(at)
    amount, currency = read_price(fields["price"], machine=True) or (None, None)
    declared, in_stock = fields.get("price_currency"), read_stock(fields.get("in_stock"))
    if in_stock is None and (is_sold_out := _FLAGS.get(str(fields.get("sold_out")).lower())) is not None:
        in_stock = not is_sold_out
    if amount is None or not math.isfinite(amount):
        return PricePoint(at, in_stock=False) if in_stock is False else PricePoint(at)
    if isinstance(declared, str) and declared:
        currency = currency_code(declared) or declared[:10]
    return PricePoint(at, amount, currency, in_stock)


def is_long_unchecked(checked_at: float, settings: TargetSettings, now: float) -> bool:
    age = now - checked_at
    return age > _FRESH_SECONDS and age > _FRESH_INTERVALS * longest_interval(settings)


def page_prices(row: PageRow) -> PriceHistory | None:
    """Its price history, which is made from its versions if it has none yet. None if it is no offer."""
    if row.prices is not None or not any("price" in version.fields for version in row.versions):
        return row.prices
    history = _history_of(point_in(each.fields, each.at) for each in row.versions if not each.problem)
    if history is not None:
        found_at = row.visited_at if shows_offer(row) else None
        history.checked_at = max(history.points[-1].at, found_at or 0)
        if row.is_gone:
            add_point(history, PricePoint(history.checked_at))
    return history


def item_prices(item: ItemRow) -> PriceHistory | None:
    """Likewise."""
    return item.prices or _history_of(
        point_in({} if each.change == "gone" else each.fields, each.at) for each in item.versions
    )


def shows_offer(row: PageRow) -> bool:
    """Whether the page's last answer was read, and had a price."""
    is_read = row.state == "visited" and not row.template_error
    return is_read and row.baseline is not None and point_in(row.baseline.fields, 0).is_offered


def record_visit(row: PageRow, settings: TargetSettings, now: float) -> bool:
    """Bring the page's price history up to date with its row. Returns whether the shop changed the offer."""
    history, version = row.prices, row.baseline
    if history is None:
        row.prices = page_prices(row)
        return False
    last = history.points[-1]
    if version is None or not shows_offer(row):
        if row.state == "visited" and not row.template_error and version and "price" not in version.fields:
            add_point(history, PricePoint(now))  # its target no longer reads a price
            return False
        history.misses += row.status != "failed"  # an outage says nothing of the offer
        return (row.is_gone or history.misses >= _GONE_AFTER_MISSES) and add_point(history, PricePoint(now))
    checked_at, is_new_version = row.visited_at or now, version.at > history.checked_at
    if is_long_unchecked(history.checked_at, settings, checked_at):
        add_point(history, PricePoint(history.checked_at))
    history.checked_at, history.misses = max(checked_at, version.at), 0
    point = point_in(version.fields, history.checked_at)
    if history.points[-1].is_offered and not is_new_version:  # at most, the same body is read in a better way
        history.points[-1] = point._replace(at=last.at)
        return False
    return add_point(history, point)


def record_item(item: ItemRow, now: float, unchecked_since: float = 0) -> bool:
    """Likewise for an item. `unchecked_since` is the listing's last check, if that was long ago."""
    history = item.prices
    if history is None:
        item.prices = item_prices(item)
        return item.prices is not None
    if unchecked_since:
        add_point(history, PricePoint(unchecked_since))
    point, last = point_in(item.current.fields if item.is_listed else {}, now), history.points[-1]
    if last.is_offered and point.is_offered and item.current.at != now:
        history.points[-1] = point._replace(at=last.at)
        return False
    return add_point(history, point)


def add_point(history: PriceHistory, point: PricePoint) -> bool:
    """Add it if it is a change, and return whether it is."""
    points = history.points
    if point.is_like(points[-1]) if points else not point.is_offered:
        return False
    points.append(point._replace(at=max(point.at, points[-1].at)) if points else point)
    while len(points) > 1 and points[1].at < point.at - KEEP_PRICES_SECONDS:
        del points[0]
    if len(points) > _MAX_POINTS:
        older, recent = points[: -_MAX_POINTS // 4], points[-_MAX_POINTS // 4 :]
        points[:] = [*_thinned(older), *recent]
    return True


def daily_points(
    points: Sequence[PricePoint], since: float, until: float, *, to_days_end: bool = False
) -> dict[int, PricePoint]:
    """Each day on which it was on offer, counted from 1970 in UTC, with the last point that held on it.

    `to_days_end` leaves out a day on which it went.
    """
    found: dict[int, PricePoint] = {}
    for point, end in zip(points, [*(each.at for each in points[1:]), until], strict=True):
        if point.is_offered:
            found |= dict.fromkeys(range(int(max(point.at, since) // DAY), int(end // DAY) + 1), point)
        elif to_days_end:
            found.pop(int(point.at // DAY), None)
    return found


def as_fields(point: PricePoint) -> Fields:
    return {"price": point.price, "price_currency": point.currency, "in_stock": point.in_stock}


def _history_of(points: Iterable[PricePoint]) -> PriceHistory | None:
    history = PriceHistory()
    for point in points:
        add_point(history, point)
    return history if history.points else None


def _thinned(points: Sequence[PricePoint]) -> Iterator[PricePoint]:
    """Each day's lowest price and its last point, which is all that `lowest in` and a daily table need."""
    for _, same_day in groupby(points, lambda point: point.at // DAY):
        *earlier, last = same_day
        priced = (each for each in earlier if each.price is not None)
        if lowest := min(priced, key=lambda each: each.price or 0, default=None):
            yield lowest
        yield last
