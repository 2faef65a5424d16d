"""Parquet, written one row group at a time."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import IO, Any

from pilotfish.operations.export.records import Columns, Record
from pilotfish.operations.export.table import as_table
from pilotfish.runtime.errors import PilotfishError

_GROUP_ROWS = 5_000
_GROUP_CHARACTERS = 8_000_000


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise PilotfishError('Parquet needs pyarrow, the "parquet" extra: run `pip install pyarrow`')


def write_parquet(records: Iterable[Record], columns: Columns, output: IO[bytes]) -> int:
    import pyarrow as arrow  # type: ignore[import-untyped]
    from pyarrow import parquet

    types = {
        "text": arrow.string(),
        "json": arrow.string(),
        "integer": arrow.int64(),
        "number": arrow.float64(),
        "flag": arrow.bool_(),
        "time": arrow.timestamp("ms", "UTC"),
    }
    with as_table(records, columns) as table:
        kinds = table.columns.values()
        schema = arrow.schema((name, types[kind]) for name, kind in table.columns.items())
        with parquet.ParquetWriter(output, schema, compression="zstd") as writer:
            for group in _row_groups(table.rows):
                arrays = [
                    arrow.array(cells, types["text" if kind == "time" else kind]).cast(types[kind])
                    for kind, cells in zip(kinds, zip(*group, strict=True), strict=True)
                ]
                writer.write_batch(arrow.record_batch(arrays, schema=schema))
        return table.count


def _row_groups(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    group, characters = [], 0
    for row in rows:
        group.append(row)
        characters += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(group) >= _GROUP_ROWS or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
