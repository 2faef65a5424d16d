"""A proxy in front of Azurite that fails, loses, delays or repeats the storage calls that a test picks."""

import json
import re
import socket
import socketserver
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

# The continuation token for "from the first row". It never reaches Azurite.
_FROM_THE_START = "FromTheStart"
_TOKEN_PARTS = ("NextPartitionKey", "NextRowKey")


@dataclass
class Call:
    service: str  # "blob", "queue" or "table"
    method: str
    path: str  # with the account and the query, as sent
    body: bytes = field(repr=False)
    time: float
    action: object = None
    status: int | None = None  # Azurite's answer, once there is one
    reply: bytes | None = field(default=None, repr=False)
    done: threading.Event = field(default_factory=threading.Event, repr=False)


@dataclass
class Fail:
    """Not forwarded, and answered with an error in Azure's form."""

    status: int = 500
    code: str = "InternalError"


@dataclass
class LoseReply:
    """Forwarded. Then the connection is cut or, given a status, an error is sent instead of the answer."""

    status: int | None = None


class Drop:
    """Not forwarded, and the connection is cut."""


@dataclass
class Hold:
    """Forwarded only once the event is set, even if the client has gone. Wait for `call.done`."""

    event: threading.Event


class EmptyPage:
    """A table query gets no rows, and a continuation token that resumes where it would have begun."""


class Swallow:
    """A queue send is acknowledged, and not forwarded."""


class Repeat:
    """Forwarded twice. The client gets the first answer."""


class FaultProxy:
    prelude = ""  # an instance needs only its connection string

    def __init__(self, connection_string):
        self.connection = connection_string
        self.log = []
        self.rule = None  # callable(Call) -> an action or None; called one at a time, so it may count
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._clients = set()
        self._servers = []

    def __enter__(self):
        self.connection = re.sub(r"(Blob|Queue|Table)Endpoint=http://([^/;]+)", self._listen, self.connection)
        assert len(self._servers) == 3, "the connection string must name all three http:// endpoints"
        return self

    def __exit__(self, *_):
        self._closed.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _listen(self, match):
        server = _Server(("127.0.0.1", 0), _Handler)
        server.proxy, server.service, server.upstream = self, match[1].lower(), match[2]
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return f"{match[1]}Endpoint=http://127.0.0.1:{server.server_address[1]}"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.proxy = self.server.proxy
        self.upstream = HTTPConnection(self.server.upstream, timeout=60)
        self.upstream_used = time.monotonic()
        self.proxy._clients.add(self.connection)
        try:
            with suppress(OSError, HTTPException):  # either side has gone
                super().handle()
        finally:
            self.proxy._clients.discard(self.connection)
            self.upstream.close()

    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client died while sending")
        call = Call(self.server.service, self.command, self.path, body, time.time())
        with self.proxy._lock:
            self.proxy.log.append(call)
            rule = self.proxy.rule
            call.action = rule(call) if rule else None
        try:
            answer = self._answer(call)
        finally:
            call.done.set()
        if answer is None:
            self.close_connection = True
        else:
            self._write(*answer)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_MERGE = do_DELETE = _serve

    def _answer(self, call):
        match call.action:
            case None:
                return self._forward(call)
            case Fail(status, code):
                return _error(call.service, status, code)
            case LoseReply(status):
                self._forward(call)
                return _error(call.service, status, "InternalError") if status else None
            case Drop():
                return None
            case Hold(event):
                while not event.wait(0.05):
                    if self.proxy._closed.is_set():
                        return None
                return self._forward(call)
            case EmptyPage():
                return _empty_page(call.path)
            case Swallow():
                return _acknowledgement()
            case Repeat():
                answer = self._forward(call)
                self._forward(call)
                return answer
        raise TypeError(f"the rule returned {call.action!r}, which is not an action")

    def _forward(self, call):
        if time.monotonic() - self.upstream_used > 2:
            self.upstream.close()  # before Azurite closes it as idle, which would be a fault nobody asked for
        path, _, query = call.path.partition("?")
        query = "&".join(part for part in query.split("&") if not part.endswith(f"={_FROM_THE_START}"))
        target = f"{path}?{query}" if query else path
        self.upstream.request(call.method, target, call.body or None, dict(self.headers))
        response = self.upstream.getresponse()
        call.reply, call.status = response.read(), response.status
        self.upstream_used = time.monotonic()
        return call.status, response.getheaders(), call.reply

    def _write(self, status, headers, body):
        headers = {name.lower(): value for name, value in headers}
        for name in ("connection", "keep-alive", "transfer-encoding"):
            headers.pop(name, None)
        if self.command == "HEAD":
            body = b""
        else:
            headers["content-length"] = len(body)
        lines = [f"HTTP/1.1 {status} {self.responses.get(status, ['Error'])[0]}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode("latin-1") + body)


def _error(service, status, code):
    message = "A fault that the test asked for."
    if service == "table":
        content_type = "application/json"
        body = json.dumps({"odata.error": {"code": code, "message": {"lang": "en-US", "value": message}}})
    else:
        content_type = "application/xml"
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return status, [("content-type", content_type), ("x-ms-error-code", code)], body.encode()


def _empty_page(path):
    query = parse_qs(urlsplit(path).query)
    headers = [(f"x-ms-continuation-{part}", query.get(part, [_FROM_THE_START])[0]) for part in _TOKEN_PARTS]
    return 200, [("content-type", "application/json"), *headers], b'{"value": []}'


def _acknowledgement():
    now = formatdate(usegmt=True)
    times = "".join(f"<{tag}>{now}</{tag}>" for tag in ("InsertionTime", "ExpirationTime", "TimeNextVisible"))
    message = f"<MessageId>{uuid.uuid4()}</MessageId><PopReceipt>none</PopReceipt>{times}"
    body = f"<QueueMessagesList><QueueMessage>{message}</QueueMessage></QueueMessagesList>"
    return 201, [("content-type", "application/xml")], body.encode()
