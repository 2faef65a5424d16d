"""Entries from JSON or JSON Lines, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator

from pilotfish.lists.tables import COMMENT, Entry
from pilotfish.model.decoding import JSON, decode_json, json_problem
from pilotfish.runtime.errors import InputError

_GAP = re.compile(r"(?:[\s,]+|(?:#|//)[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_START = re.compile(r'\{|\[\s*(["{\[\]]|//|/\*|$)')
_WRAPPERS = ("targets", "urls", "items", "data", "results", "proxies")


def is_json(text: str) -> bool:
    return bool(_START.match(text, _after_gap(text, 0)))


def json_entries(text: str) -> Iterator[Entry]:
    lines = [
        (number, line.strip().removesuffix(","))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not COMMENT.match(line)
    ]
    whole = sum(line[:1] + line[-1:] in ("{}", '""') for _, line in lines)
    opens_document = bool(lines) and (lines[0][1].startswith("[") or lines[0][1].endswith(("{", "[")))
    # Line by line, one broken record does not hide the rest.
    entries = _by_line(lines) if whole * 2 >= len(lines) and not opens_document else _by_value(text)
    return (inner for entry in entries for inner in _unwrapped(entry))


def _by_line(lines: list[tuple[int, str]]) -> Iterator[Entry]:
    for number, line in lines:
        try:
            yield Entry(f"line {number}", decode_json(line))
        except InputError as error:
            yield Entry(f"line {number}", problem=str(error))


def _by_value(text: str) -> Iterator[Entry]:
    """The items of an array, or values one after another as jq prints them."""
    position, counted, line, in_array = 0, 0, 1, False
    one_line = "\n" not in text.strip()
    item = 0
    while (position := _after_gap(text, position)) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position += 1
            continue
        item += 1
        place = f"item {item}" if one_line else f"line {line}"
        try:
            value, position = JSON.raw_decode(text, position)
        except InputError as error:
            yield Entry(place, problem=f"{error}; the rest was not read")
            return
        except (ValueError, RecursionError) as error:
            line = error.lineno if isinstance(error, json.JSONDecodeError) else line
            yield Entry(f"line {line}", problem=f"{json_problem(error)}; the rest was not read")
            return
        yield Entry(place, value)
    if in_array:
        yield Entry(f"line {line}", problem="the JSON list is not closed; the file may be cut short")


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _unwrapped(entry: Entry) -> Iterator[Entry]:
    """{"targets": [...]} is a list too."""
    if isinstance(entry.raw, dict) and len(entry.raw) == 1:
        [(name, items)] = entry.raw.items()
        if name.lower() in _WRAPPERS and isinstance(items, list):
            return (Entry(f"item {number}", item) for number, item in enumerate(items, 1))
    return iter([entry])
