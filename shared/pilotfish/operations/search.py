"""Searching the text of the stored pages."""

import math
import time
from collections.abc import Callable
from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.operations.declaration import operation
from pilotfish.operations.fulltext.index import Damaged, IndexFile
from pilotfish.operations.fulltext.ranking import SearchResult, best_passages
from pilotfish.operations.fulltext.updating import update_index
from pilotfish.operations.fulltext.words import phrases_of
from pilotfish.runtime.errors import InputError, Problem
from pilotfish.urls.url import domain_of

MOST_RESULTS = 100
_REQUEST_SECONDS = 5


class SearchResults(TypedDict):
    results: list[SearchResult]
    catching_up: Annotated[bool, Meta(description="Some changes are not indexed yet. Ask again for more.")]


@operation("GET search")
def search(
    app: AppContext,
    query: Annotated[
        str, Meta(description="Words or a question, as plain text.", examples=["descale a kettle"])
    ],
    domain: Annotated[str, Meta(description="Only this domain's pages.")] = "",
    limit: Annotated[int, Meta(description="The most to list.", ge=1, le=MOST_RESULTS)] = 10,
    *,
    seconds: float | None = _REQUEST_SECONDS,
    on_progress: Callable[[int], None] = lambda pages: None,
) -> SearchResults:
    """Search the stored pages' text, and give the best passage of each page that matches.

    Pages that say noindex are left out. It first indexes what has changed, for about `seconds`, or with
    None to the end.
    """
    if (path := app.search_index) is None:
        raise InputError(
            "search keeps its index on disk, and a Functions host has no disk that lasts: run `pilotfish "
            "search --account NAME` or `pilotfish serve --account NAME` on a machine. You can also feed "
            "your own index from GET changes"
        )
    if not 1 <= limit <= MOST_RESULTS:
        raise InputError(Problem(f"expected a whole number from 1 to {MOST_RESULTS}", "limit"))
    only = app.domain_store(domain_of(domain)).domain if domain else ""
    file, deadline = IndexFile(path, seconds), math.inf if seconds is None else time.monotonic() + seconds

    def attempt() -> SearchResults:
        is_current = update_index(app, file, only, deadline, on_progress)
        with file.opened() as db:
            return {
                "results": best_passages(db, phrases_of(query), only, limit),
                "catching_up": not is_current,
            }

    try:
        return attempt()
    except Damaged:
        return attempt()
