"""Storing a template's fields, and the rows and blobs that it directs elsewhere."""

import json
from collections import defaultdict
from contextlib import suppress
from urllib.parse import quote

from pilotfish.extract.outputs import Extraction
from pilotfish.storage.account import Account
from pilotfish.storage.errors import Missing
from pilotfish.storage.names import blob_name
from pilotfish.storage.records.fields import Fields, columns_for, small_fields
from pilotfish.storage.records.store import DomainStore, record_output
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import Write

_RESERVED = ("partitionkey", "rowkey", "timestamp", "etag")
_IN_KEYS = "".join(chr(code) for code in range(32, 127) if chr(code) not in "/\\#?%")


def set_fields(store: DomainStore, version: Version, path: str, fields: Fields) -> list[str]:
    """Give the version these fields, in a blob if they are large.

    Returns the blobs that it no longer names.
    """
    with suppress(Missing):
        if store.fields(version) == fields:
            return []
    replaced = [version.fields_blob] if version.fields_blob else []
    version.fields, version.fields_blob = small_fields(fields), ""
    if len(version.fields) < len(fields):
        version.fields_blob = "fields/" + blob_name(path, "application/json")
        store.put_blob(version.fields_blob, json.dumps(fields).encode(), "application/json")
    return replaced


def write_outputs(account: Account, store: DomainStore, extraction: Extraction) -> None:
    """Write a template's rows and blobs.

    That precedes the commit, so a crash can repeat but not lose them.
    """
    tables: defaultdict[str, list[Write]] = defaultdict(list)
    for row in extraction.rows:
        values = {name + "_" * (name.lower() in _RESERVED): value for name, value in row.values.items()}
        key = "".join(char if not char.isascii() else quote(char, _IN_KEYS) for char in row.key)
        tables[row.table.lower()].append(Write("put", key, columns_for(values, "", len(values))))
    for table in {row.table for row in extraction.rows}:
        record_output(account, f"Out{table}")
        account.partition(f"Out{table}", store.domain, create_table=True).write_all(
            tables.pop(table.lower(), [])
        )
    for blob in extraction.blobs:
        container = f"out-{blob.container}"
        record_output(account, container)
        try:
            account.blobs.put(container, blob.name, blob.data, blob.content_type)
        except Missing:
            account.blobs.create_container(container)
            account.blobs.put(container, blob.name, blob.data, blob.content_type)
