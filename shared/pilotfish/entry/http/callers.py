"""The role of whoever sent a request, and what let them in."""

import azure.functions as func

from pilotfish.model.roles import GateKind, Role


class AdmittedRequest(func.HttpRequest):
    """One whose token the local host has checked. None is a stranger, on a route that needs no token."""

    role: Role | None = None
    gate: GateKind = "none"


def role_of(request: func.HttpRequest, *, needs_key: bool = True) -> Role | None:
    """A Functions host has checked its own key, if the route needs that, and the key is an admin's."""
    if isinstance(request, AdmittedRequest):
        return request.role
    return "admin" if needs_key else None


def gate_of(request: func.HttpRequest) -> GateKind:
    return request.gate if isinstance(request, AdmittedRequest) else "none"
