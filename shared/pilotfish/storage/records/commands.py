"""The commands in a domain's inbox. Each can be applied twice without harm."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

from pilotfish.model.validate import TargetRequest
from pilotfish.storage.records.inbox import Command
from pilotfish.storage.records.targets import Target
from pilotfish.storage.records.visit import Visit

Verb = Literal["pause", "resume", "remove"]
_OWN = ("headers", "method", "body", "login")


def add(
    target: TargetRequest,
    request: str,
    at: float,
    *,
    trusted: bool = False,
    resume: bool = False,
    revisit: bool = False,
) -> Command:
    """With `resume`, a target that has finished and whose settings stay the same is not revisited."""
    return {
        "do": "add",
        "key": target.url.key,
        "url": target.url.address,
        "original": target.original,
        "given": target.given,
        "role": "page" if target.page_only else "own",
        "request": request,
        "at": at,
        "trusted": trusted,
        "resume": resume,
        "revisit": revisit,
    }


def adds_a_watch(command: Command) -> bool:
    return command["do"] == "add" and any(map(command["given"].get, ("every", "cron")))


def move(target: Target, visit: Visit, at: float) -> Command:
    """Adds a target where another domain's target redirects to. `visit` is the redirect's next hop."""
    keep = (
        ("login", "method", "body") if visit.url.fingerprint else ("login",)
    )  # a password goes only to its form
    return {
        "do": "add",
        "key": hashlib.sha256(f"{target.key} {visit.url.key}".encode()).hexdigest()[:32],
        "url": visit.url.address,
        "original": visit.url.href,
        "given": for_another_domain(target.given, keep) | {"depth": target.settings.depth},
        "role": "moved",
        "request": target.requests[-1],
        "at": at,
        "via": list(visit.via),
        "father": visit.father,
    }


def edit(key: str, values: dict[str, Any], clear: Sequence[str], request: str, at: float) -> Command:
    """Unlike an add, it brings no target back, resumes none, and fetches only if the change calls for it."""
    return {"do": "edit", "key": key, "given": values, "clear": list(clear), "request": request, "at": at}


def check(key: str, request: str, at: float) -> Command:
    return {"do": "check", "key": key, "request": request, "at": at}


def manage(verb: Verb, key: str | None) -> Command:
    """Without a key, it covers every target of the domain."""
    return {"do": verb, "key": key}


def retry(key: str | None) -> Command:
    """Fetches failed pages again: a target's, one page, or without a key the whole domain's."""
    return {"do": "retry", "key": key}


def links(scope: dict[str, Any], generation: str, visits: Sequence[dict[str, Any]]) -> Command:
    return {"do": "links", "charter": scope, "family": generation, "visits": list(visits)}


def for_another_domain(given: dict[str, Any], keep: Sequence[str] = ()) -> dict[str, Any]:
    """What is meant for the target's own site is not even stored with another domain."""
    return {name: value for name, value in given.items() if name in keep or name not in _OWN}
