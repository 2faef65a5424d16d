"""Addresses other than the test web's are only classified, never connected to."""

import socket
from dataclasses import replace
from ipaddress import ip_network
from urllib.parse import urlsplit

import pytest

from pilotfish.fetch.messages import Fault
from pilotfish.model.proxy import Proxy
from pilotfish.urls.guard import Guard
from tests.fetch.curl.helpers import as_proxy
from tests.support.proxy import HttpProxy
from tests.support.real_proxies import microsocks
from tests.support.web import Reply

EVERYTHING = Guard((ip_network("0.0.0.0/0"), ip_network("::/0")), frozenset({"a.test"}))
PUBLIC = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::"
INWARD = """127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 224.0.0.1
    255.255.255.255 198.18.0.1 :: ::1 [::1] fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:0:a00:1 ::a00:1
    64:ff9b::7f00:1 64:ff9b:1::808:808 2002:c0a8:101:: 2001:0:808:808::1"""
NEVER = """169.254.169.254 168.63.129.16 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 ::ffff:168.63.129.16
    64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe:: 2001:0:808:808::5601:5601 nonsense"""


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public_addresses_pass(address):
    assert Guard().refusal("a.test", address) is None


@pytest.mark.parametrize("address", INWARD.split())
def test_inward_addresses_need_listing_or_trust(address):
    trusting = Guard(trusted_hosts=frozenset({"a.test"}))
    assert "PILOTFISH_ALLOW_NETWORKS" in Guard().refusal("a.test", address)
    assert trusting.refusal("b.a.test", address)
    assert trusting.refusal("a.test", address) is None
    assert EVERYTHING.refusal("b.test", address) is None


@pytest.mark.parametrize("address", NEVER.split())
def test_nothing_opens_link_local(address):
    assert EVERYTHING.refusal("a.test", address)


def test_listed_network_covers_its_own_addresses_in_any_spelling():
    guard = Guard((ip_network("10.1.0.0/16"),))
    assert guard.refusal("a.test", "::ffff:10.1.2.3") is None
    assert guard.refusal("a.test", "10.2.0.1")


@pytest.mark.parametrize(
    "host", ["localhost", "A.localhost.", "127.1", "2130706433", "0x7f.1", "[::ffff:7f00:1]"]
)
def test_loopback_is_refused_in_every_spelling(web, client, host):
    fault, reason = client.failure(f"http://{host}:{web.port}/", guard=Guard())
    assert fault is Fault.PERMANENT and "loopback" in reason
    assert web.accepted == 0


def test_pooled_connection_does_not_serve_a_stricter_guard(web, client, dns):
    dns("127.0.0.1")
    assert client.get(web.url("a.test"), guard=Guard(trusted_hosts=frozenset({"a.test"}))).status == 200
    assert client.failure(web.url("a.test"), guard=Guard())[0] is Fault.PERMANENT
    assert (web.accepted, len(web.log)) == (1, 1)


def test_name_is_resolved_once_and_only_a_passed_address_is_used(web, client, dns):
    web.listen_on("127.0.0.2")
    web.route(
        "a.test",
        "/",
        Reply(raw=lambda sock: sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + sock.getsockname()[0].encode())),
    )
    asked = dns("127.0.0.1", "127.0.0.2")
    for _ in range(2):
        assert client.get(web.url("a.test"), guard=Guard((ip_network("127.0.0.2/32"),))).body == b"127.0.0.2"
    assert asked == [b"a.test"]


def test_next_address_is_tried_when_one_refuses(web, client, dns):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.2", web.port))
        dns("127.0.0.2", "127.0.0.1")
        assert client.get(web.url("a.test")).body == b"hello"


def test_stricter_guard_gets_a_connection_of_its_own(web, client, dns):
    web.listen_on("127.0.0.2")
    dns("127.0.0.1", "127.0.0.2")
    for accepted, address in enumerate(("127.0.0.1", "127.0.0.2"), 1):
        assert client.get(web.url("a.test"), guard=Guard((ip_network(address),))).body == b"hello"
        assert (web.accepted, len(web.log)) == (accepted, accepted)


def test_proxys_name_is_judged_by_its_address_on_a_kept_connection_too(web, client, dns):
    with HttpProxy() as server:
        dns("127.0.0.1")
        proxy = replace(as_proxy(server), host="a.test")
        strict = Guard(trusted_hosts=frozenset({"b.localhost"}))
        for served in (0, 1):
            fault, reason = client.failure(web.url("b"), proxy=proxy, guard=strict)
            assert (fault, "loopback" in reason, len(server.log)) == (Fault.PROXY_DOWN, True, served)
            client.get(web.url("b"), proxy=proxy)


def test_site_behind_socks5_is_resolved_once_and_only_a_passed_address_is_named(web, client, dns):
    asked = dns("127.0.0.3", "127.0.0.2")
    web.listen_on("127.0.0.2")
    with microsocks("user", "s3cret") as url:
        proxy = Proxy("socks5", "127.0.0.1", urlsplit(url).port, "user", "s3cret")
        only_proxy = Guard((ip_network("127.0.0.1"),))
        both = Guard((ip_network("127.0.0.1"), ip_network("127.0.0.2")))
        assert client.get(web.url("socks.test"), proxy=proxy, guard=both).body == b"hello"
        assert asked == [b"socks.test"]
        assert client.failure(web.url("socks.test"), proxy=proxy, guard=only_proxy)[0] is Fault.PERMANENT
        only_site = Guard((ip_network("127.0.0.2"),))
        assert client.failure(web.url("socks.test"), proxy=proxy, guard=only_site)[0] is Fault.PROXY_DOWN
    assert [hit.host for hit in web.log] == ["socks.test"]
