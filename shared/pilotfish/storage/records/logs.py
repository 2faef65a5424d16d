"""What the fleet records for people to read: alerts and their deliveries, rejected messages, and usage."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, starmap
from typing import Literal, TypedDict

from pilotfish.model.cost import PRICES
from pilotfish.model.status import Event, RejectedMessage, SeriesPoint
from pilotfish.storage.errors import StorageError, Unavailable
from pilotfish.storage.records.alerts import NO_HOLD, Alert, Group, Hold, due_at
from pilotfish.storage.records.proxy_results import add_results, failing_shares
from pilotfish.storage.tables import Partition, Row, Write, batches
from pilotfish.storage.values import fit_text, pack, unpack

KEEP_EVENTS_SECONDS = 30 * 86400
START, END = "0", "a"
_PRUNE_EVERY_SECONDS = 3600
_TO = "To_"  # plus a channel: each address has its own column, so that senders do not conflict
_MAX_ADDRESSES = 200  # a row has 252 columns

DeliveryState = Literal["waiting", "held", "delivered", "failing", "stopped", "given_up"]

_SERIES_POINTS = 120
_BUDGETED = (*PRICES, "proxied_bytes")


class Delivery(TypedDict):
    to: str  # a masked address
    state: DeliveryState
    at: float | None  # when it was delivered or given up, or else when it is next tried
    error: str | None


def delivery(to: str, state: DeliveryState, at: float | None = None, error: str = "") -> Delivery:
    return {"to": to, "state": state, "at": at, "error": error or None}


class EventLog:
    """The last 30 days of alerts, newest first, each with the state of its delivery to each address."""

    def __init__(self, rows: Partition) -> None:
        self.rows = rows
        self._pruned_at = 0.0

    def record(
        self,
        alerts: Sequence[Alert],
        addresses: Mapping[str, str] = {},
        hold: Hold = NO_HOLD,
        group: Group | None = None,
    ) -> None:
        """Log the alerts.

        `addresses` maps channels to masked addresses. An alert may be logged again for others.
        """

        def write(key: str, alert: Alert) -> Write:
            until = due_at(alert, hold, group)
            states = {
                channel: delivery(to, "held", until) if until > alert.at else delivery(to, "waiting")
                for channel, to in islice(addresses.items(), _MAX_ADDRESSES)
            }
            return Write(
                "merge", key, {**pack("Event", alert.payload()), "Target": alert.target, **_columns(states)}
            )

        self.rows.write_all(starmap(write, {event_key(alert): alert for alert in alerts}.items()))
        now = time.time()
        if now - self._pruned_at > _PRUNE_EVERY_SECONDS:
            self._pruned_at = now
            expired = self.rows.first(newest_first(now - KEEP_EVENTS_SECONDS), END, 1000)
            self.rows.delete_all(row.key for row in expired)

    def mark(self, alerts: Collection[Alert], channel: str, state: Delivery) -> None:
        """Set the state of the alerts' delivery to one channel.

        Expired events are skipped, and fail nothing.
        """
        for batch in batches(
            Write("amend", event_key(alert), _columns({channel: state})) for alert in alerts
        ):
            if not self._try(batch) and len(batch) > 1:
                for write in batch:
                    self._try([write])

    def recent(self, count: int) -> list[Event]:
        return [payload_in(row) for row in self.rows.first(START, END, count)]

    def _try(self, writes: Sequence[Write]) -> bool:
        try:
            self.rows.write(*writes)
        except Unavailable:
            raise
        except StorageError:
            return False
        return True


def payload_in(row: Row) -> Event:
    event: Event = unpack("Event", row)
    return event


def deliveries_in(row: Row) -> dict[str, Delivery]:
    """An event's deliveries, by channel."""
    return {name.removeprefix(_TO): json.loads(row[name]) for name in sorted(row) if name.startswith(_TO)}


def event_key(alert: Alert) -> str:
    return f"{newest_first(alert.at)}-{alert.id}"


def _columns(deliveries: Mapping[str, Delivery]) -> dict[str, str]:
    return {_TO + channel: json.dumps(state) for channel, state in deliveries.items()}


