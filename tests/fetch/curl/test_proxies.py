import socket
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from pilotfish.fetch.messages import Fault
from pilotfish.model.proxy import Proxy
from pilotfish.urls.guard import Guard
from tests.fetch.curl.helpers import as_proxy, client_with, endless, raw
from tests.support.proxy import HttpProxy
from tests.support.real_proxies import microsocks, tinyproxy
from tests.support.web import Reply

CREDENTIALS = ("u@é", "p@s#s:1 /%€")


@pytest.fixture
def proxy():
    with HttpProxy() as server:
        yield server


def real(url, password):
    parts = urlsplit(url)
    return Proxy(parts.scheme, parts.hostname, parts.port, parts.username, password)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_credentials_reach_the_proxy_and_no_site(web, secure_web, client, tls, scheme):
    with HttpProxy("p7", CREDENTIALS, tls if scheme == "https" else None) as server:
        proxy = as_proxy(server, scheme, CREDENTIALS)
        for host in "aab":
            assert client.get(web.url(host, "/a%2Fb/100%"), proxy=proxy).body == b"hello"
            assert client.get(secure_web.url(host), proxy=proxy).body == b"secret"
        # A tunnel for each site, and one for all plain requests, which libcurl keeps only if it has no TLS.
        assert server.accepted == {"http": 3, "https": 5}[scheme]
    assert {(hit.path, hit.headers["via"]) for hit in web.log} == {("/a%2Fb/100%", "p7")}
    assert not any("proxy-authorization" in hit.headers for hit in secure_web.log)


def test_407_blames_the_proxy_in_both_forms(web, secure_web, client):
    with HttpProxy(credentials=CREDENTIALS) as server:
        for site in (web, secure_web):
            client.get(site.url("a"), proxy=as_proxy(server, credentials=CREDENTIALS))
            failure = client.failure(site.url("a"), proxy=as_proxy(server, credentials=("u", "wrong")))
            assert failure == (Fault.PROXY_DOWN, "proxy: authentication failed (407)")


def test_407_from_inside_a_tunnel_is_the_sites(secure_web, proxy, client):
    secure_web.route("a", "/", Reply(status=407))
    assert client.get(secure_web.url("a"), proxy=as_proxy(proxy)).status == 407


@pytest.mark.parametrize("scheme", ["http", "https", "socks5", "socks5h"])
def test_dead_or_hung_proxy_is_down_and_nothing_goes_direct(web, secure_web, proxy, ca_file, scheme):
    proxy.serve = lambda _: proxy.stopped.wait()
    with client_with(ca_file, connect_seconds=0.1, total_seconds=0.2) as client:
        for reason in ("proxy: timed out", "proxy: connection refused"):
            for site in (web, secure_web):
                assert client.failure(site.url("a"), proxy=as_proxy(proxy, scheme)) == (
                    Fault.PROXY_DOWN,
                    reason,
                )
            proxy.stop()
    assert web.accepted == secure_web.accepted == 0


def test_dripping_handshake_ends_at_the_deadline(secure_web, proxy):
    proxy.serve = endless(b"HTTP/1.1 200 OK\r\nX: ").raw
    with client_with(connect_seconds=0.15) as client:
        assert client.failure(secure_web.url("a"), proxy=as_proxy(proxy))[0] is Fault.PROXY_DOWN


def test_proxy_that_speaks_no_http_is_down(web, secure_web, proxy, client):
    proxy.answer = lambda sock, *_: sock.sendall(b"\5\xff")
    for site in (web, secure_web):
        assert client.failure(site.url("a"), proxy=as_proxy(proxy)) == (
            Fault.PROXY_DOWN,
            "proxy: invalid HTTP reply",
        )


def test_proxy_that_dies_is_down_and_works_once_revived(web, proxy, client):
    client.get(web.url("a"), proxy=as_proxy(proxy))
    proxy.stop()
    assert client.failure(web.url("a"), proxy=as_proxy(proxy))[0] is Fault.PROXY_DOWN
    proxy.start()
    assert client.get(web.url("a"), proxy=as_proxy(proxy)).body == b"hello"


def test_bad_site_is_not_the_proxys_fault(web, secure_web, proxy):
    web.route("a", "/hangs", Reply(delay=60))
    web.route("a", "/drops", raw(b""))
    secure_web.stop()
    with client_with(total_seconds=0.4) as client:
        for url in (web.url("a", "/hangs"), web.url("a", "/drops"), secure_web.url("a")):
            assert client.failure(url, proxy=as_proxy(proxy))[0] is Fault.TRANSIENT


def test_environment_and_netrc_are_ignored(web, proxy, client, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with HttpProxy("environment") as other:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "a.localhost")
        client.get(web.url("a"), proxy=as_proxy(proxy))
        client.get(web.url("b"))
        assert other.accepted == 0
    assert [hit.headers.get("via") for hit in web.log] == ["p1", None]
    assert not any("authorization" in hit.headers for hit in web.log)


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
def test_guard_checks_the_proxy_and_the_target(web, proxy, client, scheme):
    via = Proxy(scheme, "proxy.localhost", proxy.port)
    for trusted, fault in (("a.localhost", Fault.PROXY_DOWN), ("proxy.localhost", Fault.PERMANENT)):
        failure = client.failure(web.url("a"), proxy=via, guard=Guard(trusted_hosts=frozenset({trusted})))
        assert failure[0] is fault and "loopback" in failure[1]
    assert proxy.accepted == 0


