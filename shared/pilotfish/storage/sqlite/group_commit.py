"""Group commit: a flush costs far more than a row, so threads that wait together share one."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pilotfish.storage.errors import StorageError, Unavailable


@dataclass
class Change:
    apply: Callable[[sqlite3.Connection], Any]
    flush: bool
    outcome: Future[Any] = field(default_factory=Future)


class GroupCommit:
    def __init__(self, commit: Callable[[list[Change]], None]) -> None:
        """`commit` sets the outcome of each change, or raises for all of them."""
        self._commit = commit
        self._is_committing = False
        self._waiting: list[Change] = []
        self._turn = threading.Condition()

    def write(self, change: Change) -> Any:
        """Whoever goes next commits the changes of all who wait."""
        with self._turn:
            self._waiting.append(change)
            self._turn.wait_for(lambda: change.outcome.done() or not self._is_committing)
            if change.outcome.done():
                return change.outcome.result()
            changes, self._waiting, self._is_committing = self._waiting, [], True
        failure: StorageError = Unavailable("a write was interrupted")
        try:
            self._commit(changes)
        except StorageError as error:
            failure = error
        finally:
            with self._turn:
                for each in changes:
                    if not each.outcome.done():
                        each.outcome.set_exception(failure)
                self._is_committing = False
                self._turn.notify_all()
        return change.outcome.result()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No commit runs meanwhile."""
        with self._turn:
            self._turn.wait_for(lambda: not self._is_committing)
            yield
