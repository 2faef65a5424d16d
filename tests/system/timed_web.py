"""A test web whose log has the kernel's time of each request's arrival.

On a busy machine a server's thread can wake a tenth of a second late, and the next gap then looks too short.
"""

import socket
import struct
import sys
import threading

from tests.support.web import Web

_SO_TIMESTAMP = 29  # Linux's; elsewhere the thread's own time stands
_TIMEVAL = struct.Struct("ll")


class TimedWeb(Web):
    def __init__(self):
        super().__init__()
        self._arrival = threading.local()

    def listen_on(self, address):
        super().listen_on(address)
        if sys.platform == "linux":
            for listener, _ in self._listeners:  # their connections inherit it
                listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)

    def serve(self, sock):
        self._await_request(sock)
        super().serve(sock)

    def answer(self, sock, method, target, headers, body):
        is_open = super().answer(sock, method, target, headers, body)
        if is_open and headers.get("connection", "").lower() != "close":
            self._await_request(sock)
        return is_open

    def record(self, *request):
        hit = super().record(*request)
        hit.started = getattr(self._arrival, "time", hit.started)
        return hit

    def _await_request(self, sock):
        vars(self._arrival).clear()
        if sys.platform == "linux":
            for _, _, crawl_visit in sock.recvmsg(1, socket.CMSG_SPACE(_TIMEVAL.size), socket.MSG_PEEK)[1]:
                seconds, microseconds = _TIMEVAL.unpack(crawl_visit)
                self._arrival.time = seconds + microseconds / 1e6
