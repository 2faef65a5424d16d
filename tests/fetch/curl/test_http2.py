"""HTTP/2, against nginx."""

import ssl
from ipaddress import ip_network

import pytest

from pilotfish.fetch.cookies import CookieJar
from pilotfish.fetch.messages import Fault
from pilotfish.urls.guard import Guard
from tests.fetch.curl.helpers import as_proxy, client_with, endless
from tests.support.proxy import HttpProxy
from tests.support.real_proxies import nginx
from tests.support.web import Web

PAGE = b"<p>page</p>" * 100_000
LOCATIONS = """
    location /echo { return 200 "$server_protocol $connection $request_uri $http_cookie"; }
    location /login { add_header Set-Cookie a=1; add_header Set-Cookie b=2; return 302 https://a.test/next; }
    location /page { gzip on; gzip_types *; }
    location /slow { limit_rate 100; }
"""


@pytest.fixture(scope="module")
def port(authority, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    for name in ("page", "slow"):
        (folder / name).write_bytes(PAGE)
    authority.issue_cert("a.localhost").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    with nginx(folder, folder / "site.pem", LOCATIONS) as port:
        yield port


@pytest.fixture
def site(port):
    return f"https://a.localhost:{port}"


def test_requests_share_one_connection(site, client):
    protocol, connection, *_ = client.get(f"{site}/echo").body.decode().split()
    paths = [f"/echo/{number}%2f%7e?%zz" for number in range(50)]
    replies = [client.start(site + path) for path in paths]
    assert protocol == "HTTP/2.0"
    assert [reply.result(30).body.decode().split() for reply in replies] == [
        [protocol, connection, path] for path in paths
    ]


def test_redirects_cookies_and_codings_through_a_proxy(site, client):
    with HttpProxy() as server:
        session = {"proxy": as_proxy(server), "cookies": CookieJar()}
        login = client.get(f"{site}/login", **session)
        assert (login.status, login.location, login.set_cookie) == (302, "https://a.test/next", True)
        protocol, _, _, cookies = client.get(f"{site}/echo", **session).body.decode().split(" ", 3)
        assert (protocol, sorted(cookies.split("; "))) == ("HTTP/2.0", ["a=1", "b=2"])
        page = client.get(f"{site}/page", **session)
        assert page.body == PAGE and page.wire_bytes < len(PAGE) / 10
        assert server.accepted == 1


def test_stream_that_is_refused_held_back_or_cut_leaves_the_others(site, client):
    first = client.get(f"{site}/echo").body
    slow = client.start(f"{site}/slow")
    assert client.failure(f"{site}/echo", guard=Guard((ip_network("127.0.0.2"),)))[0] is Fault.PERMANENT
    assert client.failure(f"{site}/echo", before_send=lambda: False) == (Fault.CANCELLED, "cancelled")
    assert client.get(f"{site}/echo").body == first
    assert slow.cancel()
    assert client.get(f"{site}/echo").body == first


def test_limits_hold(site, ca_file):
    with client_with(ca_file, body_bytes=1000) as client:
        assert client.failure(f"{site}/page") == (Fault.PERMANENT, "body too large")
    with client_with(ca_file, total_seconds=0.3) as client:
        assert client.failure(f"{site}/slow") == (Fault.TRANSIENT, "timed out")


def test_site_whose_http2_is_broken_gets_http1_from_then_on(authority, client):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.localhost").configure_cert(context)
    context.set_alpn_protocols(["h2", "http/1.1"])
    with Web(context) as web:
        web.route("*", "*", "hello")
        http1, nonsense = web.serve, endless(b"HTTP/1.1 200 OK\r\n\r\n").raw
        web.serve = lambda sock: (nonsense if sock.selected_alpn_protocol() == "h2" else http1)(sock)
        assert client.failure(web.url("a")) == (Fault.TRANSIENT, "HTTP/2 error")
        assert [client.get(web.url("a")).body for _ in range(2)] == [b"hello"] * 2
        assert web.accepted == 2
