"""Reduces a page to the content that a watch compares, so that only a real change looks like one."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from pilotfish.extract.content.main_element import cut_to_main
from pilotfish.extract.feeds import FeedEntry
from pilotfish.extract.html.price_markup import is_set_aside, price_text
from pilotfish.extract.html.text import is_hidden, normalise_text, shown_text
from pilotfish.extract.kinds import may_be_json
from pilotfish.extract.page import Page, feed_entries, read_safely
from pilotfish.extract.patterns import regex_remove
from pilotfish.extract.values import EDGE, prices_in, read_price
from pilotfish.model.patterns import is_json_path, is_xpath
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.diff import readable_diff
from pilotfish.monitor.markup_lines import after_ignoring, find_spans, struck_in_fields, with_span_lines
from pilotfish.monitor.sign_in import SIGN_IN_FORM, is_sign_in_form
from pilotfish.monitor.walls import CHALLENGE_PAGE, ERROR_PAGE, WAITING_ROOM, why_no_page
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.records.pages import SOFT_404

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

    from pilotfish.storage.records.fields import Fields

    _Parts = list[LexborNode | str]


__all__ = ["Compared", "compared_content", "readable_diff"]

EMPTY_PAGE = "empty page"
# What a site sends in place of the page.
NO_PAGE = (EMPTY_PAGE, CHALLENGE_PAGE, WAITING_ROOM, ERROR_PAGE, SOFT_404, SIGN_IN_FORM)
NO_MATCH = "selector matches nothing"
_MAX_JSON_DEPTH = 100
_SPACE_BETWEEN_DIGITS = re.compile(r"(\d)\s(?=\d)")

_MAX_LINES = 20_000
_WHOLE_PAGE = TargetSettings()


@dataclass(frozen=True)
class Compared:
    text: str
    digest: str
    problem: str | None = None  # with a problem there is no content, and never a change
    entries: tuple[FeedEntry, ...] | None = None  # of a feed that is compared whole
    price: Fields = field(default_factory=dict)  # the first in the text, as fields, if asked for
    plain: str | None = None  # the text without its lines for struck-out text and links, if it has any


class _Unusable(PilotfishError):
    pass


class _Rules(NamedTuple):
    """The settings that a worker needs. The others hold secrets."""

    select: str | None
    ignore: tuple[str, ...]
    ignore_order: bool
    main: bool
    links: bool
    minds_sign_in: bool  # in a crawl, a sign-in page is one of the site's pages


def compared_content(
    page: Page,
    rules: TargetSettings = _WHOLE_PAGE,
    fields: Mapping[str, Any] | None = None,
    *,
    with_price: bool = False,
) -> Compared:
    """`fields` are those of a template, and take the place of the page's text."""
    minds_sign_in = rules.depth == 0 and not rules.login  # a login has its own test of the session
    own = _Rules(
        rules.select,
        rules.ignore,
        rules.ignore_order,
        rules.compare == "main",
        rules.compare_links,
        minds_sign_in,
    )
    try:
        page = page.without(rules.remove)
        return read_safely(_compared, page, own, fields, with_price, xpath=is_xpath(rules.select))
    except PilotfishError as error:
        return Compared("", "", str(error))


def compared_fields(fields: Mapping[str, Any], rules: TargetSettings) -> Compared:
    """The compared content of a listing's item, which has only fields. Raises RegexTimeout."""
    text = "\n".join(line for name in sorted(fields) for line in _field_lines(name, fields[name]))
    for pattern in rules.ignore:
        text = normalise_text(regex_remove(pattern, text))
    if rules.ignore_order:
        text = "\n".join(sorted(text.split("\n"), key=_without_spacing))
    return Compared(text, _digest(text))


def _compared(page: Page, rules: _Rules, fields: Mapping[str, Any] | None, with_price: bool) -> Compared:
    if rules.minds_sign_in and is_sign_in_form(page, rules.select):
        raise _Unusable(SIGN_IN_FORM)
    text, parts = _content(page, rules.select, fields)
    if rules.main and parts and not rules.select and (main := _main_content(page)):
        page, text, parts = main
    if rules.select or rules.main or not parts:  # the text of a whole HTML page is normalised already
        text = normalise_text(text)
    spans = (
        find_spans(page, parts, links=rules.links) if parts else struck_in_fields(page, fields or {}, text)
    )
    for pattern in rules.ignore:
        spans = spans and after_ignoring(spans, pattern, text)
        text = normalise_text(regex_remove(pattern, text))
    price = _price(page, rules, parts, text) if with_price else {}
    entries = None if rules.select or fields else feed_entries(page)
    plain = _in_order(text.split("\n"), rules) if rules.ignore_order else text
    if not spans:
        return Compared(plain, _digest(plain), None, entries, price)
    text = _in_order(with_span_lines(text, spans), rules)
    # By position where that has a meaning, so that where lines break still does not count.
    digest = _digest(text if rules.ignore_order else plain + repr([tuple(span) for span in spans]))
    return Compared(text, digest, None, entries, price, plain)


def _main_content(page: Page) -> tuple[Page, str, _Parts] | None:
    """On a copy of the page, whose tree gets cut. None if nothing is left, and all must be compared."""
    copy = Page(page.url, page.body, page.content_type, page.remove)
    parts = cut_to_main(copy.tree.body) if copy.tree.body else []
    return (copy, text, [*parts]) if (text := "\n".join(map(shown_text, parts))) else None


