"""How much the parsers take on, and the errors of a page or a template that cannot be read."""

from collections.abc import Callable
from typing import TypeVar

from pilotfish.runtime import workers
from pilotfish.runtime.errors import PilotfishError

_T = TypeVar("_T")

MIB = 1024 * 1024

MAX_HTML_BYTES = 16 * MIB
MAX_FEED_BYTES = 24 * MIB
MAX_SITEMAP_BYTES = 50 * MIB
MAX_NESTING = 5000
MAX_FEED_NESTING = 200
MAX_LINKS = 100_000  # distinct, in one page, feed or sitemap
MAX_LINK_MENTIONS = 500_000  # with repeats and unusable ones
MAX_LINK_CHARACTERS = 32 * MIB  # of all links together, once resolved
MAX_TITLE_LENGTH = 1000
MAX_SUMMARY_LENGTH = 2000
MAX_REFRESH_SECONDS = 15
READ_SECONDS = 60  # for a feed, a sitemap, or a page's text, fields or Markdown
XPATH_SECONDS = 10  # for a reading with an XPath, beyond the time for its tree
TEMPLATE_SECONDS = 30  # for a Python template


class ParseError(PilotfishError):
    """The body is past a limit, or too damaged to read. The message is short enough to be a page's reason."""


def html_seconds(body: bytes) -> float:
    """The time in which a page's tree must be built and its links read."""
    return round(1 + 2 * len(body) / MIB, 1)


def parse_in_worker(function: Callable[..., _T], *args: object, seconds: float = READ_SECONDS) -> _T:
    try:
        return workers.call(function, *args, seconds=seconds)
    except workers.WorkerKilled as error:
        raise ParseError(f"reading it {error}") from None


class TemplateError(PilotfishError):
    """Extraction failed on this page. Other pages may still work."""
