"""Targets from plain text: one URL a line."""

import re
from collections.abc import Iterator

from pilotfish.lists.tables import COMMENT, Entry
from pilotfish.model.problems import quoted_url
from pilotfish.model.values import trim

_TRAILING_COMMENT = re.compile(r"\s(#|//\s).*")
_BULLET = re.compile(r"([-*•]|\d{1,6}[.)])\s+")
_RULE = re.compile(r"[-=_*]{3,}")
_WRAPPED = re.compile(r"""["'<“‘](.*)["'>”’],?""")
_URL_LIKE = re.compile(r"://|\w\.[^\W\d]{2}|\d\.\d+\.\d+\.\d|localhost", re.IGNORECASE)


def text_entries(text: str) -> Iterator[Entry]:
    entries = []
    for number, whole in enumerate(text.split("\n"), 1):
        line = trim(whole)
        if line and not COMMENT.match(line) and not _RULE.fullmatch(line):
            entries.append(Entry(f"line {number}", _undecorated(line)))
    for entry in without_title(entries):
        line = str(entry.raw)
        if _URL_LIKE.search(line) and re.search(r"\s|/,", line):
            advice = 'give one URL a line (a space as %20), or add a header row with a column named "url"'
            yield Entry(entry.place, problem=f"{quoted_url(line.split()[0])} has more after it; {advice}")
        else:
            yield entry


def without_title(entries: list[Entry]) -> Iterator[Entry]:
    """Pass over up to three first lines that read as a heading, and so have nothing like a URL in them."""
    titles = 0
    while titles < min(3, len(entries) - 1) and is_title(entries[titles].raw):
        titles += 1
    return iter(entries[titles:])


def is_title(line: object) -> bool:
    if (
        not isinstance(line, str)
        or _URL_LIKE.search(line)
        or re.search(r"\w:\d{2,5}(/|$)", line.split(" ")[0])
    ):
        return False
    return (line[:1].isalpha() and not line[0].islower()) or line.endswith(":")


def _undecorated(line: str) -> str:
    line = trim(_TRAILING_COMMENT.sub("", line))
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    wrapped = _WRAPPED.fullmatch(line)
    return wrapped[1] if wrapped else line.rstrip(",;")
