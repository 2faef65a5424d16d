"""Quoting a user's input in a problem, without its secrets and without steering the terminal."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from pilotfish.runtime.errors import Problem
from pilotfish.runtime.words import first_few

_PLAIN = re.compile(r"[^:/@=]{0,24}|.{0,4}", re.DOTALL)
_NUMBERED = re.compile(r"(.*\b(?:line|item|row)) (\d+)", re.DOTALL)
_PLACES_NAMED = 20
# Where a URL carries a token: a chat's webhook, or a parameter that is named like one.
_TOKEN = re.compile(
    r"(/(?:web)?hook\w*/|/services/|/bot(?=\d)|[?&][\w-]*(?:key|token|secret|pass\w*|sig\w*|auth|code)=).+",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(value: object) -> str:
    """A value for an error message.

    Only short, plain text is shown, since other text may be a misplaced secret.
    """
    if isinstance(value, str):
        return f'"{printable(value)}"' if _PLAIN.fullmatch(value) else "the text given"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return "a huge number" if abs(value) > 1e15 else str(value)
    return "a list" if isinstance(value, list | tuple) else "an object"


def quoted_url(text: str) -> str:
    """Something that failed to be a URL, less any password or token, and any other cell after it."""
    scheme = re.match(r"[A-Za-z]{1,12}:?//", text)
    start = scheme[0] if scheme else ""
    rest = text[len(start) :]
    at = "" if re.match(r"[\w.-]+/", rest) else "@" if "@" in rest else ""  # one in a path is no password's
    rest = rest.rpartition("@")[2] if at else rest
    if start and not re.match(r"h|ftp|file|tt", start, re.IGNORECASE):
        return f'"{start}…"'  # an alert address has its token where the host would be
    url = re.match(r'(\[[0-9A-Fa-f:.]*\]|[^/?#,;\t":])*(:\d+(?=/|$))?([/?#][^,;|\s"]*)?', rest)
    shown = _TOKEN.sub(r"\1", url[0] if url else "")[:300]
    return f'"{start}{"***@" if at else ""}{printable(shown)}{"" if shown == rest else "…"}"'


def gathered(problems: Iterable[tuple[str, Problem]]) -> list[Problem]:
    """The problems with their places filled in. A repeated problem is listed once, with all of its places."""
    places: dict[Problem, list[str]] = {}
    for place, problem in problems:
        places.setdefault(problem, []).append(place)
    return [
        replace(problem, message=printable(problem.message), place=printable(_places(where)))
        for problem, where in places.items()
    ]


def _places(places: Sequence[str]) -> str:
    numbered = [match for place in places if (match := _NUMBERED.fullmatch(place))]
    if len(places) == 1 or len(numbered) < len(places) or len({match[1] for match in numbered}) > 1:
        return first_few(places, 3)
    numbers = sorted({int(match[2]) for match in numbered})
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_PLACES_NAMED])
    more = sum(map(len, runs[_PLACES_NAMED:]))
    return f"{numbered[0][1]}{'s' * (len(numbers) > 1)} {spans}" + (f" and {more:,} more" if more else "")
