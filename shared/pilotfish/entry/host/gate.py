"""Who may use the local host's HTTP functions: holders of a token or, while there is none, this machine."""

import re

from werkzeug import Request, exceptions
from werkzeug.datastructures import WWWAuthenticate

from pilotfish.model.roles import GateKind, Role
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.logs import warn
from pilotfish.storage.records.api_tokens import TOKEN, ApiTokens

_LOOPBACK_HOST = re.compile(r"(127(\.[0-9]{1,3}){3}|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_RELAYED_BY = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")


class Gate:
    """It reads the tokens at each request, so a change holds at once. One that `is_exposed` is never open."""

    def __init__(self, tokens: ApiTokens | None = None, *, is_exposed: bool = False) -> None:
        self._tokens, self._is_exposed = tokens, is_exposed

    @property
    def kind(self) -> GateKind:
        return "none" if self._tokens is None else "exposed" if self._is_exposed else "loopback"

    def admit(self, request: Request) -> Role:
        """The caller's role, or an HTTPException."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        # Any other credentials are for a proxy in front.
        if scheme.lower() == "bearer" and TOKEN.fullmatch(token := token.strip()):
            return self._role_of(token)  # another site's page has no token, so the sender needs no check
        if self._needs_token():
            raise _unauthorized("send a token as Authorization: Bearer; `pilotfish tokens add` makes one")
        if objection := _why_foreign(request) or _why_relayed(request):
            raise exceptions.Forbidden(objection)
        return "admin"

    def admit_anyone(self, request: Request) -> None:
        """For what needs no token. An open server still keeps other sites out."""
        if (objection := _why_foreign(request)) and not self._needs_token():
            raise exceptions.Forbidden(objection)

    def admit_monitor(self, request: Request) -> Role | None:
        """As `admit_anyone`, but a caller on this machine may learn what is wrong with the storage."""
        self.admit_anyone(request)
        return None if self._is_exposed or _why_foreign(request) or _why_relayed(request) else "read"

    def _role_of(self, token: str) -> Role:
        try:
            found = self._tokens.find(token) if self._tokens else None
        except PilotfishError as error:
            raise self._unavailable(error) from None
        if found is None:
            raise _unauthorized("the token is wrong, or has been removed")
        return found["role"]

    def _needs_token(self) -> bool:
        try:
            return self._is_exposed or bool(self._tokens and self._tokens.exist())
        except PilotfishError as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: PilotfishError) -> exceptions.HTTPException:
        warn("request_failed", error=str(error))
        said = "Pilotfish cannot answer now: see the app's log" if self._is_exposed else str(error)
        return exceptions.ServiceUnavailable(said)


def _unauthorized(message: str) -> exceptions.HTTPException:
    return exceptions.Unauthorized(message, www_authenticate=WWWAuthenticate("Bearer"))


def _why_relayed(request: Request) -> str:
    """A proxy makes any caller look local. nginx adds no header by default, but speaks HTTP/1.0."""
    is_relayed = request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0" or any(
        name in request.headers for name in _RELAYED_BY
    )
    return (
        "a request through a proxy, or in HTTP/1.0, needs a token: run `pilotfish tokens add`"
        if is_relayed
        else ""
    )


def _why_foreign(request: Request) -> str:
    """Empty unless another web site's page may have sent the request."""
    headers, advice = request.headers, "; behind a proxy, set PILOTFISH_PUBLIC_URL"
    host = headers.get("Host", "").lower()
    if not _LOOPBACK_HOST.fullmatch(host):  # a site's own name, pointed at 127.0.0.1
        return "the Host header must be 127.0.0.1 or localhost" + advice
    if "Origin" in headers and headers["Origin"].lower() != f"http://{host}":
        return "requests from other origins are refused" + advice
    # Another port of this machine is "same-site", and no more ours than any other site.
    is_foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    purpose = (request.method, headers.get("Sec-Fetch-Mode"), headers.get("Sec-Fetch-Dest"))
    is_link = purpose == ("GET", "navigate", "document")
    return "requests from other sites are refused" if is_foreign and not is_link else ""
