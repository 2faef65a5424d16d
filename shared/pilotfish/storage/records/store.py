"""All of a fleet's storage: the app's own account, further accounts, and each domain's share of them."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.meter import Meter
from pilotfish.runtime.settings import Settings
from pilotfish.storage.account import Account
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.errors import BeingDeleted, StorageError
from pilotfish.storage.locations import open_account
from pilotfish.storage.names import SHARED_TABLE, Place, place_for
from pilotfish.storage.records import warc
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.pages import PAGES_END, PAGES_START, PageRow
from pilotfish.storage.records.registry import domain_key
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import Partition, Write

FLEET_TABLE = "PilotfishFleet"
LOG_TABLE = "PilotfishLog"

_PARTITION = "outputs"


class DomainStore:
    """One domain's rows and blobs."""

    def __init__(self, account: Account, domain: str, place: Place) -> None:
        self.account = account
        self.domain = domain
        self.place = place
        self.rows = account.partition(place.table, place.partition)

    def page(self, key: str) -> PageRow | None:
        row = self.rows.get(key)
        return None if row is None else PageRow.from_row(row)

    def pages(self, after: str = "", size: int = 1000) -> Iterator[PageRow]:
        return map(PageRow.from_row, self.rows.range(after + "!" if after else PAGES_START, PAGES_END, size))

    def body(self, version: Version) -> bytes:
        data = self.blob(version.blob, version.offset, version.length)
        return data if version.offset is None else warc.body_of(data)

    def fields(self, version: Version) -> Fields:
        if not version.fields_blob:
            return version.fields
        return dict(json.loads(self.blob(version.fields_blob)))

    def diff(self, version: Version) -> str | None:
        return self.blob(version.diff_blob).decode() if version.diff_blob else version.diff

    def blob(self, name: str, offset: int | None = None, length: int | None = None) -> bytes:
        return self.account.blobs.get(self.place.container, name, offset, length)

    def put_blob(self, name: str, data: bytes, content_type: str) -> None:
        self.account.blobs.put(self.place.container, name, data, content_type)

    def delete_blob(self, name: str) -> None:
        self.account.blobs.delete(self.place.container, name)

    def destroy(self) -> None:
        """Delete all of the domain's data.

        The lease row goes first, so that its holder can commit nothing more.
        """
        if self.place.table == SHARED_TABLE:
            for start, end in (("~", "~b"), ("!", "~~~")):
                self.rows.delete_all(row.key for row in self.rows.range(start, end, columns=()))
        else:
            self.rows.delete_table()
        self.account.blobs.delete_container(self.place.container)


class Store:
    def __init__(self, main: Account, settings: Settings, environ: Mapping[str, str], meter: Meter) -> None:
        self.main = main
        self._settings = settings
        self._environ = environ
        self._meter = meter
        self._accounts = {"": main}
        self._lock = threading.Lock()

    def shared(self, partition: str, table: str = FLEET_TABLE) -> Partition:
        return self.main.partition(table, partition, create_table=True)

    def account(self, setting: str) -> Account:
        with self._lock:
            if setting not in self._accounts:
                connection = Connection.from_settings(self._environ, setting)
                if connection is None:
                    raise PilotfishError(
                        f"some domains are stored in the account that {setting} names: set it"
                    )
                self._accounts[setting] = open_account(connection, self._meter)
            return self._accounts[setting]

    def domain(self, domain: str, place: Place) -> DomainStore:
        return DomainStore(self.account(place.account), domain, place)

    def create_place(self, domain: str) -> Place:
        for generation in range(20):
            place = place_for(domain, self._settings.layout, self._settings.accounts, generation)
            store = self.domain(domain, place)
            try:
                store.rows.create_table()
                store.account.blobs.create_container(place.container)
            except BeingDeleted:
                continue
            return place
        raise StorageError(f"Azure is still deleting the tables of {domain}; try again in a minute")


class Purges:
    """The domains whose purge has begun and not ended.

    Their tables may be gone while they are still registered.
    """

    def __init__(self, store: Store) -> None:
        self._rows = store.shared("purges")

    def __contains__(self, domain: str) -> bool:
        return self._rows.get(domain_key(domain)) is not None

    def begin(self, domains: Iterable[str]) -> None:
        self._rows.write_all(Write("put", domain_key(domain)) for domain in domains)

    def end(self, domains: Iterable[str]) -> None:
        self._rows.delete_all(map(domain_key, domains))


def is_output_name(name: str) -> bool:
    return name.startswith(("Out", "out-"))


@lru_cache(maxsize=256)
def record_output(main: Account, name: str) -> None:
    """Record a table or container before a template writes to it. It costs a process one call for each name.

    Backups go by this record, since another application's tables may have similar names.
    """
    main.partition(FLEET_TABLE, _PARTITION, create_table=True).write(Write("put", name.lower()))


def recorded_outputs(main: Account) -> set[str]:
    """The names that templates have written to, in lower case, as Azure ignores a table name's case."""
    return {row.key for row in main.partition(FLEET_TABLE, _PARTITION).range("!", "~")}
