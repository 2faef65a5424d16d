"""Reading stored pages: their versions, bodies and diffs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.extract.charset import decode_body
from pilotfish.extract.limits import ParseError, parse_in_worker
from pilotfish.extract.page import Page
from pilotfish.model.given_url import read_url
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import Compared, compared_content
from pilotfish.monitor.diff import PartKind, word_diff
from pilotfish.monitor.prices import page_prices
from pilotfish.monitor.stored_diffs import lacking_diffs, stored_diff
from pilotfish.operations.content import content_members
from pilotfish.operations.declaration import Download, operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.types import PageUrl, PriceChange, Time, iso, iso_or_none, price_changes
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import ListingRows
from pilotfish.storage.records.pages import PageRow, PageState, Status
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.versions import WHY_SILENT, Version
from pilotfish.urls.url import Url

MOST_CHARACTERS = 200_000  # of one answer's text
_DIFF_SECONDS = 10

VersionNumber = Annotated[int, Meta(description="A version's number.", ge=1, le=999_999_999)]
VersionOrLatest = Annotated[VersionNumber | None, Meta(description="The latest if left out.")]


class PageRecord(TypedDict):
    url: str
    domain: str
    status: Status
    http_status: int | None
    title: str | None
    father_url: str | None
    visited_count: int
    reason: str | None
    fields: Fields
    depth: int
    redirect_url: str | None
    visited_at: Time | None
    changed_at: Time | None
    content_type: str | None
    size: int | None
    blob: str | None


class VersionRecord(TypedDict):
    number: int
    at: Time
    size: int
    content_type: str
    blob: str
    fields: Fields
    problem: str | None
    diff: str | None
    rendered: bool
    screenshot: bool
    alerted: Annotated[
        bool | None, Meta(description="Null if that was not recorded, as for a page that nothing watched.")
    ]
    why_not: Annotated[str | None, Meta(description="Why it sent no alert.")]


class Repair(TypedDict):
    selector: str
    text: Annotated[str, Meta(description="What it finds.")]


class Story(PageRecord):
    state: PageState
    table: str
    container: str
    row_key: str
    next_check: Time | None
    versions: list[VersionRecord]
    prices: list[PriceChange]
    has_items: bool
    repair: Annotated[Repair | None, Meta(description="A selector in place of one that no longer matches.")]
    watch: Annotated[
        str | None, Meta(description="The URL of the watch that compares it, perhaps by a redirect.")
    ]


class DiffPart(TypedDict):
    change: PartKind
    text: str


class WordDiff(TypedDict):
    parts: list[DiffPart]
    whole: bool
    note: str | None
    truncated: bool


class PageContent(TypedDict):
    url: str
    markdown: Annotated[str | None, Meta(description="Null for a file that holds no text.")]
    reason: Annotated[str | None, Meta(description="Why it could not be read.")]


class PageText(TypedDict):
    text: Annotated[str | None, Meta(description="Null for a file that holds no text.")]
    reason: Annotated[str | None, Meta(description="Why it could not be read.")]
    truncated: bool


class Source(TypedDict):
    text: str
    charset: str
    truncated: bool


def page_record(store: DomainStore, row: PageRow) -> PageRecord:
    current = row.current
    return {
        "url": row.url,
        "domain": store.domain,
        "status": row.status,
        "http_status": row.http_status,
        "title": row.title or None,
        "father_url": row.father_url or None,
        "visited_count": row.visited_count,
        "reason": row.reason or row.template_error or None,
        "fields": row.as_of_now(store.fields(current)) if current else {},
        "depth": row.depth,
        "redirect_url": row.redirect_url or None,
        "visited_at": iso_or_none(row.visited_at),
        "changed_at": iso(current.at) if current else None,
        "content_type": current.content_type if current else None,
        "size": current.size if current else None,
        "blob": current.blob if current else None,
    }


def stored_page(store: DomainStore, row: PageRow, version: Version) -> Page:
    return Page(row.url, store.body(version), version.content_type)


@operation("GET page", name="page")
def page_story(app: AppContext, url: PageUrl, *, diffs: int = 10) -> Story:
    """One page's versions and diffs, newest first, or why it was not fetched."""
    wanted = read_url(url).url
    view = DomainView.of(app, wanted.domain)
    wanted = view.meant_by(wanted)
    row = view.store.page(wanted.key)
    if row is None:
        status, reason = view.why_not_fetched(wanted)
        row = PageRow(wanted.key, wanted.normalised, wanted.link, status=status, reason=reason)
    place, (listed_on, listing) = view.store.place, view.listing_at(wanted)
    return {
        **page_record(view.store, row),
        "state": row.state,
        "table": place.table,
        "container": place.container,
        "row_key": row.key,
        "next_check": iso_or_none(view.next_check(row)),
        "versions": list(_versions(view.store, row, view.settings_for(row), diffs))[::-1],
        "prices": price_changes(page_prices(row)),
        "has_items": ListingRows(listed_on.store.rows, listing).index() is not None,
        "repair": _repair(row),
        "watch": view.url_as_added(watch) if (watch := view.watch_of(row)) else None,
    }


def _repair(row: PageRow) -> Repair | None:
    is_offered = row.is_unreadable and row.repair_selector
    return {"selector": row.repair_selector, "text": row.repair_text} if is_offered else None


@operation("GET page/body")
def page_body(app: AppContext, url: PageUrl, version: VersionOrLatest = None) -> Download:
    """Download a page's body as it was served."""
    wanted = read_url(url).url
    store = app.domain_store(wanted.domain)
    row = store.page(wanted.key) or store.page(DomainView.of(app, wanted.domain).meant_by(wanted).key)
    chosen = chosen_version(row, version)
    with _unless_replaced():
        return Download(store.body(chosen), chosen.content_type, file_stem(wanted, version))


