"""What each store provides: the tables, blobs and queues of one account."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from pilotfish.runtime.meter import Meter
from pilotfish.storage.blobs import Blobs
from pilotfish.storage.queues import Queues
from pilotfish.storage.tables import Partition, Row, Table


class Account(ABC):
    """`str()` of it says where it is, without any secret."""

    is_local: bool  # on this machine
    is_in_memory: bool  # so it holds only so many rows

    def __init__(self, meter: Meter | None) -> None:
        self._meter = meter or Meter()

    @property
    @abstractmethod
    def blobs(self) -> Blobs: ...

    @property
    @abstractmethod
    def queues(self) -> Queues: ...

    @abstractmethod
    def table(self, name: str) -> Table: ...

    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def check(self, *, thorough: bool = False) -> None:
        """Raises if the files under it are full or broken. `thorough` reads all that is stored."""

    @abstractmethod
    def compact(self) -> None:
        """Wipes what has been deleted, and gives its space back."""

    @abstractmethod
    def close(self) -> None: ...

    def partition(self, table: str, partition: str, *, create_table: bool = False) -> Partition:
        return Partition(self.table(table), partition, self._meter, create_table=create_table)

    def scan(self, table: str, size: int, partition: str = "") -> Iterator[list[tuple[str, Row]]]:
        """Every row with its partition, a call's worth at a time. Yields at least once."""
        token = None
        while True:
            rows, token = self.table(table).scan(partition, size, token)
            yield rows
            if not token:
                return
