"""Reading stored pages: their versions, bodies and diffs."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pilotfish.context import AppContext
from pilotfish.extract.charset import decode_body
from pilotfish.extract.limits import ParseError, parse_in_worker
from pilotfish.extract.page import Page
from pilotfish.model.given_url import read_url
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import Compared, compared_content
from pilotfish.monitor.diff import word_diff
from pilotfish.monitor.stored_diffs import lacking_diffs, stored_diff
from pilotfish.operations.domain_view import DomainView
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.pages import PageRow, Version
from pilotfish.storage.records.store import DomainStore

MOST_CHARACTERS = 200_000  # of one answer's text
_DIFF_SECONDS = 10


def iso(seconds: float | None) -> str | None:
    if not seconds:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def page_record(store: DomainStore, row: PageRow) -> dict[str, Any]:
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
        "fields": store.fields(current) if current else {},
        "depth": row.depth,
        "redirect_url": row.redirect_url or None,
        "visited_at": iso(row.visited_at),
        "changed_at": iso(current.at) if current else None,
        "content_type": current.content_type if current else None,
        "size": current.size if current else None,
        "blob": current.blob if current else None,
    }


def stored_page(store: DomainStore, row: PageRow, version: Version) -> Page:
    return Page(row.url, store.body(version), version.content_type)


def page_story(app: AppContext, url: str, *, diffs: int = 10) -> dict[str, Any]:
    """A page's record, where it is kept, and its versions, newest first. Or why it was not fetched."""
    wanted = read_url(url).url
    view = DomainView.of(app, wanted.domain)
    wanted = view.meant_by(wanted)
    row = view.store.page(wanted.key)
    if row is None:
        status, reason = view.why_not_fetched(wanted)
        row = PageRow(wanted.key, wanted.normalised, wanted.href, status=status, reason=reason)
    place = view.store.place
    return {
        **page_record(view.store, row),
        "state": row.state,
        "table": place.table,
        "container": place.container,
        "row_key": row.key,
        "next_check": iso(view.next_check(row)),
        "versions": list(_versions(view.store, row, view.settings_for(row), diffs))[::-1],
    }


def page_body(app: AppContext, url: str, version: int | None = None) -> tuple[bytes, str]:
    """The body and content type of the latest version, or of one by its number."""
    wanted = read_url(url).url
    store = app.domain_store(wanted.domain)
    row = store.page(wanted.key) or store.page(DomainView.of(app, wanted.domain).meant_by(wanted).key)
    chosen = chosen_version(row, version)
    return store.body(chosen), chosen.content_type


def page_screenshot(app: AppContext, url: str, version: int | None = None) -> bytes:
    """A JPEG."""
    wanted = read_url(url).url
    store = app.domain_store(wanted.domain)
    if not (blob := chosen_version(store.page(wanted.key), version).screenshot_blob):
        raise NotFoundError("that version has no screenshot: add the page with --screenshot")
    return store.blob(blob)


def chosen_version(row: PageRow | None, version: int | None) -> Version:
    if row is None or not row.versions:
        raise NotFoundError("no body is stored for that URL")
    chosen = row.current if version is None else row.version(version)
    if chosen is None:
        first, last = row.versions[0].number, row.versions[-1].number
        dropped = f"version {version} is no longer kept: " if 0 < (version or 0) <= row.last_number else ""
        raise NotFoundError(f"{dropped}the page has versions {first} to {last}")
    return chosen


def _versions(
    store: DomainStore, row: PageRow, rules: TargetSettings, diffs: int
) -> Iterator[dict[str, Any]]:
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
        }


def page_diff(app: AppContext, url: str, old: int, new: int, *, whole: bool) -> dict[str, Any]:
    """Of what the page's target compares today, or else of the whole text."""
    wanted = read_url(url).url
    view = DomainView.of(app, wanted.domain)
    row = view.store.page(view.meant_by(wanted).key)
    if row is None:
        raise NotFoundError("no body is stored for that URL")
    versions = chosen_version(row, old), chosen_version(row, new)
    note = None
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
    shown, room = [], MOST_CHARACTERS
    for change, text in parts:
        if room > 0:
            shown.append({"change": change, "text": text[:room]})
        room -= len(text)
    return {"parts": shown, "whole": whole, "note": note, "truncated": room < 0}


def page_source(app: AppContext, url: str, version: int | None) -> dict[str, Any]:
    text, charset = decode_body(*page_body(app, url, version))
    return {"text": text[:MOST_CHARACTERS], "charset": charset, "truncated": len(text) > MOST_CHARACTERS}


def _compared(store: DomainStore, row: PageRow, version: Version, rules: TargetSettings) -> Compared:
    return compared_content(
        stored_page(store, row, version).without(rules.remove),
        select=rules.select,
        ignore=rules.ignore,
        ignore_order=rules.ignore_order,
        fields=store.fields(version),
    )