@operation("GET page/content")
def page_content(app: AppContext, url: PageUrl, version: VersionOrLatest = None) -> PageContent:
    """A stored page's main content as Markdown."""
    body, content_type, _ = page_body(app, url, version)
    page = Page(read_url(url).url.link, body, content_type)
    members, problem = content_members(page, text=False, markdown=True)
    return {"url": page.url, "markdown": members["markdown"], "reason": problem or None}


@operation("GET page/text")
def page_text(app: AppContext, url: PageUrl, version: VersionOrLatest = None) -> PageText:
    """All the text that a stored page shows, with no markup of any kind."""
    body, content_type, _ = page_body(app, url, version)
    page = Page(read_url(url).url.link, body, content_type)
    members, problem = content_members(page, text=True, markdown=False)
    text = members["text"]
    return {
        "text": text and text[:MOST_CHARACTERS],
        "reason": None if text else problem or None,
        "truncated": len(text or "") > MOST_CHARACTERS,
    }


@operation("GET page/screenshot")
def page_screenshot(app: AppContext, url: PageUrl, version: VersionOrLatest = None) -> Download:
    """A rendered version's picture."""
    wanted = read_url(url).url
    store = app.domain_store(wanted.domain)
    if not (blob := chosen_version(store.page(wanted.key), version).screenshot_blob):
        raise NotFoundError("that version has no screenshot: add the page with `screenshot`")
    with _unless_replaced():
        return Download(store.blob(blob), "image/jpeg", file_stem(wanted, version))


@operation("GET page/source")
def page_source(app: AppContext, url: PageUrl, version: VersionOrLatest = None) -> Source:
    """A page's body, decoded."""
    body, content_type, _ = page_body(app, url, version)
    text, charset = decode_body(body, content_type)
    return {"text": text[:MOST_CHARACTERS], "charset": charset, "truncated": len(text) > MOST_CHARACTERS}


def file_stem(page: Url, version: int | None = None) -> str:
    """As in shop-example-kettle-v3. With no dot or quote in it, a URL cannot choose the extension."""
    words = re.findall("[A-Za-z0-9]+", page.domain + page.path)
    return "-".join(words)[:100] + (f"-v{version}" if version else "")


@contextmanager
def _unless_replaced() -> Iterator[None]:
    """A check may delete an old version's body between our reading its row and reading that."""
    try:
        yield
    except Missing:
        raise NotFoundError("that version has just been replaced; ask again") from None


def chosen_version(row: PageRow | None, version: int | None) -> Version:
    if row is None or not row.versions:
        raise NotFoundError("no body is stored for that URL")
    chosen = row.current if version is None else row.version(version)
    if chosen is None:
        first, last = row.versions[0].number, row.versions[-1].number
        dropped = f"version {version} is no longer kept: " if 0 < (version or 0) <= row.last_number else ""
        raise NotFoundError(f"{dropped}the page has versions {first} to {last}")
    return chosen


def _versions(store: DomainStore, row: PageRow, rules: TargetSettings, diffs: int) -> Iterator[VersionRecord]:
    """Of the diffs that no check has stored yet, only the last `diffs` are worked out."""
    for before, after in lacking_diffs(row)[::-1][:diffs]:
        try:
            after.diff = stored_diff(store, row.url, before, after, rules)
        except ParseError as error:
            after.problem = str(error)
    for version in row.versions:
        diff = None
        with suppress(Missing):  # trimmed since the row was read
            diff = store.diff(version)
        yield {
            "number": version.number,
            "at": iso(version.at),
            "size": version.size,
            "content_type": version.content_type,
            "blob": version.blob,
            "fields": version.fields,
            "problem": version.problem or None,
            "diff": diff,
            "rendered": version.rendered,
            "screenshot": bool(version.screenshot_blob),
            "alerted": version.told == "sent" if version.told else None,
            "why_not": WHY_SILENT.get(version.told),
        }


@operation("GET page/diff")
def page_diff(
    app: AppContext,
    url: PageUrl,
    old: VersionNumber,
    new: VersionNumber,
    part: Annotated[
        Literal["compared", "whole"],
        Meta(description="What the page's target compares today, or the whole text."),
    ] = "compared",
) -> WordDiff:
    """The words that differ between any two versions of a page."""
    wanted = read_url(url).url
    view = DomainView.of(app, wanted.domain)
    row = view.store.page(view.meant_by(wanted).key)
    if row is None:
        raise NotFoundError("no body is stored for that URL")
    versions = chosen_version(row, old), chosen_version(row, new)
    whole, note = part == "whole", None
    with _unless_replaced():
        if not whole:
            texts = [_compared(view.store, row, version, view.settings_for(row)) for version in versions]
            if problem := texts[0].problem or texts[1].problem:
                whole, note = True, f"today's rules cannot read one of the two ({problem})"
        if whole:
            texts = [compared_content(stored_page(view.store, row, version)) for version in versions]
            if problem := texts[0].problem or texts[1].problem:
                note = f"one of the two has no text to compare ({problem})"
    try:
        parts = parse_in_worker(word_diff, texts[0].text, texts[1].text, seconds=_DIFF_SECONDS)
    except ParseError:
        raise InputError("these versions are too long and too unlike to compare; download them") from None
    shown, room = list[DiffPart](), MOST_CHARACTERS
    for change, text in parts:
        if room > 0:
            shown.append({"change": change, "text": text[:room]})
        room -= len(text)
    return {"parts": shown, "whole": whole, "note": note, "truncated": room < 0}


def _compared(store: DomainStore, row: PageRow, version: Version, rules: TargetSettings) -> Compared:
    return compared_content(stored_page(store, row, version), rules, store.fields(version))
