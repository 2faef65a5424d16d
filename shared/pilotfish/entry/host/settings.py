"""What the local host reads from host.json, with the Functions host's defaults."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class HostSettings:
    batch_size: int
    new_batch_threshold: int
    max_dequeue_count: int
    retry_seconds: float
    max_polling_seconds: float
    base64: bool
    route_prefix: str
    message_lease_seconds: int = 600  # fixed in the Functions host


def read_host_json() -> HostSettings:
    # Building the wheel copies host.json into the package; a checkout has it at the top.
    packaged = _PACKAGE / "host.json"
    path = packaged if packaged.exists() else _PACKAGE.parents[1] / "host.json"
    return host_settings(json.loads(path.read_bytes()))


def host_settings(host_json: Mapping[str, Any]) -> HostSettings:
    extensions = host_json.get("extensions", {})
    queues = extensions.get("queues", {})
    batch_size = queues.get("batchSize", 16)
    return HostSettings(
        batch_size=batch_size,
        new_batch_threshold=queues.get("newBatchThreshold", batch_size // 2),
        max_dequeue_count=queues.get("maxDequeueCount", 5),
        retry_seconds=_seconds(queues.get("visibilityTimeout", "00:00:00")),
        max_polling_seconds=_seconds(queues.get("maxPollingInterval", "00:01:00")),
        base64=queues.get("messageEncoding", "base64").lower() == "base64",
        route_prefix=extensions.get("http", {}).get("routePrefix", "api"),
    )


def _seconds(time_span: str) -> float:
    """From .NET's [days.]hours:minutes:seconds[.fraction]."""
    days_and_hours, minutes, seconds = time_span.split(":")
    days, _, hours = days_and_hours.rpartition(".")
    return int(days or 0) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
