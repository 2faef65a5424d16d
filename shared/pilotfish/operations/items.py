"""Reading the stored items of listings."""

from collections.abc import Iterator
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.given_url import read_url
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import compared_fields, readable_diff
from pilotfish.monitor.prices import item_prices
from pilotfish.operations.declaration import operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.types import (
    MAX_ROWS_SEARCHED,
    Limit,
    Next,
    PriceChange,
    Time,
    cursor,
    iso,
    price_changes,
)
from pilotfish.runtime.errors import NotFoundError
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import ChangeKind, ItemRow, ItemVersion, ListingRows, short_hash
from pilotfish.urls.url import domain_of

ListingUrl = Annotated[
    str, Meta(description="The listing's URL, as a target.", examples=["https://shop.example/"])
]


class ItemRecord(TypedDict):
    url: str
    domain: str
    key: str
    status: Literal["listed", "gone"]
    first_seen_at: Time
    changed_at: Time
    fields: Fields


class Items(TypedDict):
    items: list[ItemRecord]
    next: Next


class ItemChange(TypedDict):
    number: int
    at: Time
    change: ChangeKind
    fields: Fields
    diff: str | None


class ItemStory(ItemRecord):
    versions: list[ItemChange]
    prices: list[PriceChange]


def item_record(domain: str, item: ItemRow) -> ItemRecord:
    return {
        "url": item.url,
        "domain": domain,
        "key": item.key,
        "status": "listed" if item.is_listed else "gone",
        "first_seen_at": iso(item.first_seen_at),
        "changed_at": iso(item.current.at),
        "fields": item.current.fields,
    }


def item_version_record(domain: str, item: ItemRow, version: ItemVersion) -> dict[str, object]:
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
    view, target = DomainView.of(app, wanted.domain).listing_at(wanted)
    if ListingRows(view.store.rows, target).index() is None:
        raise NotFoundError("no items are stored for that URL: give a target whose template has [items]")
    return view.items(target, after, size)


@operation("GET items")
def list_items(
    app: AppContext,
    url: ListingUrl,
    status: Literal["listed", "gone", "any"] = "listed",
    after: Annotated[str, cursor("[0-9a-f]{16}")] = "",
    limit: Limit = 100,
) -> Items:
    """List a listing's items, with their fields."""
    found: list[ItemRecord] = []
    for searched, item in enumerate(listing_items(app, url, after, min(limit + 1, 1000))):
        record = item_record(domain_of(item.url), item)
        wanted = status in ("any", record["status"])
        if searched == MAX_ROWS_SEARCHED or (wanted and len(found) == limit):
            return {"items": found, "next": after}
        if wanted:
            found.append(record)
        after = short_hash(item.key)
    return {"items": found, "next": None}


@operation("GET item", name="item")
def item_story(
    app: AppContext,
    url: ListingUrl,
    key: Annotated[str, Meta(description="The item's key.", examples=["A-100"])],
) -> ItemStory:
    """One item's versions and diffs, newest first."""
    wanted, item_hash = read_url(url).url, short_hash(key)
    view, target = DomainView.of(app, wanted.domain).listing_at(wanted)
    item = ListingRows(view.store.rows, target).items([item_hash]).get(item_hash)
    if item is None:
        raise NotFoundError("that listing has had no item with that key")
    versions, before = list[ItemChange](), None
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
    prices = price_changes(item_prices(item))
    return {**item_record(view.name, item), "versions": versions[::-1], "prices": prices}
