"""The domains whose purge has begun and not ended. Their tables may be gone while the registry lists them."""

from collections.abc import Iterable

from pilotfish.storage.records.registry import domain_key
from pilotfish.storage.records.store import Store
from pilotfish.storage.tables import Write


class Purges:
    def __init__(self, store: Store) -> None:
        self._rows = store.shared("purges")

    def __contains__(self, domain: str) -> bool:
        return self._rows.get(domain_key(domain)) is not None

    def begin(self, domains: Iterable[str]) -> None:
        self._rows.write_all(Write("put", domain_key(domain)) for domain in domains)

    def end(self, domains: Iterable[str]) -> None:
        self._rows.delete_all(map(domain_key, domains))
