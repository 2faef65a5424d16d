"""A form's trials on an edited URL: they see what the watch would, and its secrets stay on their site."""

import pytest

from pilotfish.entry.host.gate import Gate
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on

ROUTES = ("preview", "templates/draft", "login/inputs")
PAGE = "<form><input name=pw type=password></form><ul>" + "".join(
    f'<li><a href="/{n}">Page {n}</a>' for n in range(9)
)


@pytest.fixture
def host(storage, web):
    web.route("*", "*", PAGE)
    app = app_on(storage, **SETTINGS, PILOTFISH_SECRET_KEY="s3cret")
    with HttpHost(app, gate=Gate(app.tokens)) as running:
        yield running


@pytest.mark.parametrize("route", ROUTES)
def test_stored_secrets_go_to_another_page_of_their_site(host, web, route):
    host.add({"url": web.url("a", "/old"), "every": "1h", "headers": {"X-Key": "s3cret"}})
    for changed in ({}, {"headers": ["X-Key: ***", "X-More: 1"]}):
        body = {"target": {"url": web.url("a", "/new"), **changed}, "editing": web.url("a", "/old")}
        assert host.call("POST", route, json=body).ok
    assert [hit.headers["x-key"] for hit in web.hits("a", "/new")] == ["s3cret"] * 2
    for changed in ({}, {"headers": ["X-Key: ***"]}):
        body["target"] = {"url": web.url("a", "/basic").replace("//", "//me:pw@"), **changed}
        assert host.call("POST", route, json=body).ok
    assert [{"x-key", "authorization"} <= hit.headers.keys() for hit in web.hits("a", "/basic")] == [True] * 2


@pytest.mark.parametrize("route", [*ROUTES, "pick"])
def test_another_site_gets_none_of_them(host, web, route):
    secrets = {
        "headers": {"X-Key": "s3cret"},
        "body": "key=s3cret",
        "login": {"url": web.url("a", "/in"), "fields": {"pw": "s3cret"}},
        "steps": [{"fill": "#code", "value": "s3cret"}],
    }
    for name, value in secrets.items():
        [old] = host.add({"url": web.url("a", f"/{name}"), "every": "1h", name: value})["added"]
        mask = {name: host.get("target", url=old)["given"][name]}
        for changed in ({}, mask, {**mask, "url": web.url("b").replace("//", "//me:pw@")}):
            body = {"target": {"url": web.url("b"), **changed}, "editing": old}
            [problem] = host.call("POST", route, json=body).json()["details"]
            assert (problem["field"], "type it again" in problem["message"]) == (name, True)
    assert web.hits() == []


def test_a_target_lends_another_site_no_permission_to_have_its_secret(host, web):
    headers = {"X-Key": "${PILOTFISH_SECRET_KEY}"}
    host.add({"url": web.url("a"), "every": "1h", "headers": headers})
    writer = {"Authorization": f"Bearer {host.app.tokens.create('write')['token']}"}
    body = {"target": {"url": web.url("b"), "headers": headers}, "editing": web.url("a")}
    assert host.call("POST", "preview", json=body, headers=writer).status_code == 403
    assert web.hits() == []
