"""What the functions of one process share. Nothing here is made until a function needs it."""

import os
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pilotfish.context import Fleet
from pilotfish.fleet.garbage import Collector
from pilotfish.notify.turns import Turns
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import MAIN_SETTING, Connection

if TYPE_CHECKING:
    from pilotfish.crawl.crawler import Crawler

_APP_FOLDER = Path(__file__).resolve().parents[4]


class Runtime:
    def __init__(self, fleet: Fleet | None = None) -> None:
        self._fleet = fleet
        self._crawler: Crawler | None = None
        self._fleet_lock = threading.Lock()
        self._crawler_lock = threading.Lock()  # apart, so that no heartbeat waits for the crawler's imports
        self.turns = Turns()

    @property
    def fleet(self) -> Fleet:
        with self._fleet_lock:
            if self._fleet is None:
                connection = Connection.from_settings(os.environ)
                if connection is None:
                    raise PilotfishError(f"the setting {MAIN_SETTING} is missing")
                self._fleet = Fleet(connection, os.environ, app_folder=_APP_FOLDER)
            return self._fleet

    @property
    def crawler(self) -> "Crawler":
        with self._crawler_lock:
            if self._crawler is None:
                from pilotfish.crawl.crawler import Crawler

                self._crawler = Crawler(self.fleet)
            return self._crawler

    @cached_property
    def collector(self) -> Collector:
        return Collector(self.fleet)

    def report_usage(self) -> None:
        """Call after an invocation. Azure stops an idle VM unannounced, so the last to end must report."""
        if (fleet := self._fleet) is not None:
            fleet.report_usage(now=not (fleet.settings.local or fleet.meter.is_busy))
