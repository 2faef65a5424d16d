"""Page text made safe and short enough for a chat message."""

import re

from pilotfish.storage.records.alerts import Alert

_ZERO_WIDTH = "\u200b"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# @everyone, <@123>, <!channel>, <#123>, <at>, and <https://a.test|a false label>
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here|channel|all|room)|<(?=[!#@/]|at\b|https?:)")


def defused(text: str) -> str:
    """An invisible space breaks every kind of mention, and the text still reads the same."""
    return _MENTION.sub(lambda sign: sign[0] + _ZERO_WIDTH, _UNPRINTABLE.sub("", text))


def length(text: str) -> int:
    """In UTF-16 units, the strictest way in which a service may count."""
    return len(text.encode("utf-16-le", "replace")) // 2


def clipped(text: str, limit: int) -> str:
    if length(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def headline(alert: Alert) -> str:
    kind = alert.type.replace("_", " ").capitalize()
    called = " · ".join(dict.fromkeys(filter(None, (alert.name, alert.title))))
    subject = " ".join((called or alert.url).split())
    return defused(f"{kind}: {subject}" if subject else kind)


def tag_line(alert: Alert) -> str:
    return clipped(defused("Tags: " + ", ".join(alert.tags)), 300) if alert.tags else ""


def link(alert: Alert) -> str:
    """The URL, with nothing in it that could end a link or begin a mention."""
    url = _UNPRINTABLE.sub("", alert.url)
    return re.sub(r"[<>|`\"() \t\n]|@(?=everyone|here)", lambda sign: f"%{ord(sign[0]):02X}", url)
