"""Reading the stored items of listings."""

from collections.abc import Iterator
from typing import Any

from pilotfish.context import AppContext
from pilotfish.model.given_url import read_url
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import compared_fields, readable_diff
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.pages import iso
from pilotfish.runtime.errors import NotFoundError
from pilotfish.storage.records.items import ItemRow, ItemVersion, ListingRows, short_hash


def item_record(domain: str, item: ItemRow) -> dict[str, Any]:
    return {
        "url": item.url,
        "domain": domain,
        "key": item.key,
        "status": "listed" if item.is_listed else "gone",
        "first_seen_at": iso(item.first_seen_at),
        "changed_at": iso(item.current.at),
        "fields": item.current.fields,
    }


def item_version_record(domain: str, item: ItemRow, version: ItemVersion) -> dict[str, Any]:
    return {
        "url": item.url,
        "domain": domain,
        "key": item.key,
        "version": version.number,
        "change": version.change,
        "changed_at": iso(version.at),
        "fields": version.fields,
    }


def listing_items(app: AppContext, url: str, after: str = "", size: int = 1000) -> Iterator[ItemRow]:
    """In the order of their hashes, those that are gone included."""
    wanted = read_url(url).url
    view = DomainView.of(app, wanted.domain)
    if ListingRows(view.store.rows, target := view.listing_key(wanted)).index() is None:
        raise NotFoundError("no items are stored for that URL: give a target whose template has [items]")
    return view.items(target, after, size)


def item_story(app: AppContext, url: str, key: str) -> dict[str, Any]:
    """An item's record, and its versions, newest first."""
    wanted, item_hash = read_url(url).url, short_hash(key)
    view = DomainView.of(app, wanted.domain)
    item = ListingRows(view.store.rows, view.listing_key(wanted)).items([item_hash]).get(item_hash)
    if item is None:
        raise NotFoundError("that listing has had no item with that key")
    versions, before = [], None
    for version in item.versions:
        text = "" if version.change == "gone" else compared_fields(version.fields, TargetSettings()).text
        before = "" if version.change == "added" else before
        versions.append(
            {
                "number": version.number,
                "at": iso(version.at),
                "change": version.change,
                "fields": version.fields,
                "diff": None if before is None else readable_diff(before, text),
            }
        )
        before = text
    return {**item_record(wanted.domain, item), "versions": versions[::-1]}
