"""From a request to its response: call the operation, count its time, and turn any failure into JSON."""

from collections.abc import Callable

import azure.functions as func

from pilotfish.context import AppContext
from pilotfish.entry.http.arguments import read_arguments
from pilotfish.entry.http.callers import gate_of, role_of
from pilotfish.entry.http.replies import error_reply, json_reply, reply_with, unavailable_reply
from pilotfish.entry.http.routes import Route
from pilotfish.model.roles import Role
from pilotfish.runtime.errors import PilotfishError


def answer(open_app: Callable[[], AppContext], route: Route, request: func.HttpRequest) -> func.HttpResponse:
    role = role_of(request, needs_key=route.needs_key)
    response = _answer(open_app, route, request, role or "read")
    if response.status_code >= 500 and role is None:  # the cause is not for everyone
        return json_reply({"error": "Pilotfish cannot answer now: see the app's log"}, response.status_code)
    return response


def _answer(
    open_app: Callable[[], AppContext], route: Route, request: func.HttpRequest, role: Role
) -> func.HttpResponse:
    try:
        app = open_app().behind(gate_of(request))
    except PilotfishError as error:  # a wrong app setting is not the caller's mistake
        return unavailable_reply(error)
    with app.meter.busy():
        try:
            operation = route.load()
            operation.check_role(role)  # before its arguments are looked at
            return reply_with(operation.call(app, role, read_arguments(operation, request)), operation.status)
        except Exception as error:
            return error_reply(error)
