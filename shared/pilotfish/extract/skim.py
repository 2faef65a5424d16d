"""Finds the tags that the crawler needs in plainly written HTML, several times as fast as building its tree.

It follows HTML's tokeniser, and gives up wherever only the tree can tell what a tag means. Misnested
links come once each and as they were written, where a tree would copy or move them.
"""

import html
import re
import sys

Element = tuple[str, dict[str, str]]  # a tag and its attributes; a title has its text under ""


class NotPlain(Exception):
    pass


_SPACE = r"\t\n\f\r "
_NAME_END = rf"(?=[{_SPACE}/>])"
_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_VALUE = rf"""(?:"[^"]*+"|'[^']*+'|(?!["'])[^{_SPACE}>]*+)"""
_TAG_END = rf"(?:>|{_NAME_END}(?:[{_SPACE}/]*+{_NAME}(?:{_EQUALS}{_VALUE}|(?!{_EQUALS})))*+[{_SPACE}/]*+>)"

_WANTED = "a|area|base|meta"
_WITH_TEXT = "title|iframe"
_UNUSUAL = "script|style|textarea|svg|select|math|template|frameset|plaintext|xmp|noembed|noframes"
_SHAPES = "path|g|use|defs|symbol|circle|ellipse|rect|line|polyline|polygon|stop|linearGradient|clipPath|mask"


def _raw_text(tag: str) -> str:
    """A comment's opening can hide a script's end tag."""
    return rf"(?:[^<]++|<(?!!--|/(?i:{tag}){_NAME_END}))*+(?=</)"


_PASSED_OVER = "|".join(
    (
        rf"</[a-z][a-zA-Z0-9:-]*+{_TAG_END}",
        rf"<(?!(?:{_WANTED}|{_WITH_TEXT}|{_UNUSUAL})[{_SPACE}/>])[a-z][a-z0-9:-]*+{_TAG_END}",
        *(f"<{tag}{_TAG_END}{_raw_text(tag)}" for tag in ("script", "style", "textarea")),
        rf"<svg{_TAG_END}(?<!/>)(?:[^<]++|</?(?:{_SHAPES}){_TAG_END}|<title>[^<]*+</title>)*+</svg>",
        rf"<select{_TAG_END}(?:[^<]++|</?opt(?:ion|group){_TAG_END})*+</select>",
        r"<!--(?:-?>|.*?--!?>)",
        r"<(?:!(?!--)|\?)[^>]*+>",
        r"<(?![a-zA-Z!?/])",
    )
)
_NEXT_ELEMENT = re.compile(
    (
        rf"[^<]*+(?:(?:{_PASSED_OVER})[^<]*+)*+"
        rf"""(?:<a href="([^"&\0\r]++)">|<({_WANTED})({_TAG_END})|<({_WITH_TEXT})({_TAG_END})([^<]*+)</\4>"""
        r"|(<).*|\Z)"
    ).encode(),
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rf"({_NAME})(?:{_EQUALS}({_VALUE}))?")
_READ_ATTRIBUTES = frozenset({"href", "rel", "src", "name", "http-equiv"})
_HARD_IN_VALUE = re.compile(r"[\0\r]|&(?!amp;|[a-zA-Z0-9]+=)")
# html.unescape drops some numeric references that a browser keeps.
_HARD_IN_TEXT = re.compile(r"\0|&#(?!(?:3[2-9]|[4-9]\d|8[2-4]\d\d|[xX]2[0-9a-fA-F]);)")
_MAX_BYTES = 1024 * 1024  # a regex holds up every other thread
_REGEXES_ARE_SOUND = sys.version_info >= (3, 11, 5)  # earlier ones get possessive groups wrong


def skim(source: bytes, meta_names: tuple[str, ...]) -> list[Element]:
    """Of valid UTF-8. A <meta> has its content only under one of those names. Raises NotPlain."""
    if not _REGEXES_ARE_SOUND or len(source) > _MAX_BYTES:
        raise NotPlain
    elements: list[Element] = []
    for href, tag, rest, tag_with_text, its_rest, text, stuck in _NEXT_ELEMENT.findall(source):
        if href:
            elements.append(("a", {"href": href.decode()}))
        elif stuck:
            raise NotPlain
        elif tag_with_text == b"title":
            if _HARD_IN_TEXT.search(title := text.decode()):
                raise NotPlain
            elements.append(("title", {"": html.unescape(title)}))
        elif tag or tag_with_text:
            elements.append(((tag or tag_with_text).decode(), _attributes(rest or its_rest, meta_names)))
    singles = [name for name, _ in elements if name in ("title", "base")]
    if len(singles) != len(set(singles)):  # a misnested table can put the second before the first
        raise NotPlain
    return elements


def _attributes(rest_of_tag: bytes, meta_names: tuple[str, ...]) -> dict[str, str]:
    written = {name.lower(): value for name, value in reversed(_ATTRIBUTE.findall(rest_of_tag.decode()))}
    attributes = {name: _value(written[name]) for name in _READ_ATTRIBUTES.intersection(written)}
    if attributes.get("http-equiv", "").lower() == "refresh":  # it depends on the elements round it
        raise NotPlain
    if "name" in attributes and attributes["name"].strip().lower() in meta_names:
        attributes["content"] = _value(written.get("content", ""))
    return attributes


def _value(written: str) -> str:
    if _HARD_IN_VALUE.search(written):
        raise NotPlain
    return (written[1:-1] if written.startswith(('"', "'")) else written).replace("&amp;", "&")
