"""Indexing the offers that came with an upgrade or a restore, which no run has sent."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pilotfish.context import AppContext
from pilotfish.crawl.offers.changes import item_offer, page_offer
from pilotfish.crawl.offers.index import add_offers
from pilotfish.crawl.offers.sources import Shop, Sources, record_in
from pilotfish.extract.page import Page
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import ITEMS_START, ItemRow
from pilotfish.storage.records.offers import Offer
from pilotfish.storage.records.pages import PAGES_END, PageRow
from pilotfish.storage.tables import Row, Write, past

_ROWS_PER_STEP = 200


def catch_up(app: AppContext, until: float) -> bool:
    """Returns whether it has finished. It goes on where it, or another process, has stopped."""
    for note in app.offers.unindexed():
        sources, start = Sources(app), note["From"]
        while start and (shop := sources.shop(note["Domain"])):
            if time.time() > until:
                return False
            rows, start = _next_rows(shop, start)
            add_offers(app, sources, shop.name, list(_offers_in(shop, rows)))
            if start and rows:
                with suppress(Missing):  # somebody else has finished it
                    app.offers.rows.write(Write("amend", note.key, {"From": start}))
        app.offers.rows.delete_all([note.key])
    return True


def _next_rows(shop: Shop, start: str) -> tuple[list[Row], str]:
    """The pages, and then the items, with the key to go on from. That is empty at the end."""
    end, following = (PAGES_END, ITEMS_START) if start < PAGES_END else (past(ITEMS_START), "")
    rows = shop.store.rows.first(start, end, _ROWS_PER_STEP)
    return rows, rows[-1].key + "!" if len(rows) == _ROWS_PER_STEP else following


def _offers_in(shop: Shop, rows: Sequence[Row]) -> Iterator[Offer]:
    for record in map(record_in, filter(_may_be_an_offer, rows)):
        if source := shop.source(record):
            point, owners = source.points[-1], {owner.key: owner.settings for owner in source.owners}
            if isinstance(record, ItemRow):
                yield item_offer(shop.name, record, point, owners)
            elif (fields := _fields_today(shop, record, next(iter(owners.values()), None))) is not None:
                yield page_offer(shop.name, record, fields, point, owners)


def _may_be_an_offer(row: Row) -> bool:
    """Most pages are none, and reading a row whole is slow."""
    return row.key.startswith(ITEMS_START) or "Prices0" in row or '"price"' in row.get("Fields", "")


def _fields_today(shop: Shop, row: PageRow, settings: TargetSettings | None) -> Fields | None:
    """None for no product. Format 1 has no GTINs, and took a product's review pages for the product."""
    if (version := row.baseline) is None:
        return {}
    if settings is not None and settings.product and "gtin" not in version.fields:
        with suppress(Missing):
            page = Page(row.url, shop.store.body(version), version.content_type)
            read = ComparisonRules(None, settings, row.url, compares=False).read(page)
            return None if read.is_no_product else version.fields if read.template_error else read.fields
    return version.fields
