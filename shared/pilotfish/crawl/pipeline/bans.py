"""Whether a response is a site's refusal in the guise of a page, by the target's ban pattern."""

import re
from contextlib import suppress

from pilotfish.extract.charset import decode_body
from pilotfish.extract.limits import TemplateError
from pilotfish.extract.patterns import regex_search
from pilotfish.fetch.messages import Response
from pilotfish.storage.records.visit import Visit

BANNED = "the body matches the ban pattern"
_SEARCHED_BYTES = 256 * 1024
_ROBOTS_RECORD = re.compile(
    r"^[ \t]*(user[ -]?agent|(dis)?allow|sitemap)[ \t]*:", re.IGNORECASE | re.MULTILINE
)


def is_banned(pattern: str, visit: Visit, response: Response) -> bool:
    text, _ = decode_body(response.body[:_SEARCHED_BYTES], response.headers.get("content-type", ""))
    # Real rules often name the ban page, as in "Disallow: /captcha".
    if visit.kind == "robots" and _ROBOTS_RECORD.search(text):
        return False
    with suppress(TemplateError):  # too slow on this page
        return regex_search(pattern, text)
    return False
