"""How an attempt at delivery ended: delivered, wait, try again, or give up."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pilotfish.runtime.retry_after import retry_after_seconds

MAX_WAIT = 86_400.0
_PASSING_REFUSALS = (408, 409, 423, 425, 429)
# What each kind of address answers once it is deleted or revoked. A plain webhook's 404 may be a deployment.
_GONE = {"discord": (401, 404), "slack": (403, 404, 410), "teams": (404, 410), "webhook": (410,)}


@dataclass(frozen=True)
class DeliveryResult:
    sent: int  # how many of the given alerts, from the front, were delivered
    wait: float = 0  # seconds before the address may be used again; not an error
    error: str | None = None  # never holds the address
    permanent: bool = False  # trying again cannot help
    gone: bool = False  # the address no longer exists, so it will take no other alert either


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # names match in any case
    body: bytes


def outcome_of(reply: Reply, kind: str, count: int, now: float) -> DeliveryResult:
    status = reply.status
    if 200 <= status < 300:
        return DeliveryResult(count, wait=_bucket_wait(reply))
    if 300 <= status < 400:
        return DeliveryResult(0, error=f"HTTP {status}: redirects are not followed", permanent=True)
    if status in _GONE[kind]:
        error = f"HTTP {status}: the webhook is deleted or disabled, and needs replacing"
        return DeliveryResult(0, error=error, permanent=True, gone=True)
    stated = retry_after_seconds(reply.headers.get("retry-after"), now, reply.headers.get("date"))
    if status == 429:
        # Discord's body has fractions of a second, which its header rounds up.
        wait = max(_body_wait(reply.body) or stated or 0, _bucket_wait(reply))
        if wait:
            return DeliveryResult(0, wait=wait)
    permanent = 400 <= status < 500 and status not in _PASSING_REFUSALS
    return DeliveryResult(0, wait=stated or 0, error=f"HTTP {status}", permanent=permanent)


def _bucket_wait(reply: Reply) -> float:
    if reply.headers.get("x-ratelimit-remaining") != "0":
        return 0
    return _seconds(reply.headers.get("x-ratelimit-reset-after"))


def _body_wait(body: bytes) -> float:
    with suppress(ValueError, RecursionError, AttributeError):
        return _seconds(json.loads(body).get("retry_after"))
    return 0


def _seconds(value: object) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float) and float(value) > 0:
            return min(float(value), MAX_WAIT)
    return 0
