"""Tokens and their roles, on every route."""

import json
import socket

import pytest

from pilotfish.entry.host.gate import Gate
from pilotfish.entry.http.routes import all_routes
from pilotfish.model.roles import ROLES
from pilotfish.operations.declaration import DECLARED, operation
from pilotfish.operations.tokens import remove_token
from pilotfish.runtime.errors import InputError, RefusedError
from tests.entry.http.hosting import HttpHost, app_on
from tests.support.stores import on_both_stores

FOR_ADMINS = ("proxies", "purge", "tokens", "secrets", "feeds")
FOREIGN = {"Host": "pilotfish.test", "Origin": "https://pilotfish.test"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def guarded(app, *, is_exposed=False):
    return HttpHost(app, gate=Gate(app.tokens, is_exposed=is_exposed))


def least_role(declared):
    if declared.path.partition("/")[0] in FOR_ADMINS:
        return "admin"
    only_reads = declared.method == "GET" and not declared.fetches
    return "read" if only_reads or declared.path == "mcp" else "write"  # there, each tool has its own


def test_every_route_with_no_token_and_with_each_role(storage):
    app = app_on(storage)
    callers = {role: bearer(app.tokens.create(role)["token"]) for role in ROLES}
    strangers = [{}, bearer("pf_" + "a" * 43), bearer("short"), {"x-functions-key": "key"}]
    with guarded(app) as host:
        described = host.call("GET", "openapi.json", headers=callers["read"]).json()["paths"]
        for declared in (route.load() for route in all_routes()):

            def status(headers, declared=declared):
                # An operation that is let in refuses this parameter, and so does nothing.
                return host.call(declared.method, f"{declared.path}?unknown=1", headers=headers).status_code

            if declared.name in ("health", "atom_feed"):
                assert {*map(status, [*strangers, *callers.values()])} == {400}
                continue
            least = least_role(declared)
            assert {*map(status, strangers)} == {401}, declared.name
            assert described[f"/{declared.path}"][declared.method.lower()]["x-role"] == least
            for role, headers in callers.items():
                is_enough = ROLES.index(role) >= ROLES.index(least)
                assert status(headers) == (400 if is_enough else 403), (declared.name, role)
        for role, headers in callers.items():
            assert host.call("GET", "role", headers=headers).json() == {"role": role}
        assert host.call("GET", "dashboard/main.js").status_code == 200
        assert host.call("GET", "status").headers["WWW-Authenticate"] == "Bearer"


@on_both_stores
def test_a_token_is_stored_as_a_hash_and_works_until_the_moment_it_is_removed(storage):
    with guarded(app_on(storage)) as host:
        admin = host.call("POST", "tokens", json={"role": "admin"}).json()  # it is open until there is one
        assert host.call("GET", "targets").status_code == 401
        made = host.call(
            "POST", "tokens", json={"role": "write", "name": "Ann"}, headers=bearer(admin["token"])
        )
        token = made.json()["token"]
        assert host.call("POST", "targets", json="a.test", headers=bearer(token) | FOREIGN).status_code == 202
        listed = host.call("GET", "tokens", headers=bearer(admin["token"]))
        assert [(each["role"], each["name"]) for each in listed.json()["tokens"]] == [
            ("admin", None),
            ("write", "Ann"),
        ]
        stored = json.dumps(list(host.app.store.shared("tokens").range("!", "~")))
        assert "Ann" in stored
        assert token[3:] not in stored + listed.text
        host.call("DELETE", f"tokens?id={made.json()['id']}", headers=bearer(admin["token"]))
        assert host.call("GET", "targets", headers=bearer(token)).status_code == 401


@pytest.mark.parametrize(("is_exposed", "status"), [(True, 401), (False, 200)])
def test_without_its_last_token_only_a_server_on_loopback_is_open(storage, is_exposed, status):
    with guarded(app_on(storage), is_exposed=is_exposed) as host:
        last = host.app.tokens.create("admin")
        remove_token(host.app, last["id"])  # as the command line does
        assert host.call("GET", "targets").status_code == status
        assert host.call("GET", "targets", headers=bearer(last["token"])).status_code == 401
        assert host.call("GET", "targets", headers=FOREIGN).status_code in (401, 403)


@pytest.mark.parametrize(
    ("is_exposed", "others", "status"),
    [(True, [], 400), (False, ["write"], 400), (True, ["admin"], 202), (False, [], 202)],
)
def test_the_api_keeps_an_admin_token_unless_the_server_would_need_none(storage, is_exposed, others, status):
    with guarded(app_on(storage), is_exposed=is_exposed) as host:
        own, *_ = (host.app.tokens.create(role) for role in ("admin", *others))
        assert (
            host.call("DELETE", f"tokens?id={own['id']}", headers=bearer(own["token"])).status_code == status
        )
        host.call("DELETE", f"tokens?id={own['token']}", headers=bearer(own["token"]))
        assert bool(host.app.tokens.find(own["token"])) == (status == 400)


@pytest.mark.parametrize(
    "rest", ["HTTP/1.0", "HTTP/1.1\r\nX-Forwarded-For: 127.0.0.9", "HTTP/1.1\r\nVia: 1.1 cache"]
)
def test_an_open_server_refuses_what_a_proxy_has_relayed(storage, rest):
    with guarded(app_on(storage)) as host, socket.create_connection(("127.0.0.1", host.port)) as connection:
        connection.sendall(f"GET /api/tokens {rest}\r\nHost: 127.0.0.1\r\n\r\n".encode())
        assert b" 403 " in connection.recv(100)


def test_a_token_in_the_address_or_a_feeds_token_opens_nothing(storage):
    with guarded(app_on(storage)) as host:
        token, feed = host.app.tokens.create("admin")["token"], host.app.feed_tokens.create(None)
        assert host.call("GET", f"targets?code={token}").status_code == 401
        assert host.call("GET", "targets", headers=bearer(feed["token"])).status_code == 401
        assert host.call("GET", f"events.atom?token={token}").status_code == 403
        assert host.call("GET", feed["path"], headers=FOREIGN).status_code == 200


def test_a_stranger_is_not_told_what_is_wrong_with_the_storage(storage):
    with guarded(app_on(storage), is_exposed=True) as host:
        token = host.app.tokens.create("admin")["token"]
        for file in [each for each in storage.rglob("*") if each.is_file()]:
            file.unlink()
        response = host.call("GET", "health", headers=bearer(token))
    assert (response.status_code, response.json()) == (
        503,
        {"error": "Pilotfish cannot answer now: see the app's log"},
    )


@pytest.mark.parametrize(("role", "name"), [("root", ""), ("read", "a" * 101), ("read", "two\nlines")])
def test_a_wrong_role_or_name_makes_no_token(storage, role, name):
    tokens = app_on(storage).tokens
    with pytest.raises(InputError):
        tokens.create(role, name)
    assert tokens.all() == []


def test_only_what_fetches_nothing_and_changes_nothing_is_for_readers(storage, monkeypatch):
    monkeypatch.setitem(DECLARED, "look", None)  # so that it is taken out again
    operation("GET look", name="look", fetches=True)(lambda app: app.role)
    app = app_on(storage)
    assert DECLARED["look"].call(app, "write", {}) == "write"
    assert app.role == "admin"
    with pytest.raises(RefusedError, match="needs the role write"):
        DECLARED["look"].call(app, "read", {})
    with pytest.raises(ValueError, match="stores or fetches"):
        operation("POST look", role="read")
