"""A page as the Python API gives it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from pilotfish.extract.page import Page
from pilotfish.operations.content import ContentMembers, content_members
from pilotfish.operations.export.selection import Item, read_latest
from pilotfish.operations.pages import stored_page
from pilotfish.storage.records.pages import Status


@dataclass(frozen=True, kw_only=True)
class StoredPage:
    url: str
    domain: str
    status: Status
    http_status: int | None
    title: str | None
    father_url: str | None
    depth: int
    visited_count: int
    reason: str | None
    fields: Mapping[str, Any]
    visited_at: datetime | None
    changed_at: datetime | None
    _item: Item = field(repr=False, compare=False)

    def read(self) -> Page | None:
        """Downloads the body from storage. None if the page has none."""
        return next(iter(read_latest(self._item, _body)), None)

    @cached_property
    def markdown(self) -> str | None:
        """Its main content, as `export --markdown` has it. It is worked out when first asked for."""
        return self._content(markdown=True).get("markdown")

    @cached_property
    def text(self) -> str | None:
        """Its visible text, as `export --text` has it."""
        return self._content(text=True).get("text")

    def _content(self, *, text: bool = False, markdown: bool = False) -> ContentMembers:
        return content_members(self.read(), text=text, markdown=markdown)[0]


def as_stored_page(item: Item) -> StoredPage:
    row, version = item.row, item.version
    return StoredPage(
        url=row.url,
        domain=item.store.domain,
        status=row.status,
        http_status=row.http_status,
        title=row.title or None,
        father_url=row.father_url or None,
        depth=row.depth,
        visited_count=row.visited_count,
        reason=row.reason or row.template_error or None,
        fields=row.as_of_now(item.store.fields(version)) if version else {},
        visited_at=datetime.fromtimestamp(row.visited_at, UTC) if row.visited_at else None,
        changed_at=datetime.fromtimestamp(version.at, UTC) if version else None,
        _item=item,
    )


def _body(item: Item) -> Page | None:
    return stored_page(item.store, item.row, item.version) if item.version else None
