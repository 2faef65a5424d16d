"""Rows of cells from an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from datetime import time, timedelta
from typing import Any

from pilotfish.lists.tables import SheetRow, is_content
from pilotfish.model.values import trim
from pilotfish.runtime.errors import InputError

MAX_UNPACKED_BYTES = 200 * 2**20

_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(data: bytes) -> list[list[SheetRow]]:
    """The rows of each visible sheet that has any."""
    import openpyxl

    try:
        _check_archive(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    except InputError:
        raise
    except Exception:  # a damaged file fails in zipfile, zlib, the XML parser or openpyxl itself
        raise InputError("this is not a readable .xlsx workbook; save it as .xlsx or CSV") from None
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    sheets = [_rows(sheet, f'sheet "{sheet.title}" ' if len(visible) > 1 else "") for sheet in visible]
    return [rows for rows in sheets if rows]


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV"
            )
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (cell := _UNCALCULATED.search(archive.read(name))):
                raise InputError(f"the formula in {cell[1].decode()} has no value; open the file and save it")


def _rows(sheet: Any, prefix: str) -> list[SheetRow]:
    texts: dict[int, dict[int, str]] = defaultdict(dict)
    links: dict[int, dict[int, str]] = defaultdict(dict)
    # iter_rows() would create every cell up to the last formatted one, which may be a million rows down.
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            texts[row][column - 1] = _text(cell.value)
            if cell.hyperlink and cell.hyperlink.target:
                links[row][column - 1] = cell.hyperlink.target
    for merged in sheet.merged_cells.ranges:
        # A value merged down a column applies to each of those rows.
        value = texts.get(merged.min_row, {}).get(merged.min_col - 1, "")
        for row in range(merged.min_row + 1, merged.max_row + 1):
            if row in texts:
                texts[row][merged.min_col - 1] = value
    rows = [
        SheetRow(
            f"{prefix}row {number}", [cells.get(at, "") for at in range(max(cells) + 1)], links=links[number]
        )
        for number, cells in sorted(texts.items())
    ]
    return [row for row in rows if is_content(row.cells) or row.cells[0] == "#"]


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, time):
        return value.isoformat("seconds")
    return trim(str(value))
