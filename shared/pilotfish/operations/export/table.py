"""Records as a table with a typed column for each template field.

A header must name every column, and the last page may bring a new field. So the records wait in a
temporary file until all have been seen.
"""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pilotfish.operations.export.records import Columns, Kind, Record

MAX_FIELD_COLUMNS = 500  # further fields are only in the "fields" column

_FIELD_PREFIX = "field_"
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class RecordTable:
    columns: Columns
    rows: Iterator[list[Any]]
    count: int


@contextmanager
def as_table(records: Iterable[Record], columns: Columns) -> Iterator[RecordTable]:
    seen: dict[str, set[Kind]] = {}
    count = 0
    with tempfile.TemporaryFile() as spool:
        for record in records:
            for name, value in record["fields"].items():
                if value is not None and (name in seen or len(seen) < MAX_FIELD_COLUMNS):
                    seen.setdefault(name, set()).add(_kind_of(value))
            spool.write(json.dumps(record).encode() + b"\n")
            count += 1
        spool.seek(0)
        fields = {name: _common_kind(kinds) for name, kinds in sorted(seen.items())}
        rows = (
            _cells(record, columns) + _cells(record["fields"], fields) for record in map(json.loads, spool)
        )
        yield RecordTable(
            columns | {_FIELD_PREFIX + name: kind for name, kind in fields.items()}, rows, count
        )


def _kind_of(value: object) -> Kind:
    if isinstance(value, bool):
        return "flag"
    if isinstance(value, int):
        return "integer" if -(2**63) <= value < 2**63 else "text"
    if isinstance(value, float):
        return "number"
    return "text" if isinstance(value, str) else "json"


def _common_kind(kinds: set[Kind]) -> Kind:
    if len(kinds) == 1:
        return kinds.pop()
    return "number" if kinds == {"integer", "number"} else "text"


def _cells(values: Record, columns: Columns) -> list[Any]:
    return [_cell(values.get(name), kind) for name, kind in columns.items()]


def _cell(value: Any, kind: Kind) -> Any:
    if value is None or kind in ("integer", "flag", "time"):
        return value
    if kind == "number":
        return float(value)
    return _SURROGATE.sub(
        "\ufffd", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )
