"""What markup says about a price: which text is struck out or hidden, and which digits are the cents."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pilotfish.extract.html.text import is_hidden, visible_text
from pilotfish.extract.values import CENTS, EDGE, read_price

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_STRIKING = re.compile(r"text-decoration(?:-line)?\s*:[^;]{0,80}line-through", re.IGNORECASE)
_CENTS_CLASS = re.compile(r"(?<![a-z])cents?(?![a-z])|Cents|(?i:fraction|decimal)")
_FOR_SCREEN_READERS = re.compile(r"screen-reader|sr-only|visually-?hidden")
_LEVELS = 3  # further up, what is hidden is a tab or a whole page, and not one price among others


def price_text(element: LexborNode) -> str:
    """The element's text for `read_price`, without struck-out and hidden parts if it has a price besides."""
    has_old_price = any(map(is_struck, element.css("del, s, strike, [style]")))

    def mark_current(node: LexborNode) -> str | None:
        # Shops repeat the old price for screen readers, without striking it out.
        is_repeat = has_old_price and _FOR_SCREEN_READERS.search(node.attributes.get("class") or "")
        return None if is_repeat or is_struck(node) or is_hidden(node) else mark_cents(node)

    current = visible_text(element, mark=mark_current)
    if re.search(r"\d(?![\d.,]{0,9}\W{0,3}%)", current):
        return current
    whole = visible_text(element, mark=mark_cents)
    amount, _ = read_price(whole) or (0, None)
    return whole if amount else current  # a hidden zero is a placeholder


def is_set_aside(element: LexborNode) -> bool:
    """Whether the element is struck out or hidden, itself or by a near ancestor."""
    node: LexborNode | None = element
    for _ in range(_LEVELS):
        if node is None or node.tag in ("body", "html"):
            break
        if is_struck(node) or is_hidden(node):
            return True
        node = node.parent
    return False


def is_struck(node: LexborNode) -> bool:
    return node.tag in ("del", "s", "strike") or bool(_STRIKING.search(node.attributes.get("style") or ""))


def mark_cents(node: LexborNode) -> str:
    """What `visible_text` puts before an element, for `read_price`."""
    is_small = node.tag in ("small", "sub") and re.fullmatch(r"\W*\d\d\W*", node.text(deep=False))
    is_cents = node.tag == "sup" or is_small or _CENTS_CLASS.search(node.attributes.get("class") or "")
    return CENTS if is_cents else EDGE
