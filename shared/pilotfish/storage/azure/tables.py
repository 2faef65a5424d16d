"""One table, through the SDK."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from azure.core import MatchConditions
from azure.data.tables import EdmType, EntityProperty, TableClient, TableEntity, UpdateMode

from pilotfish.storage.azure import transactions
from pilotfish.storage.azure.calls import call_azure
from pilotfish.storage.errors import Conflict, Missing
from pilotfish.storage.tables import Row, Table, Write


class AzureTable(Table):
    def __init__(self, client: TableClient) -> None:
        self._client = client

    def create(self) -> None:
        with suppress(Conflict):
            call_azure(self._client.create_table)

    def delete(self) -> None:
        with suppress(Missing):
            call_azure(self._client.delete_table)

    def get(self, partition: str, key: str) -> Row | None:
        try:
            return _row(call_azure(lambda: self._client.get_entity(partition, key)))
        except Missing:
            return None

    def page(
        self, partition: str, start: str, end: str, size: int, token: Any, columns: Sequence[str] | None
    ) -> tuple[list[Row], Any]:
        query = f"PartitionKey eq {_text(partition)} and RowKey ge {_text(start)} and RowKey lt {_text(end)}"
        entities, token = self._query(query, size, token, None if columns is None else ["RowKey", *columns])
        return list(map(_row, entities)), token

    def scan(self, partition: str, size: int, token: Any) -> tuple[list[tuple[str, Row]], Any]:
        query = f"PartitionKey {'eq' if partition else 'ge'} {_text(partition)}"
        entities, token = self._query(query, size, token, None)
        return [(entity["PartitionKey"], _row(entity)) for entity in entities], token

    def submit(self, partition: str, writes: Sequence[Write]) -> str:
        if len(writes) > 1:
            return call_azure(lambda: transactions.submit(self._client, partition, writes))
        verb, entity, options = _operation(partition, writes[0])
        reply = call_azure(lambda: getattr(self._client, f"{verb}_entity")(entity, **options))
        return str((reply or {}).get("etag", ""))

    def _query(
        self, query: str, size: int, token: Any, select: list[str] | None
    ) -> tuple[list[TableEntity], Any]:
        def read() -> tuple[list[TableEntity], Any]:
            found = self._client.query_entities(query, results_per_page=size, select=select)
            pages: Any = found.by_page(token)
            return list(next(pages)), pages.continuation_token

        try:
            return call_azure(read)
        except Missing:
            return [], None


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _operation(partition: str, write: Write) -> tuple[str, dict[str, Any], dict[str, Any]]:
    entity: dict[str, Any] = {"PartitionKey": partition, "RowKey": write.key}
    for name, value in write.values.items():
        if value is not None:
            entity[name] = (value, EdmType.INT64) if type(value) is int and abs(value) >= 2**31 else value
    if write.action == "create":
        return "create", entity, {}
    options: dict[str, Any] = {}
    if write.etag:
        options = {"etag": write.etag, "match_condition": MatchConditions.IfNotModified}
    if write.action == "delete":
        return "delete", entity, options
    options["mode"] = UpdateMode.MERGE if write.keeps_other_columns else UpdateMode.REPLACE
    return "update" if write.needs_a_row else "upsert", entity, options


def _row(entity: TableEntity) -> Row:
    """Azure gives null for a selected column that the row lacks."""
    row = Row(
        (name, value.value if isinstance(value, EntityProperty) else value)
        for name, value in entity.items()
        if value is not None
    )
    row.pop("PartitionKey", None)
    row.key, row.etag = row.pop("RowKey"), entity.metadata.get("etag") or ""
    return row
