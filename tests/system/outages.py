"""Test sites and proxies that go down for a while, at a chosen point of a crawl."""

import socket
import threading
from collections import deque
from contextlib import ExitStack

from tests.support.proxy import HttpProxy
from tests.support.web import Reply, Web


class Outages:
    """For servers that go down together. A request sets each outage off, so none passes unnoticed."""

    def __init__(self, servers, sites, seconds):
        self.planned = deque()  # of (requests that the sites must have served, "refuse" | "hang" | a status)
        self.begun = []
        self.over = threading.Event()
        self.over.set()
        self._servers, self._sites, self._seconds = servers, sites, seconds
        self._lock, self._closed = threading.Lock(), threading.Event()
        for server in servers:
            server.outages = self

    def close(self):
        self._closed.set()
        self.over.wait()

    def current(self):
        with self._lock:
            if not self.over.is_set():
                return self.begun[-1]
            if not self.planned or sum(len(site.log) for site in self._sites) < self.planned[0][0]:
                return None
            self.begun.append(self.planned.popleft()[1])
            self.over.clear()
            threading.Thread(target=self._last, args=(self.begun[-1],), daemon=True).start()
            return self.begun[-1]

    def _last(self, kind):
        with ExitStack() as after:
            after.callback(self.over.set)
            for server in self._servers if kind == "refuse" else ():
                server.stop()
                after.callback(server.start)
                # It keeps the port from other programs, and refuses since it does not listen.
                holder = after.enter_context(socket.socket())
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                holder.bind(("127.0.0.1", server.port))
            self._closed.wait(self._seconds)


class _GoesDown:
    """Its log has only the requests that it served."""

    def answer(self, sock, method, *request):
        match self.outages.current():
            case None:
                return super().answer(sock, method, *request)
            case int(status):
                sock.sendall(Reply(status=status).encode(method))
                return True
            case "hang":
                self.outages.over.wait()
        return False


class Site(_GoesDown, Web):
    pass


class Proxy(_GoesDown, HttpProxy):
    pass
