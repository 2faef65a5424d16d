"""One instance of the fleet, run by the local host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from pilotfish.engine.fleet import Fleet
from pilotfish.functions.app import build_app
from pilotfish.functions.runtime import Runtime
from pilotfish.local.host import LocalHost
from pilotfish.pilot.tick import leave
from pilotfish.storage.errors import StorageError


def load_crawler() -> None:
    """Imports what the first request will need, for a process that would otherwise only wait."""
    import pilotfish.engine.crawler  # noqa: F401


@contextmanager
def running_instance(fleet: Fleet, name: str | None = None, port: int | None = None) -> Iterator[LocalHost]:
    """Leaving checkpoints every domain and hands it over."""
    fleet.settings = replace(fleet.settings, instance=name or fleet.settings.instance)
    os.environ["PILOTFISH_INSTANCE"] = fleet.settings.instance  # the queue bindings name it
    runtime = Runtime(fleet)
    host = LocalHost(build_app(runtime), fleet.queues, tick_seconds=fleet.settings.tick, port=port)
    host.start()
    try:
        yield host
    finally:
        host.stop_listening()
        runtime.crawler.stop()
        host.join()
        with suppress(StorageError):  # its heartbeat lapses instead
            leave(fleet)
            fleet.report_usage(now=True)
