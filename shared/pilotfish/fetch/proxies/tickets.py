"""The round robin's atomic counter."""

import threading
from collections import deque

from pilotfish.storage.tables import Partition

COUNTER_KEY = "counter"
WRAP = 2**62


class WouldBlock(Exception):
    """The operation needs a storage call, so the caller should repeat it in a thread."""


class Tickets:
    """Hands out the round robin's numbers, reserving them in blocks from a counter that the fleet shares."""

    def __init__(self, rows: Partition, max_block: int) -> None:
        self._rows = rows
        self._max_block = max_block
        self._lock = threading.Lock()
        self._waiting: deque[None] = deque()
        self._next = 0
        self._left = 0
        self._drawn = 0

    def draw(self, list_length: int = 1, *, may_block: bool = True) -> int:
        if may_block:
            self._waiting.append(None)
        if not self._lock.acquire(may_block):
            raise WouldBlock
        try:
            if not self._left and not may_block:
                raise WouldBlock
            if not self._left:
                self._reserve(self._block_size(list_length))
            ticket, self._next = self._next, (self._next + 1) % WRAP
            self._left, self._drawn = self._left - 1, self._drawn + 1
            return ticket
        finally:
            if may_block:  # under the lock, or the next thread could reserve a ticket for this one too
                self._waiting.pop()
            self._lock.release()

    def _block_size(self, list_length: int) -> int:
        """Grows with use, so that a process which ends soon wastes few tickets and skews nothing."""
        size = min(self._max_block, max(len(self._waiting), self._drawn // 4))
        return size - size % list_length if size > list_length else size

    def _reserve(self, size: int) -> None:
        row = self._rows.swap(COUNTER_KEY, lambda row: {"Next": ((row["Next"] if row else 0) + size) % WRAP})
        assert row is not None
        self._next, self._left = (row["Next"] - size) % WRAP, size
