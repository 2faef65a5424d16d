"""A listing as a table: what came, changed and went, searched and sorted."""

from collections import Counter
from itertools import islice
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.operations.declaration import operation
from pilotfish.operations.items import ListingUrl, listing_items
from pilotfish.operations.search_box import matcher, searchable
from pilotfish.operations.types import Limit, Next, Time, cursor, iso
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import ItemRow

MAX_ROWS = 20_000

State = Literal["listed", "new", "changed", "gone"]


class TableItem(TypedDict):
    key: str
    state: Annotated[
        State, Meta(description="Its latest change, or `listed` if the first check found it so.")
    ]
    changed_at: Time
    fields: Fields
    was: Annotated[Fields, Meta(description="The earlier values of the fields that changed.")]


class ItemTable(TypedDict):
    items: list[TableItem]
    columns: list[str]
    counts: dict[str, int]
    whole: bool
    next: Next


@operation("GET items/table")
def item_table(
    app: AppContext,
    url: ListingUrl,
    search: Annotated[str, Meta(description="Only those with these words in their key or fields.")] = "",
    state: Literal["new", "changed", "gone"] | None = None,
    sort: Annotated[str, Meta(description="A field, which a minus reverses. Else the latest change.")] = "",
    after: Annotated[str, cursor("[0-9]{1,6}")] = "",
    limit: Limit = 100,
) -> ItemTable:
    """A listing's items with their latest changes, searched and sorted."""
    rows = list(islice(listing_items(app, url), MAX_ROWS + 1))
    began_at, matches = min((row.first_seen_at for row in rows), default=0), matcher(search)
    found = [
        _item(row, began_at)
        for row in rows[:MAX_ROWS]
        if matches(searchable(row.key, *map(str, row.current.fields.values())))
    ]
    counts = {"all": len(found), "new": 0, "changed": 0, "gone": 0} | Counter[str](
        each["state"] for each in found
    )
    found = _sorted([each for each in found if state in (None, each["state"])], sort)
    start = int(after or 0)
    return {
        "items": found[start : start + limit],
        "columns": list(dict.fromkeys(name for row in rows for name in row.current.fields)),
        "counts": counts,
        "whole": len(rows) <= MAX_ROWS,
        "next": str(start + limit) if start + limit < len(found) else None,
    }


def _item(row: ItemRow, began_at: float) -> TableItem:
    now = row.current
    before = row.versions[-2].fields if now.change == "changed" and row.versions[1:] else {}
    state: State = now.change if now.change != "added" else "new" if now.at > began_at else "listed"
    was = {name: value for name, value in before.items() if value != now.fields.get(name)}
    return {"key": row.key, "state": state, "changed_at": iso(now.at), "fields": now.fields, "was": was}


def _sorted(items: list[TableItem], sort: str) -> list[TableItem]:
    """Those that lack the field come last, either way."""
    items = sorted(items, key=lambda item: item["key"])
    if not (name := sort.removeprefix("-")):
        return sorted(items, key=lambda item: (item["changed_at"], item["state"] != "listed"), reverse=True)

    def order(item: TableItem) -> tuple[bool, float, str]:
        value = item["fields"][name]
        return (False, value, "") if isinstance(value, int | float) else (True, 0, str(value).casefold())

    having = [item for item in items if item["fields"].get(name) is not None]
    lacking = [item for item in items if item["fields"].get(name) is None]
    return sorted(having, key=order, reverse=sort.startswith("-")) + lacking
