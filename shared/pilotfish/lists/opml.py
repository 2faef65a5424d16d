"""Targets from OPML, the export format of feed readers."""

import re
from html.entities import name2codepoint
from xml.parsers import expat

from pilotfish.lists.tables import Entry
from pilotfish.runtime.errors import InputError

_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)(?:(\w{1,10});)?")


def is_markup(text: str) -> bool:
    return bool(re.match(r"\s*<([?!]|[\w:]+(\s|/?>))", text))


def opml_entries(text: str) -> list[Entry]:
    if not re.search(r"<(\w+:)?opml[\s>]", text, re.IGNORECASE):
        raise InputError("this is XML or HTML but not OPML; to crawl a sitemap, use the sitemap setting")
    document = text.lstrip()
    lines_before = text.count("\n", 0, len(text) - len(document))
    entries: list[Entry] = []
    parser = expat.ParserCreate("utf-8")  # expat, because it gives line numbers

    def element(tag: str, attributes: dict[str, str]) -> None:
        named = {name.lower(): value.strip() for name, value in attributes.items()}
        if tag.lower().rpartition(":")[2] != "outline" or named.get("iscomment") == "true":
            return
        place = f"line {lines_before + parser.CurrentLineNumber}"
        if url := named.get("xmlurl") or named.get("url") or named.get("htmlurl"):
            entries.append(Entry(place, re.sub(r"^feed:(?=https?:)|^feed:(?=//)", "", url)))
        elif named.get("type", "").lower() in ("rss", "atom", "link"):
            entries.append(Entry(place, problem="this outline has no xmlUrl"))

    def refuse_entity(*_: object) -> None:
        raise InputError("OPML that declares entities is not read")

    parser.StartElementHandler = element
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(_AMPERSAND.sub(_escaped, document).encode(errors="replace"), True)
    except expat.ExpatError as error:
        problem = f"not valid XML: {expat.ErrorString(error.code)}; the rest was not read"
        entries.append(Entry(f"line {lines_before + error.lineno}", problem=problem))
    return entries


def _escaped(match: re.Match[str]) -> str:
    """Exporters often leave a bare & in a URL, or an HTML entity in a title."""
    return f"&#{name2codepoint[match[1]]};" if match[1] in name2codepoint else "&amp;" + match[0][1:]
