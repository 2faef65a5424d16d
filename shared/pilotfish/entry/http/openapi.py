"""The OpenAPI description, made from the routes themselves."""

from typing import Any

from pilotfish.entry.http.routes import MAX_BODY_BYTES, ROUTES, Route
from pilotfish.entry.http.shapes import Schema, schema_of, schemas
from pilotfish.model.messages import MAX_TARGETS
from pilotfish.model.schema import target_schema
from pilotfish.operations.backtest import RULES
from pilotfish.runtime.version import VERSION

_ERRORS = {
    "400": "The request is wrong. `problems` lists each mistake.",
    "404": "The domain, target, page or version does not exist.",
    "413": f"The body is larger than {MAX_BODY_BYTES:,} bytes, or a file to import than 50 MB.",
    "503": "Storage cannot be used, or an app setting is wrong.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Sending the same key and body again does not revisit the targets.",
    "schema": {"type": "string"},
}


def description() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(f"/{route.path}", {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Pilotfish", "version": VERSION},
        "servers": [{"url": "/api"}],
        "security": [{"functionKey": []}],
        "paths": paths,
        "components": {
            "schemas": schemas(),
            "securitySchemes": {"functionKey": {"type": "apiKey", "in": "header", "name": "x-functions-key"}},
        },
    }


def _operation(route: Route) -> dict[str, Any]:
    content = _json(schema_of(route.shape)) if route.shape else {"application/octet-stream": {}}
    error = _json(schema_of("Error"))
    errors = {code: {"description": text, "content": error} for code, text in _ERRORS.items()}
    parameters: list[dict[str, Any]] = [
        {
            "name": parameter.name,
            "in": "query",
            "description": parameter.description,
            "required": parameter.required,
            "schema": parameter.schema(),
        }
        for parameter in route.parameters
    ]
    operation = {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            str(route.status): {"description": route.summary, "content": content},
            "401": {"description": "The key is missing or wrong. Azure answers this itself, with no body."},
            **errors,
        },
    }
    if not route.needs_key:
        operation["security"] = []
        operation["responses"] = {
            "200": {"description": route.summary, "content": {"application/atom+xml": {}}},
            "403": {
                "description": "The token is missing, wrong, revoked or for another tag.",
                "content": error,
            },
            **errors,
        }
    if route.name == "backtest":
        operation["requestBody"] = _rules_body()
    elif route.takes_file:
        file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        operation["requestBody"] = {"required": True, "content": file}
    elif route.body:
        operation["requestBody"] = {
            "required": route.body != "Which",
            "content": _json(schema_of(route.body)),
        }
    elif route.takes_body:
        parameters.append(_IDEMPOTENCY_KEY)
        operation["requestBody"] = _targets_body()
    return operation


def _targets_body() -> dict[str, Any]:
    bare_url = {"type": "string", "minLength": 1, "description": "A bare URL fetches that page only."}
    one = [schema_of("NewTarget"), bare_url]
    many = {"type": "array", "items": {"anyOf": one}, "minItems": 1, "maxItems": MAX_TARGETS}
    example = {"url": "https://shop.example/", "every": "5m", "select": ".price"}
    return {
        "required": True,
        "description": f"At most {MAX_BODY_BYTES:,} bytes. If one target is wrong, none is added.",
        "content": _json({"anyOf": [*one, many], "examples": [example]}),
    }


def _rules_body() -> dict[str, Any]:
    members = {name: target_schema()["properties"][name] for name in ("url", *RULES)}
    example = {"url": "https://shop.example/", "select": ".price", "when": ["price fell by 10%"]}
    schema = {"type": "object", "required": ["url"], "properties": members, "examples": [example]}
    return {
        "required": True,
        "description": "A rule that is left out is the target's own.",
        "content": _json(schema),
    }


def _json(schema: Schema) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
