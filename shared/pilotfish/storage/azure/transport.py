"""The `requests` transport that all of an account's clients share. It counts each call."""

import socket
from typing import Any

import requests
from azure.core.pipeline.transport import RequestsTransport
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection

from pilotfish.runtime.meter import Meter
from pilotfish.runtime.silence import awaiting_storage
from pilotfish.storage.azure.connection import Connection

_KEPT_CONNECTIONS = 48  # for each service; a call never waits for one
_CONNECT_SECONDS = 3
_READ_SECONDS = 30
_SMALL_BODY_BYTES = 64 * 1024

# Azure forgets a connection that is silent for 240 s, without closing it.
_SOCKET_OPTIONS = [*HTTPConnection.default_socket_options, (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]
if hasattr(socket, "TCP_KEEPIDLE"):
    _SOCKET_OPTIONS.append((socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 120))


class _MeteredAdapter(HTTPAdapter):
    def __init__(self, service: str, meter: Meter) -> None:
        super().__init__(pool_maxsize=_KEPT_CONNECTIONS)
        self.poolmanager.connection_pool_kw["socket_options"] = _SOCKET_OPTIONS
        self._service = service
        self._meter = meter

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        is_blob_read = self._service == "blob" and request.method in ("GET", "HEAD")
        self._meter.add("calls.blob_read" if is_blob_read else f"calls.{self._service}")
        if int(request.headers.get("Content-Length", 0)) > _SMALL_BODY_BYTES:
            options["timeout"] = _READ_SECONDS  # urllib3 sends a body within the time allowed to connect
            return super().send(request, *args, **options)
        with awaiting_storage():
            return super().send(request, *args, **options)


def shared_transport(connection: Connection, meter: Meter) -> RequestsTransport:
    session = requests.Session()
    # Read the environment once: requests would scan it on every call.
    environment = session.merge_environment_settings(connection.endpoints["table"], {}, None, None, None)
    session.trust_env = False
    if not connection.is_emulator:
        session.proxies.update(environment["proxies"])
    session.headers.clear()
    for service, url in connection.endpoints.items():
        session.mount(f"{url}/", _MeteredAdapter(service, meter))
    return RequestsTransport(
        session=session,
        session_owner=False,
        connection_timeout=_CONNECT_SECONDS,
        read_timeout=_READ_SECONDS,
        connection_verify=environment["verify"],
        connection_data_block_size=256 * 1024,
    )
