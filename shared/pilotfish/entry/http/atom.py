"""`GET events.atom`: the changes as an Atom feed, for whoever has one of its tokens."""

import html
import re
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from pilotfish.context import AppContext
from pilotfish.entry.http.replies import Atom, RefusedError
from pilotfish.model.labels import has_tag
from pilotfish.operations.events import list_events
from pilotfish.storage.records.alerts import CHANGE_TYPES

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def atom_feed(app: AppContext, token: str, tag: str, limit: int) -> Atom:
    if (feed := app.feed_tokens.find(token)) is None:
        raise RefusedError("the token is missing, wrong or revoked; make one with `pilotfish feeds add`")
    if tag and feed["tag"] and not has_tag([feed["tag"]], [tag]):
        raise RefusedError("this token is for another tag")
    tag = feed["tag"] or tag
    found = list_events(app, types=CHANGE_TYPES, tag=tag, limit=limit, with_delivery=False)
    events = found["events"]
    created = datetime.fromtimestamp(feed["created_at"], UTC).isoformat(timespec="seconds")
    root = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add(root, "id", f"urn:pilotfish:feed:{feed['id']}:{tag.casefold().encode(errors='replace').hex()}")
    _add(root, "title", f"Pilotfish: changes to {tag}" if tag else "Pilotfish: changes")
    if found["stopped_early"]:
        _add(root, "subtitle", f"Events before {found['searched_to'] or 'now'} were not searched.")
    _add(root, "updated", events[0]["at"] if events else created)
    _add(SubElement(root, "author"), "name", "Pilotfish")
    root.extend(map(_entry, events))
    return Atom(_NOT_XML.sub("", tostring(root, "unicode")).encode())


def _entry(event: dict[str, Any]) -> Element:
    entry = Element("entry")
    subject = " · ".join(dict.fromkeys(filter(None, (event.get("name"), event["title"])))) or event["url"]
    _add(entry, "id", f"urn:pilotfish:event:{event['id']}")
    _add(entry, "title", f"{event['type'].replace('_', ' ').capitalize()}: {subject}")
    _add(entry, "updated", event["at"])
    if event["url"].startswith(("https://", "http://")):  # a feed's entry may link to anything
        SubElement(entry, "link", href=event["url"])
    for tag in event.get("tags", ()):
        SubElement(entry, "category", term=tag)
    # As HTML, since readers run the lines of plain text together.
    diff = event["diff"] and f"<pre>{html.escape(event['diff'])}</pre>"
    _add(entry, "content", f"<p>{html.escape(event['message'])}</p>{diff}").set("type", "html")
    return entry


def _add(parent: Element, name: str, text: str) -> Element:
    child = SubElement(parent, name)
    child.text = text
    return child
