"""XPath 1.0 on a page. An expression can take any time, so it is run only in a worker."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode

from pilotfish.extract.limits import ParseError, TemplateError
from pilotfish.model.patterns import compile_xpath

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class HtmlMirror:
    """A copy of the tree that CSS selectors see, so that a path copied from a browser fits it."""

    def __init__(self, root: LexborNode) -> None:
        self._root = etree.Element("html")
        self._originals: dict[Any, LexborNode] = {}
        self._copies: dict[int, Any] = {}
        pending = [(root, self._root)]
        for node, element in pending:
            self._originals[element], self._copies[node.mem_id] = node, element
            for name, value in node.attributes.items():
                with suppress(ValueError):  # a name such as @click, which no path could spell
                    element.set(name, _NOT_IN_XML.sub("", value or ""))
            last = None
            for child in node.iter(include_text=True):
                if child.tag == "-text":
                    text = _NOT_IN_XML.sub("", child.text_content or "")
                    if last is None:
                        element.text = (element.text or "") + text
                    else:
                        last.tail = (last.tail or "") + text
                elif child.is_element_node:
                    last = etree.SubElement(element, re.sub(r"[^\w.-]", "_", child.tag or "", flags=re.ASCII))
                    pending.append((child, last))

    def find(self, path: str, start: LexborNode | None = None) -> list[LexborNode | str]:
        matches = _matches(path, self._root if start is None else self._copies[start.mem_id])
        return [match if isinstance(match, str) else self._originals[match] for match in matches]


def find_in_xml(path: str, source: str) -> list[str]:
    """The text of each match. Elements are named without their namespace."""
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False, no_network=True)
    root = None
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(source.lstrip().encode(errors="replace"), parser)
    if root is None:
        raise ParseError("not valid XML")
    for element in root.iter("*"):
        element.tag = re.split("[}:]", str(element.tag))[-1]
    matches = _matches(path, root)
    return [match if isinstance(match, str) else "\n".join(match.itertext()) for match in matches]


def _matches(path: str, start: Any) -> list[Any]:
    try:
        found: Any = compile_xpath(path)(start)
    except etree.XPathError as error:
        raise TemplateError(f'the XPath "{path[:80]}" failed on this page: {error}') from None
    if isinstance(found, list):
        return [
            match for match in found if isinstance(match, str) or isinstance(getattr(match, "tag", 0), str)
        ]
    if isinstance(found, bool):
        return [str(found).lower()]
    text = str(found).removesuffix(".0") if isinstance(found, float) else found
    return [] if text in ("", "nan") else [text]