def newest_first(at: float) -> str:
    """A row key that sorts later times first."""
    return f"{10**14 - int(at * 1000):014d}"


class Rejects:
    """Messages that could not be used. Their bodies may hold secrets, so only the table shows them."""

    def __init__(self, rows: Partition) -> None:
        self._rows = rows

    def keep(self, queue: str, message_id: str, sent_at: float, body: bytes, reason: str) -> None:
        key = f"{newest_first(sent_at)}-{hashlib.sha256(message_id.encode()).hexdigest()[:16]}"
        text = body.decode(errors="replace")
        values = {"Queue": queue, "MessageId": message_id, "At": sent_at, "Reason": fit_text(reason, 2000)}
        starts = range(0, len(text), 16_000)
        parts = {f"Body{part}": text[start : start + 16_000] for part, start in enumerate(starts)}
        self._rows.write(Write("put", key, {**values, **parts}))

    def recent(self, count: int) -> list[RejectedMessage]:
        return [
            {"queue": row["Queue"], "id": row["MessageId"], "at": row["At"], "reason": row["Reason"]}
            for row in self._rows.first("0", "a", count)
        ]


class UsageTotals(TypedDict):
    since: float | None
    step: float  # seconds between the points of `series`
    totals: Mapping[str, float]  # by the meter's names
    series: list[SeriesPoint]
    failing_shares: Mapping[str, float]  # of each proxy's latest requests, by its id


class Usage:
    """Running totals, a row an instance. A process that is killed loses its last few seconds of them."""

    def __init__(self, rows: Partition) -> None:
        self._rows = rows

    def add(self, instance: str, amounts: Mapping[str, float], step: float) -> None:
        now = time.time()
        moment = str(int(now // step * step))

        def change(row: Row | None) -> Mapping[str, object]:
            totals, series = unpack("Usage", row or {}, [{}, {}])
            for name, amount in amounts.items():
                totals[name] = round(totals.get(name, 0) + amount, 4)
            if "requests" in amounts:
                pages, errors = series.get(moment, (0, 0))
                series[moment] = pages + amounts.get("pages", 0), errors + amounts.get("failures", 0)
            latest = dict(sorted(series.items())[-_SERIES_POINTS:])
            results = unpack("ProxyResults", row or {}, {})
            add_results(results, amounts, now)
            month = _amounts_in(row, month_of(now))
            month.update({name: amounts[name] for name in _BUDGETED if name in amounts})
            return {
                "Since": row["Since"] if row else now,
                "Step": step,
                "Month": month_of(now),
                "InMonth": json.dumps(month),
                **pack("Usage", [totals, latest]),
                **(pack("ProxyResults", results) if results else {}),
            }

        self._rows.swap(instance, change)

    def in_month(self, month: str) -> Mapping[str, float]:
        """What the fleet has used of all that a budget counts. Only the latest month is kept."""
        rows = self._rows.range("0", "~", columns=("Month", "InMonth"))
        return sum((_amounts_in(row, month) for row in rows), Counter[str]())

    def read(self) -> UsageTotals:
        totals: Counter[str] = Counter()
        series: dict[int, list[float]] = {}
        rows = list(self._rows.range("0", "~"))
        for row in rows:
            own_totals, own_series = unpack("Usage", row)
            totals.update(own_totals)
            for moment, (pages, errors) in own_series.items():
                point = series.setdefault(int(moment), [0, 0])
                point[0] += pages
                point[1] += errors
        return {
            "since": min((row["Since"] for row in rows), default=None),
            "step": max((row["Step"] for row in rows), default=60),
            "totals": totals,
            "series": [
                {"at": at, "pages": pages, "errors": errors} for at, (pages, errors) in sorted(series.items())
            ],
            "failing_shares": failing_shares(unpack("ProxyResults", row, {}) for row in rows),
        }


def month_of(at: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(at))


def _amounts_in(row: Row | None, month: str) -> Counter[str]:
    return Counter(json.loads(row["InMonth"]) if row and row.get("Month") == month else {})
