import subprocess
import sys

import jsonschema_rs
import pytest

from pilotfish.entry.functions.runtime import Runtime
from pilotfish.entry.http.routes import ROUTES
from tests.entry.http.hosting import http_functions_of

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_every_function_with_a_key_is_described(host):
    paths = host.get("openapi.json")["paths"]
    triggers = [function.trigger for function in http_functions_of(Runtime()) if function.name != "dashboard"]
    assert {(method.upper(), path) for path in paths for method in paths[path]} == {
        (trigger["methods"][0], f"/{trigger['route']}") for trigger in triggers
    }


@pytest.mark.parametrize(
    "route",
    # Those of items are checked where a listing is crawled, in tests/monitor/test_listings.py.
    [route for route in ROUTES if route.method == "GET" and route.shape and "item" not in route.path],
    ids=lambda route: route.name,
)
def test_real_answers_fit_their_description(crawled, route):
    components = crawled.host.get("openapi.json")["components"]
    known = {"page_diff": {"old": 1, "new": 2}, "template": {"name": "product"}}.get(route.name, {})
    query = {parameter.name: crawled.shop for parameter in route.parameters if parameter.required} | known
    schema = {"$ref": f"#/components/schemas/{route.shape}", "components": components}
    jsonschema_rs.validate(schema, crawled.host.get(route.path, **query), validate_formats=True)


def test_schemathesis_finds_no_server_error(host, tmp_path):
    """No crawler runs, so the URLs that it makes up are stored and never fetched.

    The routes that would make a request to them are left out: see test_forms.py.
    """
    host.add({"url": "https://shop.example/"})  # the examples name it
    command = [sys.executable, "-m", "schemathesis.cli", "run", host.url("openapi.json"), "--url", host.url()]
    options = [
        "--checks",
        CHECKS,
        "--phases",
        "examples,coverage,fuzzing",
        "--max-examples",
        "5",
        "--seed",
        "1",
        "--exclude-operation-id-regex",
        "|".join(f"^{route.name}$" for route in ROUTES if route.reaches_out),
    ]
    result = subprocess.run(
        [*command, *options, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert {name for name, _, _ in host.seen} == {route.name for route in ROUTES if not route.reaches_out}
    accepted = [name for name, _, status in host.seen if status == 202]
    assert accepted.count("add_targets") > 20  # so it got past the validator, too
