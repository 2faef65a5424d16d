"""Sending a test alert, and reading the alerts that wait at a `queue:NAME` address."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pilotfish.context import Fleet
from pilotfish.model.addresses import destination_of
from pilotfish.notify.sender import KEY_SETTING, Sender
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.urls.guard import Guard

_HIDDEN_SECONDS = 300  # from other readers, and so also after this one has died


def webhook_key(fleet: Fleet) -> str:
    return fleet.environ.get(KEY_SETTING) or fleet.alerts.signing_key()


def sender_of(fleet: Fleet) -> Sender:
    # A request must end before its channel's claim does, or another process would repeat it.
    seconds = min(30, fleet.settings.lease / 2)
    environ = {**fleet.environ, KEY_SETTING: webhook_key(fleet)}
    return Sender(environ, fleet.queues.send, fleet.settings.user_agent, seconds)


def send_test(fleet: Fleet, address: str) -> str | None:
    """Returns why it was not delivered. An address that works gets its waiting alerts again."""
    now = time.time()
    alert = Alert(alert_id("test", now), "test", "", "Pilotfish test", "Alerts reach this address.", "", now)
    outcome = sender_of(fleet).send(address, [alert], Guard(fleet.settings.allow_networks))
    if not outcome.sent:
        return outcome.error or f"it is rate limited; try again in {outcome.wait:,.0f} s"
    fleet.alerts.try_again(address)
    return None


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
