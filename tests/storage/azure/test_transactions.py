"""We encode transactions ourselves, with no Azure at hand: so they must be as its SDK's."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime

from azure.data.tables import TableClient, TableTransactionError

from pilotfish.storage.azure.account import AzureAccount
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.azure.tables import _operation
from pilotfish.storage.tables import Write
from tests.support.fault_proxy import FaultProxy

VALUES = {
    "Text": 'é😀\r\n--batch "HTTP/1.1 500',
    "Small": -1,
    "Large": 2**40,
    "Whole": 1.0,
    "Endless": float("-inf"),
    "Flag": True,
    "Bytes": b"\xff",
    "Time": datetime(2026, 1, 2, 3, 4, 5, 6, UTC),
    "Absent": None,
}


def comparable(call):
    """The request, apart from its random boundaries, its clock, the order of headers and needless types."""
    text = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", "", call.body.decode())
    blocks = []
    for block in text.split("\r\n\r\n"):
        first, *lines = block.split("\r\n")
        if first.startswith("{"):
            first = {name: value for name, value in json.loads(first).items() if value != "Edm.String"}
        blocks.append((first, sorted(re.sub(r"(Length|[Dd]ate): .*", r"\1", line) for line in lines)))
    return call.method, call.path, blocks


def test_a_transaction_is_sent_as_the_sdk_sends_it(connection_string):
    with FaultProxy(connection_string) as proxy:
        rows = AzureAccount(Connection.from_string(proxy.connection)).partition(
            "Rows", "p'é", create_table=True
        )
        etag = rows.write(*(Write("put", key) for key in "abc"))
        writes = [
            Write("replace", "a", VALUES, etag),
            Write("amend", "b", {"x": 1}),
            Write("delete", "c"),
            Write("create", "d'é %", {"x": 1}),
            Write("merge", "e"),
            Write("put", "f", VALUES),
        ]
        new_etag, ours = rows.write(*writes), proxy.log[-1]
        assert rows.get("a") == {name: value for name, value in VALUES.items() if value is not None}
        assert rows.get("a").etag == new_etag != etag

        with (
            TableClient.from_connection_string(proxy.connection, "Rows") as table,
            suppress(TableTransactionError),
        ):
            table.submit_transaction([_operation(rows.name, write) for write in writes])
        assert comparable(ours) == comparable(proxy.log[-1]) and ours is not proxy.log[-1]