def test_pooled_proxy_connection_does_not_serve_a_stricter_guard(web, proxy, client):
    client.get(web.url("a"), proxy=as_proxy(proxy))
    strict = Guard(trusted_hosts=frozenset({"a.localhost"}))
    assert client.failure(web.url("a"), proxy=as_proxy(proxy), guard=strict)[0] is Fault.PROXY_DOWN
    assert len(proxy.log) == 1


@pytest.mark.parametrize(
    ("scheme", "address"), [("socks5", b"\1\x7f\0\0\1"), ("socks5h", b"\3\x0ba.localhost")]
)
@pytest.mark.parametrize(("code", "fault"), [(4, Fault.TRANSIENT), (7, Fault.PROXY_DOWN)])
def test_who_resolves_for_socks_and_who_is_blamed(web, proxy, client, scheme, address, code, fault):
    asked = []

    def refuse(sock):
        sock.recv(99)
        sock.sendall(b"\5\0")
        asked.append(sock.recv(3 + len(address), socket.MSG_WAITALL)[3:])
        sock.recv(99)
        sock.sendall(bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]))

    proxy.serve = refuse
    assert client.failure(web.url("a"), proxy=as_proxy(proxy, scheme))[0] is fault
    assert asked == [address]


def test_tinyproxy(web, secure_web, client):
    web.route("*", "/private", Reply(status=401))
    with tinyproxy("user", "s3cret") as url:
        proxy = real(url, "s3cret")
        for site, body in ((web, b"hello"), (secure_web, b"secret")):
            assert [client.get(site.url("127.0.0.1"), proxy=proxy).body for _ in range(2)] == [body] * 2
            fault, reason = client.failure(site.url("127.0.0.1"), proxy=replace(proxy, password="wrong"))
            assert fault is Fault.PROXY_DOWN and "authentication failed" in reason
        assert client.get(web.url("127.0.0.1", "/private"), proxy=proxy).status == 401
        web.route("*", "/hangs", Reply(delay=60))
        with client_with(total_seconds=0.3) as hasty:
            assert hasty.failure(web.url("127.0.0.1", "/hangs"), proxy=proxy) == (
                Fault.TRANSIENT,
                "timed out",
            )
        dead_site = secure_web.url("127.0.0.1")
        secure_web.stop()
        assert client.failure(dead_site, proxy=proxy)[0] is Fault.TRANSIENT
    assert "tinyproxy" in web.log[0].headers["via"]


@pytest.mark.parametrize(("scheme", "host"), [("socks5", "a"), ("socks5h", "127.0.0.1")])
def test_microsocks(web, secure_web, client, scheme, host):
    with microsocks("user", CREDENTIALS[1]) as url:
        proxy = replace(real(url, CREDENTIALS[1]), scheme=scheme)
        for site, body in ((web, b"hello"), (secure_web, b"secret")):
            assert [client.get(site.url(host), proxy=proxy).body for _ in range(2)] == [body] * 2
            assert site.accepted == 1
        for wrong in (replace(proxy, password="wrong"), replace(proxy, username=None, password=None)):
            failure = client.failure(web.url(host), proxy=wrong)
            assert failure == (Fault.PROXY_DOWN, "proxy: authentication failed (SOCKS)")
        dead_site = web.url(host)
        web.stop()
        client.run(client.downloader.close()).result()
        fault, reason = client.failure(dead_site, proxy=proxy)
        assert fault is Fault.TRANSIENT and "Connection refused" in reason


def test_bad_certificate_is_blamed_on_its_owner(secure_web, client, tls):
    with HttpProxy(tls=tls) as server:
        proxy = as_proxy(server, "https")
        fault, reason = client.failure(secure_web.url("c"), proxy=proxy)
        assert fault is Fault.PERMANENT and reason.startswith("TLS verification failed")
        fault, reason = client.failure(secure_web.url("a"), proxy=replace(proxy, host="c.localhost"))
        assert fault is Fault.PROXY_DOWN and reason.startswith("proxy: TLS verification failed")


def test_one_proxys_credentials_never_reach_another(web, secure_web, proxy, client):
    with HttpProxy("p2", CREDENTIALS) as locked:
        for site in (web, secure_web):
            for via in (as_proxy(proxy), None):
                client.get(site.url("a"), proxy=as_proxy(locked, credentials=CREDENTIALS))
                client.get(site.url("a"), proxy=via, headers={"X-Key": "1"})
            assert client.failure(site.url("a"), proxy=as_proxy(locked))[0] is Fault.PROXY_DOWN
    assert not any("proxy-authorization" in hit.headers for hit in proxy.log + web.log + secure_web.log)
    assert [hit.method for hit in proxy.log if "x-key" in hit.headers] == ["GET"]  # not in a CONNECT


@pytest.mark.parametrize(("hangs", "detail"), [(True, "timed out"), (False, "no reply")])
def test_socks_proxy_that_admits_us_and_falls_silent_is_not_down(web, proxy, hangs, detail):
    def admit(sock):
        sock.recv(99)
        sock.sendall(b"\5\0")
        if sock.recv(99) and hangs:
            sock.recv(99)

    proxy.serve = admit
    with client_with(connect_seconds=0.3) as client:
        failure = client.failure(web.url("a"), proxy=as_proxy(proxy, "socks5h"))
    assert failure == (Fault.TRANSIENT, f"site unreachable through the proxy ({detail})")


def test_http_proxy_taken_for_socks_is_down(web, proxy, client):
    proxy.serve = lambda sock: (sock.recv(99), sock.sendall(b"HTTP/1.1 400 Bad\r\n\r\n"))
    failure = client.failure(web.url("a"), proxy=as_proxy(proxy, "socks5h"))
    assert failure == (Fault.PROXY_DOWN, "proxy: SOCKS handshake failed")
