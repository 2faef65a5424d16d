"""All that a page or a style sheet refers to, and the places in a page that a link can name."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from pilotfish.extract.limits import MAX_LINK_MENTIONS, ParseError
from pilotfish.extract.page import Page, needs_javascript
from pilotfish.urls.url import MAX_URL_LENGTH, InvalidUrl, resolve

Kind = Literal["link", "image", "script", "style"]

_ATTRIBUTES: dict[tuple[str, str], Kind] = {
    ("a, area", "href"): "link",
    ("iframe, frame, embed, video, audio, source, track", "src"): "link",
    ("object", "data"): "link",
    ("img, input[type=image i]", "src"): "image",
    ("video", "poster"): "image",
    ("script", "src"): "script",
}
# Other relations name an origin or an endpoint, which need not answer a GET.
_RELATIONS: dict[str, Kind] = {
    "stylesheet": "style",
    "modulepreload": "script",
    **dict.fromkeys(("icon", "apple-touch-icon"), "image"),
    **dict.fromkeys(("alternate", "author", "canonical", "copyright", "help", "index", "license"), "link"),
    **dict.fromkeys(("manifest", "next", "prefetch", "preload", "prev", "search"), "link"),
}
# It takes slips such as "htp:", to report them.
_FOR_THE_WEB = re.compile(r"(?=[hs]*[tp])[htps]{3,7}:|//", re.IGNORECASE)
_IN_SRCSET = re.compile(r"([^\s,]\S*?)(?:,+(?=\s|$)|\s[^,]*|$)")
_IN_CSS = re.compile(
    r"""/\*.*?(?:\*/|\Z)|(?P<imports>@import\s*)?url\(\s*(?P<url>"[^"\n]*"|'[^'\n]*'|[^\s"'()]*)\s*\)"""
    r"""|@import\s*(?P<sheet>"[^"\n]*"|'[^'\n]*')|"[^"\n]*"|'[^'\n]*'""",
    re.DOTALL | re.IGNORECASE,
)


class References(NamedTuple):
    kinds: dict[str, Kind]  # by address, with any fragment. One that is no URL is as it was written
    anchors: set[str] | None  # None unless it is HTML, and shows its content without scripts


def read_references(page: Page) -> References:
    if page.kind != "html":
        is_css = page.content_type.lower().startswith("text/css")
        return References(_resolved(_in_css(page.source), page.url) if is_css else {}, None)
    anchors = {node.attributes["id"] or "" for node in page.css("[id]")}
    anchors |= {node.attributes["name"] or "" for node in page.css("a[name]")}
    kinds = _resolved(_in_html(page), page._base_url or page.url)
    return References(kinds, None if needs_javascript(page) else anchors)


def _in_html(page: Page) -> Iterator[tuple[str, Kind]]:
    for (tags, attribute), kind in _ATTRIBUTES.items():
        yield from ((link, kind) for node in page.css(tags) if (link := node.attributes.get(attribute)))
    for node in page.css("link[href][rel]"):
        kinds = map(_RELATIONS.get, (node.attributes["rel"] or "").lower().split())
        yield from ((node.attributes["href"] or "", kind) for kind in kinds if kind)
    for node in page.css("img[srcset], source[srcset]"):
        yield from ((link, "image") for link in _IN_SRCSET.findall(node.attributes["srcset"] or ""))
    for node in page.css("style, [style*='url(' i]"):
        yield from _in_css(node.text() if node.tag == "style" else node.attributes["style"] or "")


def _in_css(source: str) -> Iterator[tuple[str, Kind]]:
    for found in _IN_CSS.finditer(source):
        link = (found["url"] or found["sheet"] or "").strip("\"'").partition("#")[0]
        if link and "\\" not in link:
            yield link, "style" if found["imports"] or found["sheet"] else "link"


def _resolved(links: Iterator[tuple[str, Kind]], base: str) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for number, (link, kind) in enumerate(links):
        if number == MAX_LINK_MENTIONS:
            raise ParseError("too many links")
        address = link.strip()
        with suppress(InvalidUrl):
            address = resolve(link, base)
        if _FOR_THE_WEB.match(address) and kinds.get(address, "link") == "link":
            kinds[address[: MAX_URL_LENGTH + 1]] = kind
    return kinds
