import socket
import ssl

import pytest
import trustme

from tests.fetch.curl.helpers import client_with
from tests.support.web import Web


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority):
    with authority.cert_pem.tempfile() as path:
        yield path


@pytest.fixture(scope="session")
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(
        "a.localhost", "b.localhost", "127.0.0.1", "a.test", "*.a.test", "*.www.a.test"
    ).configure_cert(context)
    return context


@pytest.fixture
def web():
    with Web() as server:
        server.route("*", "*", "hello")
        yield server


@pytest.fixture
def secure_web(tls):
    with Web(tls) as server:
        server.route("*", "*", "secret")
        yield server


@pytest.fixture
def client(ca_file):
    with client_with(ca_file) as downloader:
        yield downloader


@pytest.fixture
def dns(monkeypatch):
    """`dns(*addresses)` answers the downloader's lookups, and returns the list of names that were asked."""
    real = socket.getaddrinfo

    def answer_with(*addresses):
        asked = []

        def look_up(host, *args, **options):
            if not isinstance(host, bytes):  # the test proxy's own
                return real(host, *args, **options)
            asked.append(host)
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in addresses]

        monkeypatch.setattr(socket, "getaddrinfo", look_up)
        return asked

    return answer_with
