"""Sending an alert by e-mail, or through any other service that Apprise knows."""

from collections.abc import Sequence
from functools import partial

from pilotfish.model.addresses import load_service
from pilotfish.notify.confinement import Confinement
from pilotfish.notify.digest import summary, text_digest
from pilotfish.notify.replies import DeliveryResult
from pilotfish.notify.text import clipped, defused, headline, link, tag_line
from pilotfish.storage.records.alerts import Alert
from pilotfish.urls.guard import Guard

TIMEOUT_SECONDS = 15
_TITLE_ROOM = 50  # some services put it in the body
_DEADLINE_SECONDS = 60  # for all the steps of one send


def send_with_apprise(
    address: str, alerts: Sequence[Alert], guard: Guard, *, as_digest: bool
) -> DeliveryResult:
    service = load_service(address)
    service.redirects = False
    service.socket_connect_timeout = service.socket_read_timeout = TIMEOUT_SECONDS
    service.throttle = lambda *_, **__: None  # it would sleep; the outcome carries the wait instead
    if as_digest:
        body, count = text_digest(alerts, service.body_maxlen - _TITLE_ROOM)
        alert = summary(alerts[:count])
    else:
        alert, count = alerts[0], 1
        # The id and link come first, so that a service with short messages cuts only the diff.
        parts = [
            link(alert),
            f"Alert {alert.id}",
            tag_line(alert),
            defused(alert.message),
            defused(alert.diff),
        ]
        body = "\n".join(filter(None, parts))
    notify = partial(
        service.notify,
        title=clipped(headline(alert), 200),
        body=body,
        body_format="text",  # Apprise then escapes it for services that take HTML or Markdown
        overflow="split"
        if as_digest
        else "truncate",  # escaping may lengthen it, and no alert may be cut off
    )
    confinement = Confinement(guard)
    if confinement.run(notify, _DEADLINE_SECONDS):
        return DeliveryResult(
            count, wait=float(service.request_rate_per_sec)
        )  # seconds a request, despite the name
    if confinement.refused:
        return DeliveryResult(0, error=confinement.refused, permanent=True)
    return DeliveryResult(0, error=f"{service.service_name} could not be reached, or refused the alert")
