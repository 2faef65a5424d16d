"""The settings, storage and stored records that one process works with, wired together once."""

import copy
import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pilotfish.fetch.proxies.catalog import Catalog
from pilotfish.monitor.template_library import TemplateLibrary
from pilotfish.runtime.errors import NotFoundError
from pilotfish.runtime.meter import Meter
from pilotfish.runtime.settings import Settings
from pilotfish.storage.errors import StorageError
from pilotfish.storage.locations import Location, open_account
from pilotfish.storage.migrations import format_2
from pilotfish.storage.records.alert_channels import Alerts
from pilotfish.storage.records.feed_tokens import FeedTokens
from pilotfish.storage.records.finishes import Finishes
from pilotfish.storage.records.inbox import Inboxes
from pilotfish.storage.records.logs import EventLog, Rejects, Usage
from pilotfish.storage.records.offers import OfferIndex
from pilotfish.storage.records.registry import Registry
from pilotfish.storage.records.store import LOG_TABLE, DomainStore, Store
from pilotfish.storage.records.watch_index import WatchIndex

if TYPE_CHECKING:
    from pilotfish.model.roles import GateKind, Role
    from pilotfish.storage.records.allowed_secrets import AllowedSecrets
    from pilotfish.storage.records.api_tokens import ApiTokens

_REPORT_EVERY_SECONDS = 5


class AppContext:
    def __init__(
        self,
        location: Location,
        environ: Mapping[str, str],
        *,
        local: bool = False,
        app_folder: Path = Path(),
        data_folder: Path | None = None,
    ) -> None:
        """`data_folder` is for this machine's own files, if the store is elsewhere. Azure has none."""
        self.role: Role = "admin"  # of the caller. Whoever opens the storage can do anything with it
        self.gate: GateKind = "none"  # that the caller came through
        self.location = location.resolve() if isinstance(location, Path) else location
        self.data_folder = self.location if isinstance(self.location, Path) else data_folder
        self.environ = environ
        self.settings = settings = Settings.read(environ, local=local, app_folder=app_folder)
        self.meter = Meter()
        self.storage = open_account(location, self.meter)
        self.store = store = Store(self.storage, settings, environ, self.meter)
        self.queues = self.storage.queues
        self.registry = Registry(store.shared("registry"))
        self.inboxes = Inboxes(store, self.registry)
        self.watches = WatchIndex(store.shared("watches"))
        self.offers = OfferIndex(store.shared("offers"))
        self.reach = store.shared("reach")
        self.finishes = Finishes(store.shared("finishes"), self.registry.rows)
        self.proxies = Catalog(store.shared("proxies"))
        self.templates = TemplateLibrary(store.shared("templates"), settings)
        self.usage = Usage(store.shared("usage"))
        self.events = EventLog(store.shared("events", LOG_TABLE))
        self.rejects = Rejects(store.shared("rejected", LOG_TABLE))
        self.alerts = Alerts(store.shared("alerts"), self.registry.rows, self.events, self.queues, settings)
        self.feed_tokens = FeedTokens(store.shared("alerts"))
        self._reported_at = 0.0
        if settings.allow_secrets:
            _ = self.allowed_secrets  # so that a mistake in that setting shows now

    @cached_property
    def tokens(self) -> "ApiTokens":
        from pilotfish.storage.records.api_tokens import ApiTokens

        return ApiTokens(self.store.shared("tokens"))

    @cached_property
    def allowed_secrets(self) -> "AllowedSecrets":
        from pilotfish.storage.records.allowed_secrets import AllowedSecrets

        return AllowedSecrets(self.store.shared("secrets"), self.settings.allow_secrets)

    def acting_as(self, role: "Role") -> "AppContext":
        """The same storage and settings, for one call by someone who has that role."""
        view = copy.copy(self)
        view.role = role
        return view

    def behind(self, gate: "GateKind") -> "AppContext":
        """The same, for one call that came through that gate."""
        view = copy.copy(self)
        view.gate = gate
        return view

    @property
    def store_id(self) -> str:
        """Tells apart the files that one data folder keeps about several stores."""
        if isinstance(self.location, Path):
            return "built-in"
        return hashlib.sha256(self.location.endpoints["table"].encode()).hexdigest()[:16]

    @property
    def search_index(self) -> Path | None:
        return self.data_folder and self.data_folder / "search" / f"{self.store_id}.db"

    def upgrade_store(self) -> None:
        """Bring the stored data to today's format. A process calls it once, before it uses any."""
        format_2.upgrade_store(self.store.main, self.store.account)

    def domain_store(self, name: str) -> DomainStore:
        domain = self.registry.domain(name)
        if domain is None:
            raise NotFoundError(f"nothing is stored for {name}")
        return self.store.domain(name, domain.place)

    def is_full(self, rows: int) -> bool:
        """A store that holds every row in memory crashes when that is full."""
        return self.storage.is_in_memory and rows >= self.settings.azurite_rows

    def azure_vm_mb(self) -> int:
        """The size of the fleet's VMs, or 0 if it does not run in Azure."""
        control = self.registry.control()
        sizes = (control.instances[name].memory_mb for name in control.alive(time.time()))
        return max(sizes, default=0 if self.storage.is_local else self.settings.memory_mb)

    def report_usage(self, *, now: bool = False) -> None:
        if not now and time.time() - self._reported_at < _REPORT_EVERY_SECONDS:
            return
        self._reported_at = time.time()
        amounts = self.meter.drain()
        amounts["gb_seconds"] = amounts.get("busy_seconds", 0) * self.settings.memory_mb / 1024
        with suppress(StorageError):
            self.usage.add(
                self.settings.instance, amounts, max(2 * _REPORT_EVERY_SECONDS, self.settings.tick)
            )
            return
        del amounts["gb_seconds"]
        self.meter.add_all(amounts)
