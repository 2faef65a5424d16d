"""Reading a listing's items again from the stored pages of its last whole pass."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pilotfish.crawl.offers.changes import ItemOffers
from pilotfish.crawl.pipeline.outcome import ListingStep
from pilotfish.extract.limits import TemplateError
from pilotfish.extract.page import Page
from pilotfish.extract.templates.items import all_items
from pilotfish.monitor.items import GONE, Comparability, differences, index_of, take_item
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import Index, ItemRow, ListingRows, short_hash
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import Target

_REDONE = "redone"  # in place of a hash in an index's shape, so that it equals no template's


def redo_items(
    store: DomainStore, target: Target, comparison: ComparisonRules, now: float, on_page: Callable[[], None]
) -> ListingStep:
    """The writes that give a listing's items today's reading, or the problem that prevents it.

    It makes no alert and hides none: an item that a check would report is left for that check.
    `on_page` is called after each page, so that the caller can keep its lease.
    """
    items, rules, rows = comparison.items, target.settings, ListingRows(store.rows, target.key)
    assert items is not None
    old = rows.index()
    try:
        found = _stored_items(store, target, comparison, old, on_page)
    except TemplateError as error:
        return ListingStep(problem=str(error))
    new, keys = index_of(items, found, rules), {short_hash(key): key for key in found}
    comparability = Comparability.between(old, new, was_broken=bool(target.failure))
    digests = dict(old.digests) if old else {}
    changes = differences(digests, new.digests)
    stored, writes, unconditional = rows.items(changes), [], replace(rules, when=())
    offers = ItemOffers(store.domain, rules, now)
    for item_hash, digest in changes.items():
        key = keys.get(item_hash)
        item = stored.get(item_hash) or (key and ItemRow(target.key, target.spec.url.address, key, now))
        if item and not take_item(item, found[key] if key else None, unconditional, now, comparability):
            offers.take(item, may_be_news=False)
            writes.append(item.to_write())
            digests[item_hash] = digest
    digests = {item_hash: digest for item_hash, digest in digests.items() if digest != GONE}
    if not writes:
        return ListingStep(items=len(digests))
    # A stored page may be out of date in what was not compared, so the next check is silent about that.
    before = old.shape if old else {}
    shape = {
        name: before[name] if before.get(name) == new.shape.get(name) else _REDONE
        for name in before | new.shape
    }
    index = replace(old or new, shape=shape, digests=digests)
    writes.append(rows.index_write(index))
    return ListingStep(writes=writes, items=len(digests), has_changed=True, offers=offers.changes)


def _stored_items(
    store: DomainStore,
    target: Target,
    comparison: ComparisonRules,
    index: Index | None,
    on_page: Callable[[], None],
) -> dict[str, Fields]:
    """With no record of a pass's pages, only a listing of one page can be read."""
    known = index.page_keys if index and len(index.page_keys) == index.pages else []
    shown: list[tuple[str, Fields]] = []
    for number, key in enumerate(known or [target.page or target.spec.url.key]):
        if (page := _stored_page(store, key)) is None:
            raise TemplateError(f"its page {number + 1} is not stored")
        read = (comparison.for_later_pages() if number else comparison).read(page)
        if read.problem or read.template_error or (listing := read.extraction.listing) is None:
            raise TemplateError(f"its page {number + 1}: {read.problem or read.template_error}")
        if not known and (listing.next_url if index is None else index.pages > 1):
            raise TemplateError("its pages are not known until a check has read them all")
        shown += listing.items.items()
        on_page()
    return all_items(shown)


def _stored_page(store: DomainStore, key: str) -> Page | None:
    with suppress(Missing):
        if (row := store.page(key)) and row.current:
            return Page(row.url, store.body(row.current), row.current.content_type)
    return None
