"""One POST through `requests`: never resent or redirected, and never through a proxy."""

import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from pilotfish.model.given_url import basic_authorization
from pilotfish.notify.confinement import Confinement
from pilotfish.notify.replies import Reply
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.urls.guard import Guard
from pilotfish.urls.url import parse_url

_REPLY_BYTES = 16_384
_REASONS = {
    socket.gaierror: "DNS lookup failed",
    TimeoutError: "timed out",
    ConnectionRefusedError: "connection refused",
    ConnectionError: "connection closed without a reply",
    ssl.SSLError: "TLS error",
}


def post(address: str, body: bytes, headers: Mapping[str, str], guard: Guard, seconds: float) -> Reply:
    """Raises InputError if trying again cannot help, and otherwise PilotfishError. Neither quotes the URL."""
    url, adapter = parse_url(address), HTTPAdapter()  # unlike a Session, it reads no proxy setting or netrc
    href, sent = url.href, {"Host": url.origin.partition("://")[2], **headers}
    if userinfo := urlsplit(address).netloc.rpartition("@")[0]:
        sent["Authorization"] = basic_authorization(userinfo)
    if url.host.rstrip(".").endswith(".localhost"):  # RFC 6761, which not every resolver follows
        href = href.replace(url.host, "127.0.0.1", 1)
        adapter.init_poolmanager(1, 1, server_hostname=url.host)
    request = requests.Request("POST", href, sent, data=body).prepare()
    trusted = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or True
    if isinstance(trusted, str) and not os.path.exists(trusted):
        raise PilotfishError(f"cannot read the CA bundle {trusted}")

    def exchange() -> Reply:
        with (
            closing(adapter),
            adapter.send(request, stream=True, timeout=seconds, verify=trusted) as response,
        ):
            start = b""
            if response.status_code == 429:  # no other body says anything that we use
                with suppress(urllib3.exceptions.HTTPError):
                    start = response.raw.read(_REPLY_BYTES)
            return Reply(response.status_code, response.headers, start)

    confinement = Confinement(guard, url.host)
    try:
        return confinement.run(exchange, seconds)
    except OSError as error:  # which those of `requests` are
        if confinement.refused:
            raise InputError(confinement.refused) from None
        raise _described(error) from None


def _described(error: BaseException) -> PilotfishError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return InputError(f"TLS verification failed: {cause.verify_message}")
        for kind, reason in _REASONS.items():
            if isinstance(cause, kind):
                return PilotfishError(reason)
        cause = cause.__cause__ or cause.__context__
    return PilotfishError("the connection failed, or the reply was not HTTP")
