"""A row that guards a partition: each transaction replaces it, on condition that nobody else has."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.errors import (
    BeingDeleted,
    Busy,
    Conflict,
    Missing,
    Unavailable,
    Unusable,
    patient_until,
)
from pilotfish.storage.tables import Partition, Write, new_token


class Evicted(PilotfishError):
    """Somebody else has written the guarding row, so the transaction was refused."""


class Fence:
    def __init__(self, partition: Partition, key: str, etag: str | None) -> None:
        self._partition = partition
        self._key = key
        self._etag = etag

    def commit(
        self, values: Mapping[str, Any], writes: Sequence[Write] = (), *, retry_until: float = 0
    ) -> None:
        # A retry can make our own success look like a conflict; the token tells them apart.
        token = new_token()
        guard = self._guard({**values, "Token": token})
        while True:
            try:
                with patient_until(retry_until):
                    self._send(guard, writes, token)
                return
            except (BeingDeleted, Busy, Unusable):  # no sooner try would do better
                raise
            except Unavailable:
                if time.time() >= retry_until:
                    raise

    def _guard(self, values: Mapping[str, Any]) -> Write:
        return Write("replace" if self._etag else "create", self._key, values, self._etag)

    def _send(self, guard: Write, writes: Sequence[Write], token: str) -> None:
        try:
            self._etag = self._partition.write(guard, *writes)
        except (Conflict, Missing, Unavailable) as error:
            row = self._partition.get(self._key)
            if row is not None and row.get("Token") == token:
                self._etag = row.etag
            elif (row.etag if row is not None else None) == self._etag:
                raise
            else:
                raise Evicted("another process holds the lease now") from error
