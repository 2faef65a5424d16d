"""The headers that let a site answer 304 for a page that is stored."""

from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from pilotfish.storage.records.pages import PageRow


def headers_for_304(row: PageRow) -> dict[str, str]:
    # A server would answer 304 to a date in the future, whatever changed before it.
    since = "" if _is_after(row.last_modified, row.visited_at or 0) else row.last_modified
    headers = {"If-None-Match": row.etag, "If-Modified-Since": since}
    return {
        name: value for name, value in headers.items() if value and value.isascii() and value.isprintable()
    }


def _is_after(date: str, moment: float) -> bool:
    with suppress(ValueError, OverflowError):
        return (parts := parsedate_tz(date)) is not None and mktime_tz(parts) > moment
    return True
