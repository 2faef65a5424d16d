"""Bytes to text, and text to JSON, for the files and messages that users make."""

import json
import re
from typing import Any

from pilotfish.model.problems import quoted
from pilotfish.runtime.errors import InputError

_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)  # comes along with a list copied from a chat
_XML_ENCODING = re.compile(rb"\s*<\?xml[^>]{0,60}encoding=[\"']([\w-]{1,30})")


def decode_text(data: bytes) -> str:
    """The text, with plain line feeds and no byte-order marks."""
    try:
        text = _decode(data)
    except (UnicodeError, LookupError):
        raise InputError("the text is in an unknown encoding; save it as UTF-8") from None
    text = text.rstrip("\x00\x1a")  # padding, and the end-of-file mark of `copy a+b`
    if "\x00" in text:
        raise InputError("this is not text in one encoding; save it as UTF-8")
    text = re.sub(r"\r\r\n|\r\n?", "\n", text).replace("\ufeff", "")
    return _CODE_FENCE.sub("", text)


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)  # UTF-8, -16 or -32, with or without a byte-order mark
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise
        declared = _XML_ENCODING.match(data)
        if declared and declared[1].lower() != b"utf-8":
            return data.decode(declared[1].decode())
        # Western text has its accents one or two at a time. Longer runs are another script's code page.
        if re.search(rb"[\xa1-\xff]{4}|[\xc2-\xdf][\x80-\x9f\xa1-\xbf]", data):
            raise
        return data.decode("cp1252")


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise InputError(f"{quoted(name)} is given twice")
        members[name] = value
    return members


JSON = json.JSONDecoder(object_pairs_hook=_members)


def decode_json(text: str) -> object:
    try:
        return JSON.decode(text)
    except (ValueError, RecursionError) as error:
        raise InputError(json_problem(error)) from None


def json_problem(error: ValueError | RecursionError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at').lower()}"
    return "not usable JSON: nested too deeply, or a number is too long"
