"""Giving a target's settings to another URL. Its secrets go only to the site that they were stored for."""

from collections.abc import Collection, Mapping
from typing import Any

from pilotfish.runtime.errors import InputError, Problem
from pilotfish.storage.records.targets import Target
from pilotfish.urls.url import Url

_FOR_ONE_SITE = ("headers", "login", "body", "steps")


def without_fingerprint(url: str, old: Target) -> str:
    """An edited URL may still end in the mark of the old target's method, body or steps."""
    fingerprint = old.spec.url.fingerprint
    return url.removesuffix(f"#{fingerprint}") if fingerprint else url


def is_same_site(old: Target, url: Url) -> bool:
    """The same origin, or https in place of http on the same host, as when a check is redirected."""
    return url.origin == old.spec.url.origin or old.spec.is_upgrade(old.spec.url, url)


def refuse_stored_secrets(given: Mapping[str, Any], typed: Collection[str]) -> None:
    """For settings that are to go to another site, of which the caller has `typed` some in full."""
    kept = [name for name in _FOR_ONE_SITE if name not in typed and _holds_values(name, given.get(name))]
    if kept:
        reason = "what is stored is not sent to another site: type it again, or clear it"
        raise InputError(*(Problem(reason, name) for name in kept))


def _holds_values(name: str, value: Any) -> bool:
    return any("value" in step for step in value or ()) if name == "steps" else bool(value)
