"""A reading of the whole fleet that serves many requests, since reading thousands of rows takes seconds."""

import threading
import time
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

_ALWAYS_FRESH_UP_TO = 200  # records
_KEPT_FOR = 10  # times as long as it took to read, so that reading is a tenth of the work at most
_KEPT_SECONDS_AT_MOST = 60


class HasRecords(Protocol):
    @property
    def records(self) -> Sized: ...


Value = TypeVar("Value", bound=HasRecords)


@dataclass(frozen=True)
class _Kept(Generic[Value]):
    reading: Value
    finished: float  # on the monotonic clock
    life: float


class Recent(Generic[Value]):
    def __init__(self, read: Callable[[], Value]) -> None:
        self._read = read
        self._latest: _Kept[Value] | None = None
        self._reading = threading.Lock()

    def get(self, patience: float = 1) -> Value:
        """While one request reads a large fleet, the others are given the reading before."""
        known, asked = self._latest, time.monotonic()
        if known and asked - known.finished < patience * known.life:
            return known.reading
        if known and known.life and self._reading.locked():
            return known.reading
        with self._reading:
            latest = self._latest
            if latest is None or latest is known or not latest.life:
                latest = self._latest = self._read_anew()
            return latest.reading

    def _read_anew(self) -> _Kept[Value]:
        started, reading = time.monotonic(), self._read()
        finished = time.monotonic()
        life = min(_KEPT_FOR * (finished - started), _KEPT_SECONDS_AT_MOST)
        return _Kept(reading, finished, life if len(reading.records) > _ALWAYS_FRESH_UP_TO else 0)
