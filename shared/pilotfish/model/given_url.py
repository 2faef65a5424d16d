"""A URL as a person gives it: perhaps without a scheme, perhaps with credentials."""

import base64
import re
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from pilotfish.model import values
from pilotfish.model.problems import quoted, quoted_url
from pilotfish.runtime.errors import InputError
from pilotfish.urls.url import MAX_URL_LENGTH, InvalidUrl, Url, parse_address

_WITH_SCHEME = re.compile(r"(https?:[/\\]*)(?:([^/\\?#]*)@)?", re.IGNORECASE)
_BARE = re.compile(r"(?://)?(\[[0-9a-fA-F:.]+\]|[^\s/?#:@\[\]]+)(?::(\d{1,5}))?(?:[/?#]|$)")
_LOCAL = re.compile(r"\[.*\]|\d{1,3}(\.\d{1,3}){3}|(.*\.)?localhost\.?", re.IGNORECASE)
_DOTTED_NAME = re.compile(r".+[.。][^\d.][^.]+\.?")
_HOST = re.compile(r"\[.*\]|(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_WORDS_AFTER = re.compile(r"/\s|\s#")  # a browser takes "/my file.pdf", but "/ the shop" is a remark
_SECOND_URL = re.compile(r"\shttps?://|^[^?#]*[,;|]https?://", re.IGNORECASE)


@dataclass(frozen=True)
class GivenUrl:
    url: Url
    original: str  # without credentials
    authorization: str | None = field(repr=False)


def read_url(value: object) -> GivenUrl:
    if not isinstance(value, str):
        raise InputError(f"expected a URL, not {quoted(value)}")
    text = values.trim(value)
    if not text:
        raise InputError("the URL is empty")
    if len(text) > MAX_URL_LENGTH:
        raise InputError(f"the URL is longer than {MAX_URL_LENGTH:,} characters")
    if _CONTROL.search(text):
        raise InputError(f"{quoted_url(text)} holds a tab, a line break or a control character")
    if _SECOND_URL.search(text):
        raise InputError(f"{quoted_url(text)} holds more than one URL; give each separately")
    if _WORDS_AFTER.search(text):
        raise InputError(f"{quoted_url(text.split()[0])} has more after it; write a space in a URL as %20")
    start = _WITH_SCHEME.match(text)
    original = start[1] + text[start.end() :] if start else text
    url = _parse(original if start else _with_scheme(text))
    if url is None:
        raise InputError(f"{quoted_url(text)} is not an http(s) URL")
    return GivenUrl(url, original, basic_authorization(start[2]) if start and start[2] else None)


def read_sitemap(value: object) -> bool | str:
    answer = values.flag_or_none(value)
    if answer is not None:
        return answer
    if re.fullmatch(r"[\w-]+\.(xml|txt)(\.gz)?", values.text(value)):
        raise InputError("expected yes, no, or the sitemap's whole URL")
    given = read_url(value)
    if given.authorization:
        raise InputError("put the credentials in the target's URL or in a header")
    return given.url.href


def looks_like_url(text: str) -> bool:
    """Whether it is meant as one, valid or not."""
    return "://" in text or _with_scheme(text) is not None


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


def _parse(text: str | None) -> Url | None:
    try:
        url = parse_address(text) if text else None
    except InvalidUrl:
        return None
    # A browser takes "a.test,5m" and "http://https://a.test" as hosts, but no resolver does.
    if url and len(url.host) <= 254 and _HOST.fullmatch(url.host) and url.host not in ("http", "https"):
        return url
    return None


def _with_scheme(text: str) -> str | None:
    bare = _BARE.match(text)
    if not bare or len(bare[1]) > 254:
        return None
    host, port = bare[1], bare[2]
    local = _LOCAL.fullmatch(host)
    if not (local or _DOTTED_NAME.fullmatch(host) or (port and host[0].isalpha())):
        return None
    secure = int(port) == 443 if port else not local
    return f"{'https' if secure else 'http'}://{text.removeprefix('//')}"