def _in_order(lines: list[str], rules: _Rules) -> str:
    return "\n".join(sorted(lines, key=_without_spacing) if rules.ignore_order else lines)


def _digest(text: str) -> str:
    return hashlib.sha256(_without_spacing(text).encode()).hexdigest()[:32]


def _price(page: Page, rules: _Rules, parts: _Parts, text: str) -> Fields:
    """HTML is read again, since its markup says which price is struck out and which digits are cents."""
    if page.kind != "html" or is_json_path(rules.select):
        return first_price(text, machine=page.kind == "json" or is_json_path(rules.select))
    matches = outermost(page.select(rules.select)) if rules.select else [*parts]
    matches.sort(key=lambda match: not isinstance(match, str) and is_set_aside(match))
    text = "\n".join(match if isinstance(match, str) else price_text(match) for match in matches)
    for pattern in rules.ignore:
        text = regex_remove(pattern, re.sub(rf"(?<![\d{EDGE}]){EDGE}+|{EDGE}+(?![\d{EDGE}])", "", text))
    return first_price(text)


def _without_spacing(text: str) -> str:
    """The text without whitespace, which minifying markup moves.

    It stays between digits: "1 23" is not "12 3".
    """
    return "".join(_SPACE_BETWEEN_DIGITS.sub("\\1\0", text).split())


def _content(page: Page, select: str | None, fields: Mapping[str, Any] | None) -> tuple[str, _Parts]:
    """The text, and the parts of an HTML page that show it."""
    if not page.body.strip():
        raise _Unusable(EMPTY_PAGE)
    if problem := why_no_page(page, select):
        raise _Unusable(problem)
    blank = page.kind in ("html", "text") and not page.text
    if fields:
        if blank and all(value is None for value in fields.values()):
            raise _Unusable(EMPTY_PAGE)
        return "\n".join(line for name in sorted(fields) for line in _field_lines(name, fields[name])), []
    is_binary = page.kind == "other" and not page.text
    has_parts = not is_binary or selects_json(page, select)
    if select and has_parts and page._pdf is None:
        parts = _selected(page, select)
        texts = [part if isinstance(part, str) else shown_text(part) for part in parts]
        if blank and not any(texts):
            raise _Unusable(EMPTY_PAGE)
        if not parts:
            raise _Unusable(NO_MATCH)
        return "\n".join(texts), parts if page.kind == "html" else []
    if blank:
        raise _Unusable(EMPTY_PAGE)
    if page.kind == "json":
        return _json_lines(page.json), []
    if is_binary:
        return f"{len(page.body)} bytes, SHA-256 {hashlib.sha256(page.body).hexdigest()}", []
    return page.text, [page.tree.body] if page.kind == "html" and page.tree.body else []


def selects_json(page: Page, select: str | None) -> bool:
    """A JSONPath reads a body as JSON whatever its content type says, unless it is binary."""
    return is_json_path(select) and may_be_json(page.body)


def _selected(page: Page, select: str) -> _Parts:
    if page.kind == "json" or is_json_path(select):
        return [_json_lines(value) for value in page.json_path(select)]
    matches = outermost(page.select(select))
    # If only hidden elements match, the user has asked for just those.
    return [match for match in matches if isinstance(match, str) or not is_hidden(match)] or matches


def outermost(nodes: list[LexborNode | str]) -> list[LexborNode | str]:
    """Leaves out the matches inside other matches, whose text would count twice."""
    covered = {node.mem_id: True for node in nodes if not isinstance(node, str)}
    found = []
    for node in nodes:
        path, parent = [], None if isinstance(node, str) else node.parent
        while parent is not None and parent.mem_id not in covered:
            path.append(parent.mem_id)
            parent = parent.parent
        inside = parent is not None and covered[parent.mem_id]
        covered.update(dict.fromkeys(path, inside))
        if not inside:
            found.append(node)
    return found


def _field_lines(name: str, value: Any) -> list[str]:
    items = value if isinstance(value, list) and value else [value]
    texts = (
        item if isinstance(item, str) else json.dumps(_canonical(item), ensure_ascii=False) for item in items
    )
    return [f"{name}: {' '.join(text.split())}" for text in texts]


def _json_lines(value: Any) -> str:
    """A value a line, without commas, so that adding an item changes no other line."""
    return json.dumps(_canonical(value), ensure_ascii=False, indent=0, separators=("", ": "))


def _canonical(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_JSON_DEPTH:
        raise _Unusable("the JSON is nested too deeply")
    if isinstance(value, dict):
        return {key: _canonical(value[key], depth + 1) for key in sorted(value)}
    if isinstance(value, list):
        return [_canonical(item, depth + 1) for item in value]
    if isinstance(value, str):
        return " ".join(value.split())
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def first_price(text: str, *, machine: bool = False) -> Fields:
    """The text's first price, as fields. A number with no currency counts only if the text has no other."""
    lines = [line for line in text.split("\n", _MAX_LINES)[:_MAX_LINES] if re.search(r"\d", line)]
    for line in lines:
        if prices := prices_in(line):
            return {"price": prices[0].amount, "price_currency": prices[0].currency}
    is_alone = len(lines) == 1 and len(re.findall(r"\d(?:\W{0,4}\d)*", lines[0])) == 1
    price = read_price(lines[0].strip('"'), machine=machine) if is_alone else None
    return {"price": price[0], "price_currency": price[1]} if price else {}
