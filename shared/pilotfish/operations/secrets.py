"""A secret goes only where an admin has sent it: the check on other callers, and the list of those places."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.messages import MAX_PROBLEMS
from pilotfish.model.secret_uses import SecretUse, read_place, read_secret_name, uses_in, uses_in_addresses
from pilotfish.operations.choice import open_domains
from pilotfish.operations.declaration import InQuery, operation
from pilotfish.runtime.errors import NotFoundError, Problem, RefusedError
from pilotfish.urls.url import Url

SecretName = Annotated[str, Meta(description="With or without PILOTFISH_SECRET_.", examples=["SHOP"])]
Place = Annotated[str, Meta(description="A host, or one origin.", examples=["shop.example"])]


class Allowed(TypedDict):
    secret: str
    to: str


class AllowedList(TypedDict):
    allowed: list[Allowed]


class RevokedList(TypedDict):
    revoked: list[Allowed]


class Asked(NamedTuple):
    """Settings that a caller gives for a URL, and those that its target has already."""

    url: Url
    given: Mapping[str, Any]
    stored: Mapping[str, Any] = {}


def check_secrets(app: AppContext, asked: Iterable[Asked]) -> None:
    """Raises if a caller who is no admin would send a secret anywhere new. A target keeps its own uses."""
    if app.role == "admin":
        return
    new: dict[SecretUse, str] = {}
    for url, given, stored in asked:
        if uses := uses_in(url, given):
            kept = uses_in(url, stored)
            new |= {use: setting for use, setting in uses.items() if use not in kept}
    _check(app, new)


def check_addresses(app: AppContext, addresses: Iterable[str]) -> None:
    """The same for alert addresses that are no target's."""
    if app.role != "admin":
        _check(app, dict.fromkeys(uses_in_addresses(addresses), "notify"))


def note_secrets(app: AppContext, asked: Iterable[Asked]) -> None:
    """Where an admin's settings send a secret, others may send it from now on."""
    if app.role == "admin":
        app.allowed_secrets.allow(use for url, given, _ in asked for use in uses_in(url, given))


def _check(app: AppContext, settings: Mapping[SecretUse, str]) -> None:
    def problem(use: SecretUse) -> Problem:
        message = f"{use.secret} is not allowed for {use.to}: have an admin add this target"
        if use.to.startswith("http"):
            message += f", or run `pilotfish secrets allow {use.secret} {use.to}`"
        return Problem(message, settings[use], "refused")

    if refused := app.allowed_secrets.refused(settings.keys() - uses_in_addresses(app.settings.notify)):
        raise RefusedError(*map(problem, refused[:MAX_PROBLEMS]))


@operation("GET secrets", role="admin")
def list_secrets(app: AppContext) -> AllowedList:
    """Where callers who are no admins may have each secret sent."""
    return {"allowed": _described(app.allowed_secrets.from_settings | app.allowed_secrets.stored())}


@operation("POST secrets", role="admin")
def allow_secret(app: AppContext, name: SecretName, host: Place) -> Allowed:
    """Allow a secret for a host."""
    use = SecretUse(read_secret_name(name), read_place(host))
    app.allowed_secrets.allow([use])
    return _described([use])[0]


@operation("DELETE secrets", role="admin")
def revoke_secret(app: AppContext, name: InQuery[SecretName], host: InQuery[Place] = "") -> RevokedList:
    """Stop allowing a secret for a host, or for any. Stored targets go on using it."""
    secret = read_secret_name(name)
    uses = [use for use in app.allowed_secrets.stored() if use.secret == secret]
    if host:
        uses = [use for use in uses if SecretUse(secret, read_place(host)) in use.allowed_by()]
    if not uses:
        raise NotFoundError("no such permission is stored; see `pilotfish secrets list`")
    app.allowed_secrets.revoke(uses)
    return {"revoked": _described(uses)}


def allow_stored_secrets(app: AppContext) -> list[Allowed]:
    """Allows each use that a stored target makes, as if an admin had added it."""
    targets = (target for view in open_domains(app, app.registry.domains()) for target in view.targets())
    uses = {use for each in targets for use in uses_in(each.spec.url, each.given)}
    app.allowed_secrets.allow(uses)
    return _described(uses)


def _described(uses: Iterable[SecretUse]) -> list[Allowed]:
    return [{"secret": use.secret, "to": use.to} for use in sorted(uses)]
