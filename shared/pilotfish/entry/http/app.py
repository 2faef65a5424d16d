"""From a request to its response: check it, count its time, and turn any failure into JSON."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import azure.functions as func

from pilotfish.context import AppContext
from pilotfish.entry.http.dashboard import dashboard_file
from pilotfish.entry.http.parameters import read_query
from pilotfish.entry.http.replies import (
    Atom,
    Download,
    TooLargeError,
    atom_reply,
    download_reply,
    error_reply,
    json_reply,
    unavailable_reply,
)
from pilotfish.entry.http.routes import MAX_BODY_BYTES, MAX_FILE_BYTES, Route
from pilotfish.model.names import without_flags
from pilotfish.runtime.errors import PilotfishError

if TYPE_CHECKING:
    from pilotfish.entry.http.handlers import Handlers


class Api:
    def __init__(self, app: Callable[[], AppContext]) -> None:
        self._app = app
        self._handlers: Handlers | None = None
        self._lock = threading.Lock()

    def answer(self, route: Route, request: func.HttpRequest) -> func.HttpResponse:
        response = self._answer(route, request)
        if response.status_code >= 500 and not route.needs_key:  # the cause is not for everyone
            return json_reply(
                {"error": "Pilotfish cannot answer now: see the app's log"}, response.status_code
            )
        return response

    def _answer(self, route: Route, request: func.HttpRequest) -> func.HttpResponse:
        try:
            app = self._app()
        except PilotfishError as error:  # a wrong app setting is not the caller's mistake
            return unavailable_reply(error)
        with app.meter.busy():
            try:
                return self._handle(app, route, request)
            except Exception as error:
                return error_reply(error)

    def dashboard(self, request: func.HttpRequest) -> func.HttpResponse:
        try:
            meter = self._app().meter
        except PilotfishError:  # the page still loads, and shows what the API says is wrong
            return dashboard_file(request)
        with meter.busy():
            return dashboard_file(request)

    def _handle(self, app: AppContext, route: Route, request: func.HttpRequest) -> func.HttpResponse:
        if route.takes_file and len(request.get_body()) > MAX_FILE_BYTES:
            raise TooLargeError("the file is larger than 50 MB; give it to `pilotfish import`")
        if not route.takes_file and len(request.get_body()) > MAX_BODY_BYTES:
            raise TooLargeError("the request body is larger than 1 MiB; send the targets in several requests")
        arguments = read_query(route.parameters, request.params)
        if route.takes_body:
            arguments["request"] = request
        answer = getattr(self._handlers_for(app), route.name)(**arguments)
        if route.takes_body and "warnings" in answer:
            answer["warnings"] = [*map(without_flags, answer["warnings"])]
        if isinstance(answer, Atom):
            return atom_reply(answer)
        return download_reply(answer) if isinstance(answer, Download) else json_reply(answer, route.status)

    def _handlers_for(self, app: AppContext) -> "Handlers":
        with self._lock:
            if self._handlers is None:
                from pilotfish.entry.http.handlers import Handlers

                self._handlers = Handlers(app)
            return self._handlers
