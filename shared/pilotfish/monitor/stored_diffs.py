"""The diff that a version keeps, from the readable version before it."""

from itertools import pairwise

from pilotfish.extract.limits import ParseError
from pilotfish.extract.page import Page
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.compare import compared_content, readable_diff
from pilotfish.storage.errors import Missing
from pilotfish.storage.names import blob_name
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.versions import Version

_MAX_INLINE_BYTES = 2_000  # so that 200 versions fit their row


def keep_diff(store: DomainStore, version: Version, path: str, diff: str) -> None:
    data = diff.encode(errors="replace")
    version.diff = diff if len(data) <= _MAX_INLINE_BYTES else ""
    if diff and not version.diff:
        version.diff_blob = "diffs/" + blob_name(path, "text/plain")
        store.put_blob(version.diff_blob, data, "text/plain; charset=utf-8")


def lacking_diffs(row: PageRow) -> list[tuple[Version, Version]]:
    """The readable versions that were stored without a diff, each after the one before it."""
    readable = (version for version in row.versions if not version.problem)
    return [(before, after) for before, after in pairwise(readable) if after.diff is None]


def stored_diff(store: DomainStore, url: str, before: Version, after: Version, rules: TargetSettings) -> str:
    """The diff between two stored versions under `rules`, or of the whole pages if the rules see no change.

    Raises ParseError if the later one cannot be read.
    """
    old, new = _stored(store, url, before), _stored(store, url, after)
    ruled = [compared_content(page, rules, fields) for page, fields in (old, new)]
    if not any(each.problem for each in ruled) and ruled[0].digest != ruled[1].digest:
        return readable_diff(ruled[0].text, ruled[1].text)
    if (whole := compared_content(new[0])).problem:
        raise ParseError(whole.problem)
    return readable_diff(compared_content(old[0]).text, whole.text)


def plain_diff(store: DomainStore, before: Version, page: Page, fields: dict[str, object]) -> str | None:
    """The diff from a stored version: of the fields if both have some, or else of the whole text."""
    old_page, old_fields = _stored(store, page.url, before)
    both = bool(old_fields and fields)
    old = compared_content(old_page, fields=old_fields if both else None)
    new = compared_content(page, fields=fields if both else None)
    return None if new.problem else readable_diff(old.text, new.text)


def _stored(store: DomainStore, url: str, version: Version) -> tuple[Page, dict[str, object]]:
    try:
        return Page(url, store.body(version), version.content_type), store.fields(version)
    except Missing:  # somebody has deleted it
        return Page(url, b"", ""), {}
