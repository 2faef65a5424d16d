"""The request that marks watches' changes as seen."""

import time

from pilotfish.model.decoding import decode_request
from pilotfish.runtime.errors import InputError

_EXPECTED = (
    'send {"watches": [keys or URLs]} or {"all": true}, and if you like "at" from the list that was seen'
)


def read_seen(body: bytes) -> tuple[list[str] | None, float]:
    """Which watches, or None for all, and up to when."""
    given, now = decode_request(body), time.time()
    if not isinstance(given, dict) or given.keys() - {"at"} not in ({"watches"}, {"all"}):
        raise InputError(_EXPECTED)
    watches, at = given.get("watches"), given.get("at", now)
    is_list = isinstance(watches, list) and all(isinstance(each, str) for each in watches)
    if not (is_list or given.get("all") is True) or type(at) not in (int, float) or not at >= 0:
        raise InputError(_EXPECTED)
    return watches, min(at, now)
