"""Other tools' filters, as values of `--select` and `--ignore`."""

import re
from collections.abc import Sequence

from pilotfish.model.patterns import XPATH

CHECK_THE_TEXT = "it now reads Pilotfish's text of the page, so see what is left with `pilotfish preview`"

_JQ_STEP = re.compile(r'\.([A-Za-z_]\w*)\??|\.?\[(-?\d+|"[^"\\]*"|)\]\??|\.("[^"\\]*")|\s*\|\s*(?=\.)')
_CSS_TEXT = r"""[\w-]+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_CONTAINS = re.compile(
    rf":(?:-soup-)?contains(?P<own>-own)?\(\s*(?P<texts>(?:{_CSS_TEXT})(?:\s*,\s*(?:{_CSS_TEXT}))*)\s*\)"
)


def json_path_of(jq: str) -> str | None:
    """None unless the query is a plain path."""
    query, path, at = jq.strip(), "$", 0
    while at < len(query) and query != ".":
        if not (step := _JQ_STEP.match(query, at)) or not query.startswith("."):
            return None
        name, index, quoted = step.groups()
        path += f".{name}" if name else f"[{quoted or index or '*'}]" if quoted or index is not None else ""
        at = step.end()
    return path if query else None


def union(selectors: Sequence[str]) -> str | None:
    """One selector for all that these match. None if they are in different languages."""
    selectors = list(dict.fromkeys(selectors))
    if all(each.startswith(XPATH) for each in selectors):
        return XPATH + " | ".join(each.removeprefix(XPATH) for each in selectors)
    if all(each.startswith("$") for each in selectors):
        return " | ".join(selectors)
    return None if any(each.startswith((XPATH, "$")) for each in selectors) else ", ".join(selectors)


def css(selector: str, *, ignores_case: bool = False) -> str:
    """Their `:contains()` looks at all the text inside an element, and Lexbor's only at its own."""

    def translated(found: re.Match[str]) -> str:
        texts = [text if text[0] in "\"'" else f'"{text}"' for text in re.findall(_CSS_TEXT, found["texts"])]
        own = ", ".join(f":lexbor-contains({text}{' i' * ignores_case})" for text in texts)
        return f":is({own})" if found["own"] else f":is({own}, :has({own}))"

    return _CONTAINS.sub(translated, selector.strip().strip(","))


def literal(text: str) -> str:
    return "(?i:" + " ".join(map(re.escape, text.split())) + ")"


def lines_with(regex: str) -> str:
    return f"^.*?(?:{regex}).*$"


def lines_without(regex: str) -> str:
    return f"^(?!.*?(?:{regex})).*$"


def all_but(regex: str) -> str:
    return f"(?:{regex})(*SKIP)(*FAIL)|."
