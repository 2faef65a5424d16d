"""Where crawl invocations meet the event loop. The first starts it, and the last one out closes it."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from pilotfish.context import AppContext
from pilotfish.crawl.batch import Batch
from pilotfish.crawl.resources import Resources
from pilotfish.fetch.proxies.pool import ProxyPool
from pilotfish.runtime.logs import LogRelay
from pilotfish.runtime.tuning import collect_garbage_less_often, share_one_heap
from pilotfish.storage.records.crawl_messages import CrawlMessage

Value = TypeVar("Value")


class Crawler:
    def __init__(self, app: AppContext) -> None:
        collect_garbage_less_often()
        share_one_heap()
        self._app = app
        self._pool = ProxyPool(
            app.proxies, app.settings, lambda alert: app.alerts.post([alert], app.settings.notify)
        )
        self._lock = threading.Lock()
        self._loop: _Loop | None = None
        self._stopping = False

    def handle(self, message: CrawlMessage) -> None:
        with self._lock:
            if self._loop is None:
                self._loop = _Loop(self._app, self._pool)
                self._loop.slice.stopping = self._stopping
            loop = self._loop
            loop.invocations += 1
        try:
            loop.call(loop.slice.handle(message))
        finally:
            with self._lock:
                loop.invocations -= 1
                if is_last := not loop.invocations:
                    self._loop = None
            if is_last:
                loop.close()
                self._app.report_usage(now=self._app.settings.local)  # in Azure, the trigger does

    def stop(self) -> None:
        """Every domain checkpoints and ends, and later messages start none."""
        with self._lock:
            self._stopping = True
            if self._loop is not None:
                self._loop.stop_batch()


class _Loop:
    """An event loop on a thread of its own, and the batch that runs on it."""

    def __init__(self, app: AppContext, pool: ProxyPool) -> None:
        self.invocations = 0
        self._relay = LogRelay()
        self._loop = asyncio.SelectorEventLoop()  # Windows' default one cannot watch libcurl's sockets
        self._loop.call_soon(self._relay.collect_from_this_thread)

        async def open_resources() -> Resources:
            return Resources(app, pool, self._relay)

        self._thread = threading.Thread(target=self._loop.run_forever, name="engine", daemon=True)
        self._thread.start()
        self._resources = self.call(open_resources())
        self.slice = Batch(self._resources)

    def call(self, work: Coroutine[Any, Any, Value]) -> Value:
        return self._relay.write_until(asyncio.run_coroutine_threadsafe(work, self._loop))

    def stop_batch(self) -> None:
        self._loop.call_soon_threadsafe(self.slice.stop)

    def close(self) -> None:
        try:
            self.call(self._resources.close())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
