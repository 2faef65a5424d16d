"""Sending a test alert, and reading the alerts that wait at a `queue:NAME` address."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from pilotfish.context import AppContext
from pilotfish.model.addresses import destination_of
from pilotfish.notify.sender import KEY_SETTING, Sender
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.urls.guard import Guard

_HIDDEN_SECONDS = 300  # from other readers, and so also after this one has died


def webhook_key(app: AppContext) -> str:
    return app.environ.get(KEY_SETTING) or app.alerts.signing_key()


def sender_of(app: AppContext) -> Sender:
    # A request must end before its channel's claim does, or another process would repeat it.
    seconds = min(30, app.settings.lease / 2)
    environ = {**app.environ, KEY_SETTING: webhook_key(app)}
    return Sender(environ, app.queues.send, app.settings.user_agent, seconds)


def send_test(app: AppContext, address: str) -> str | None:
    """Returns why it was not delivered. An address that works gets its waiting alerts again."""
    now = time.time()
    alert = Alert(alert_id("test", now), "test", "", "Pilotfish test", "Alerts reach this address.", "", now)
    outcome = sender_of(app).send(address, [alert], Guard(app.settings.allow_networks))
    if not outcome.sent:
        return outcome.error or f"it is rate limited; try again in {outcome.wait:,.0f} s"
    app.alerts.try_again(address)
    return None


def queue_named(name: str) -> str:
    return destination_of(f"queue:{name.removeprefix('queue:')}").where


def receive(app: AppContext, name: str, most: int | None = None) -> Iterator[dict[str, Any]]:
    """Those that wait now. Each is deleted when the next is asked for, so none is lost."""
    return _alerts(app, queue_named(name), most)


def _alerts(app: AppContext, queue: str, most: int | None) -> Iterator[dict[str, Any]]:
    for found in islice(iter(lambda: app.queues.receive(queue, 1, _HIDDEN_SECONDS), []), most):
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
                app.queues.hide(queue, message, 0)
            raise
        app.queues.delete_message(queue, message)
