"""Reading the alerts that were sent to a `queue:NAME` address."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pilotfish.engine.fleet import Fleet
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.errors import StorageError
from pilotfish.targets.addresses import destination_of

_HIDDEN_SECONDS = 300  # from other readers, and so also after this one has died


def queue_named(name: str) -> str:
    return destination_of(f"queue:{name.removeprefix('queue:')}").where


def receive(fleet: Fleet, name: str, most: int | None = None) -> Iterator[dict[str, Any]]:
    """Those that wait now. Each is deleted when the next is asked for, so none is lost."""
    return _alerts(fleet, queue_named(name), most)


def _alerts(fleet: Fleet, queue: str, most: int | None) -> Iterator[dict[str, Any]]:
    for found in islice(iter(lambda: fleet.queues.receive(queue, 1, _HIDDEN_SECONDS), []), most):
        [message] = found
        try:
            alert = dict(json.loads(message.text))
        except (ValueError, TypeError):
            raise PilotfishError(
                f"message {message.id} on the queue {queue} is not an alert. It is hidden for five minutes"
            ) from None
        try:
            yield alert
        except GeneratorExit:  # the reader stopped, perhaps before it was done with this one
            with suppress(StorageError):
                fleet.queues.hide(queue, message, 0)
            raise
        fleet.queues.delete_message(queue, message)
