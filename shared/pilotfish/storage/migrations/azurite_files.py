"""Copying the files in which Azurite keeps a store, as Pilotfish's data folders once did.

They are only read, and without Azurite. A service's JSON file lists its objects, whose bytes are in extents.
"""

import base64
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.account import Account
from pilotfish.storage.tables import Write

AZURITE_FILES = "__azurite_db_*, __blobstorage__ and __queuestorage__"

_SERVICES = ("blob", "queue", "table")  # rows last: their flush covers the blobs too
_SYSTEM_COLUMNS = ("PartitionKey", "RowKey", "Timestamp")
_TYPES: dict[str, Callable[[Any], Any]] = {
    "Edm.Binary": base64.b64decode,
    "Edm.DateTime": datetime.fromisoformat,
    "Edm.Double": float,
    "Edm.Int32": int,
    "Edm.Int64": int,
}

Record = dict[str, Any]


def has_azurite_files(folder: Path) -> bool:
    return any(os.path.exists(_file_of(folder, service)) for service in _SERVICES)


def copy_azurite_files(folder: Path, account: Account, on_progress: Callable[[float], None]) -> None:
    """`on_progress` is given the share that is done. Raises if anything cannot be copied."""
    copies = {"blob": _copy_blobs, "queue": _copy_queues, "table": _copy_tables}
    path, done = folder, 0

    def lines() -> Iterator[bytes]:
        nonlocal done
        with path.open("rb") as file:
            for line in file:
                yield line
                done += len(line)
                on_progress(done / total)

    try:
        total = sum(_file_of(folder, service).stat().st_size for service in _SERVICES)
        for service in _SERVICES:
            path = _file_of(folder, service)
            copies[service](folder, _records(lines()), account)
    except FileNotFoundError as error:
        raise _damaged(Path(error.filename), "is missing") from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(path, "is empty, cut short or damaged") from None


def _file_of(folder: Path, service: str) -> Path:
    return folder / f"__azurite_db_{service}__.json"


def _damaged(path: Path, problem: str) -> PilotfishError:
    return PilotfishError(
        f"{path} {problem}, so the data in that folder cannot be copied whole: "
        "put back a good copy of the folder. To save what is left, run `pilotfish storage` and set "
        "AzureWebJobsStorage=UseDevelopmentStorage=true. To start afresh, move the folder aside"
    )


def _records(lines: Iterator[bytes]) -> Iterator[tuple[str, Record]]:
    """Each with its collection's name. The file is one line, or as azurite_tuning.cjs spreads it."""
    first = next(lines, b"")
    if not first.endswith(b"[\n"):
        for collection in json.loads(first + b"".join(lines))["collections"]:
            yield from ((collection["name"], record) for record in collection["data"])
        return
    name = ""
    for line in lines:
        if line.startswith(b"\t"):
            yield from ((name, record) for record in json.loads(b"[" + line[2:] + b"]"))
        elif line.strip() in (b"]}]}", b"]}"):
            return
        else:
            name = json.loads(line.removeprefix(b"]},") + b"]}")["name"]
    raise ValueError


def _copy_tables(folder: Path, records: Iterator[tuple[str, Record]], account: Account) -> None:
    for (collection, partition), group in groupby(
        records, lambda each: (each[0], each[1].get("PartitionKey"))
    ):
        if collection == "$TABLES_COLLECTION$":
            for _, table in group:
                account.table(table["table"]).create()
        elif partition is not None:
            rows = account.partition(collection.partition("$")[2], partition)
            rows.write_all(Write("put", row["RowKey"], _values(row["properties"])) for _, row in group)


def _values(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: convert(value) if (convert := _TYPES.get(properties.get(f"{name}@odata.type", ""))) else value
        for name, value in properties.items()
        if name not in _SYSTEM_COLUMNS and "odata." not in name and value is not None
    }


def _copy_blobs(folder: Path, records: Iterator[tuple[str, Record]], account: Account) -> None:
    for collection, record in records:
        if collection == "$CONTAINERS_COLLECTION$":
            account.blobs.create_container(record["name"])
        elif collection == "$BLOBS_COLLECTION$" and record.get("isCommitted") and not record.get("snapshot"):
            parts = record.get("committedBlocksInOrder") or [record]
            data = b"".join(_extent(folder / "__blobstorage__", part["persistency"]) for part in parts)
            properties = record["properties"]
            if parts == [record] and not _matches(data, properties.get("contentMD5")):
                raise _damaged(folder / "__blobstorage__" / record["persistency"]["id"], "is damaged")
            account.blobs.put(
                record["containerName"], record["name"], data, properties.get("contentType", "")
            )


def _matches(data: bytes, md5: Mapping[str, Any] | None) -> bool:
    """Azurite saves a digest's bytes as a list, or by their positions."""
    return not md5 or hashlib.md5(data, usedforsecurity=False).digest() == bytes(
        md5.get("data") or md5.values()
    )


def _copy_queues(folder: Path, records: Iterator[tuple[str, Record]], account: Account) -> None:
    for collection, record in records:
        if collection == "$QUEUES_COLLECTION$":
            account.queues.create(record["name"])
        elif collection == "$MESSAGES_COLLECTION$" and not _has_expired(record):
            text = _extent(folder / "__queuestorage__", record["persistency"]).decode()
            # One that had been received was hidden for a process that has since ended.
            delay = 0 if record["dequeueCount"] else record["timeNextVisible"] / 1000 - time.time()
            account.queues.send(record["queueName"], text, max(0, delay))


def _has_expired(message: Record) -> bool:
    return datetime.fromisoformat(message["expirationTime"]).timestamp() <= time.time()


def _extent(extents: Path, part: Mapping[str, Any]) -> bytes:
    if not part["count"]:
        return b""
    path = extents / str(part["id"])
    with path.open("rb") as file:
        file.seek(part["offset"])
        data = file.read(part["count"])
    if len(data) < part["count"]:
        raise _damaged(path, "is cut short")
    return data
