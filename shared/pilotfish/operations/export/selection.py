"""Which pages and versions an export takes, and reading them a few at once."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

from pilotfish.context import AppContext
from pilotfish.model import values
from pilotfish.model.problems import quoted
from pilotfish.operations.choice import choose, domains_for
from pilotfish.operations.domain_view import DomainView
from pilotfish.runtime.errors import InputError, PilotfishError, Problem
from pilotfish.runtime.workers import cores
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.versions import Version
from pilotfish.urls.url import domain_of

Given = TypeVar("Given")
Result = TypeVar("Result")

_READERS = max(8, 2 * cores())  # some wait for storage while the others keep the workers busy
READ_AHEAD = 2 * _READERS


@dataclass(frozen=True)
class Selection:
    domains: Collection[str] = ()  # none means all
    statuses: Collection[str] = ()
    since: float | None = None
    history: bool = False  # an item for each version, not for each page
    tags: Sequence[str] = ()  # only what targets with any of these have reached

    def takes(self, row: PageRow) -> bool:
        if self.statuses and row.status not in self.statuses:
            return False
        return self.history or self.is_recent(row.visited_at)

    @property
    def takes_new(self) -> bool:
        """Whether it has the URLs that wait to be fetched. They have no version, and no time of a visit."""
        return not self.history and self.since is None and (not self.statuses or "new" in self.statuses)

    def is_recent(self, at: float | None) -> bool:
        return self.since is None or (at is not None and at >= self.since)


@dataclass(frozen=True)
class Item:
    store: DomainStore
    row: PageRow
    version: Version | None
    number: int | None = None  # of the version, in a history


def read_since(text: str, now: float) -> float:
    """A date or time in ISO 8601, UTC unless it has an offset, or a time ago such as 12h."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if re.search("[a-zA-Z]", text):  # a bare number could be a year, seconds or days
        with suppress(InputError):
            return now - values.seconds(text, 0, now, "")
    raise InputError(
        Problem(f"expected 2026-03-01, 2026-03-01T09:30Z or an age like 12h, not {quoted(text)}", "since")
    )


def select(app: AppContext, selection: Selection) -> Iterator[Item]:
    return (item for view in domain_views(app, selection) for item in _items(view, selection))


def domain_views(app: AppContext, selection: Selection) -> Iterator[DomainView]:
    """An unknown domain or tag raises here, before anything is written."""
    if selection.tags:
        choose(app, (), selection.tags)
    names = sorted({domain_of(name) for name in selection.domains})
    for name in names:
        app.domain_store(name)
    if names:
        return (DomainView.of(app, name) for name in names)
    domains = sorted(domains_for(app, selection.tags), key=lambda each: each.name)
    return (DomainView(app, domain) for domain in domains)


def _items(view: DomainView, selection: Selection) -> Iterator[Item]:
    rows: Iterable[PageRow] = view.pages() if selection.takes_new else view.stored_pages()
    if selection.tags:
        targets = view.tagged(selection.tags)
        rows = filter(view.reached_by(targets), rows) if targets else ()
    for row in filter(selection.takes, rows):
        if not selection.history:
            if view.is_current(row):
                yield Item(view.store, row, row.current)
            continue
        for version in row.versions:
            if selection.is_recent(version.at):
                yield Item(view.store, row, version, version.number)


def read_each(items: Iterable[Item], read: Callable[[Item], Result]) -> Iterator[Result]:
    return chain.from_iterable(in_order(items, lambda item: read_latest(item, read)))


def in_order(items: Iterable[Given], work: Callable[[Given], Result]) -> Iterator[Result]:
    """A few at once. Executor.map would take in every item before giving the first result."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_READERS, "export") as readers:
        for item in items:
            pending.append(readers.submit(work, item))
            if len(pending) >= READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_latest(item: Item, read: Callable[[Item], Result]) -> list[Result]:
    """One result or none: a running fleet may have deleted the version since its row was read."""
    try:
        return [read(item)]
    except Missing:
        row = item.store.page(item.row.key)
    if row is not None and item.version in row.versions:
        raise PilotfishError(
            f"a blob of {row.url} was deleted from the container {item.store.place.container}; "
            "purge the domain and crawl it again"
        )
    if row is None or item.number is not None:
        return []
    return read_latest(Item(item.store, row, row.current), read)
