"""CSV that Excel opens as it was meant."""

import codecs
import csv
import re
from collections.abc import Iterable
from typing import IO, Any

from pilotfish.operations.export.records import Columns, Kind, Record
from pilotfish.operations.export.table import as_table

MAX_CELL = 32_767  # UTF-16 units; Excel spills a longer cell over the rows below

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def write_csv(records: Iterable[Record], columns: Columns, output: IO[bytes]) -> int:
    with as_table(records, columns) as table:
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(output))
        writer.writerow(table.columns)
        kinds = table.columns.values()
        writer.writerows(map(_cell, row, kinds) for row in table.rows)
        return table.count


def _cell(value: Any, kind: Kind) -> Any:
    if not isinstance(value, str):
        return value
    if kind == "time":
        return value[:19].replace("T", " ")  # the form that Excel reads as a time
    text = _CONTROL.sub("\ufffd", value[: MAX_CELL + 1])
    return _fit("'" + text if _FORMULA.match(text) else text)


def _fit(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL:
        return text
    return units[: 2 * (MAX_CELL - 1)].decode("utf-16-le", "ignore") + "…"
