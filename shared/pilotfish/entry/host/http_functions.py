"""The HTTP functions as a WSGI application: it routes a request, checks its caller and calls its function."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from werkzeug import Request, Response, exceptions
from werkzeug.routing import BaseConverter, Map, Rule
from werkzeug.utils import redirect

from pilotfish.entry.host.bindings import BoundFunction
from pilotfish.entry.host.gate import Gate
from pilotfish.entry.http.callers import AdmittedRequest
from pilotfish.entry.http.routes import all_routes
from pilotfish.model.roles import Role
from pilotfish.operations.declaration import MAX_BODY_BYTES, Body

LITERAL_PREFIX = "_literal"
_PLACEHOLDER = re.compile(r"\{(\*{0,2})(\w+)(\??)\}")

log = logging.getLogger(__name__)


class _Literal(BaseConverter):
    """A fixed segment, which matches in any case as it does in Azure."""

    weight = 20  # ahead of a parameter

    def __init__(self, routes: Map, text: str) -> None:
        super().__init__(routes)
        self.regex = f"(?i:{re.escape(text)})"


def routes_of(functions: Iterable[BoundFunction], prefix: str) -> Map:
    """Each rule's endpoint is its function's name."""
    routes = Map(converters={"literal": _Literal}, strict_slashes=False, merge_slashes=False)
    for function in functions:
        for path in _paths(f"{prefix}/{function.trigger.get('route', function.name)}"):
            rule = Rule(path or "/", endpoint=function.name)
            rule.methods = {method.upper() for method in function.trigger.get("methods") or ()} or None
            routes.add(rule)
    return routes


def _paths(template: str) -> Iterator[str]:
    """One more for each optional segment. As in Azure, a segment that is absent has no key."""
    path = ""
    for number, segment in enumerate(filter(None, template.split("/"))):
        if placeholder := _PLACEHOLDER.fullmatch(segment):
            rest, name, optional = placeholder.groups()
            if rest or optional:
                yield path
            path += f"/<path:{name}>" if rest else f"/<{name}>"
        elif "{" in segment:
            raise ValueError(f"the local host does not know the route syntax {segment}")
        else:
            path += f'/<literal("{segment}"):{LITERAL_PREFIX}{number}>'
    yield path


class HttpFunctions:
    """`dashboard_url` is the public one, if any. A proxy may pass its sub-path on, or strip it."""

    def __init__(
        self, functions: Iterable[BoundFunction], prefix: str, gate: Gate, dashboard_url: str = ""
    ) -> None:
        self._functions = {function.name: function for function in functions}
        self._routes = routes_of(self._functions.values(), prefix).bind("localhost")
        self._gate = gate
        dashboard = f"/{prefix}/dashboard" if prefix else "/dashboard"
        self._dashboard = dashboard_url or dashboard
        self._sub_path = unquote(urlsplit(dashboard_url).path).removesuffix(dashboard)

    def __call__(self, environ: dict[str, Any], start: Any) -> Iterable[bytes]:
        try:
            response = self._answer(Request(environ))
        except exceptions.HTTPException as refusal:
            response = Response(
                json.dumps({"error": refusal.description}), refusal.code, refusal.get_headers()
            )
            response.mimetype = "application/json"
            if "Allow" in response.headers:
                response.allow = sorted(response.allow)
        return response(environ, start)

    def _answer(self, request: Request) -> Response:
        path = self._own_path(request)
        if path in ("", "/") and request.method in ("GET", "HEAD"):
            self._gate.admit_anyone(request)
            return redirect(self._dashboard)
        name, found = self._routes.match(path or "/", request.method)
        role = self._admit(self._functions[name], request)
        argument = AdmittedRequest(
            request.method,
            request.url,
            headers=dict(request.headers),
            params={key: ",".join(values) for key, values in request.args.lists()},  # as Azure joins them
            route_params={key: value for key, value in found.items() if not key.startswith(LITERAL_PREFIX)},
            body=_body(request, name),
        )
        argument.role, argument.gate = role, self._gate.kind
        try:
            reply = self._functions[name].invoke(argument)
            mimetype = None if "Content-Type" in reply.headers else reply.mimetype
            return Response(reply.get_body(), reply.status_code, list(reply.headers.items()), mimetype)
        except Exception as error:
            log.exception("the function %s failed: %s", name, error)
            raise exceptions.InternalServerError(f"the function {name} failed: see the log") from error

    def _own_path(self, request: Request) -> str:
        path = request.path
        # A sub-path may begin as the routes do, such as /api.
        is_under = f"{path}/".startswith(f"{self._sub_path}/") and not self._routes.test(path, request.method)
        return path.removeprefix(self._sub_path) if is_under else path

    def _admit(self, function: BoundFunction, request: Request) -> Role | None:
        if function.name == "health":
            return self._gate.admit_monitor(request)
        if function.trigger.get("authLevel", "").lower() == "anonymous":
            self._gate.admit_anyone(request)
            return None
        return self._gate.admit(request)


def _body(request: Request, name: str) -> bytes:
    """A large one waits in a temporary file, and is read into memory only if its route takes so much."""
    if (size := request.content_length or 0) > MAX_BODY_BYTES:
        body = next((route.load().body for route in all_routes() if route.name == name), Body())
        if size > body.most_bytes:
            raise exceptions.RequestEntityTooLarge(body.too_large)
    return request.get_data()
