"""A template's fields as the row of a page or an item keeps them."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, TypedDict

from pilotfish.storage.values import fit_text

MAX_INLINE_FIELDS = 2_000  # characters of JSON; more goes to a blob
_MAX_FIELD_COLUMNS = 100

Fields = dict[str, Any]  # what a template extracted, by name


class FieldMemory(TypedDict, total=False):
    """What conditions remember about one field of a page or an item. It is stored as JSON."""

    last: float  # its last known number, or whether it was in stock
    currency: object  # that of `last`
    alerted: float  # its number at the last alert, or when it was first seen
    lows: list[list[float]]  # [until, number] for each earlier number lower than all that followed it


Past = dict[str, FieldMemory]  # by field


def off_offer(fields: Fields) -> Fields:
    return {**fields, "in_stock": False} if "in_stock" in fields else fields


def small_fields(fields: Mapping[str, Any]) -> Fields:
    """As many of the shortest fields as the row keeps for itself."""
    sizes = {name: len(json.dumps({name: value})) for name, value in fields.items()}
    room, kept = MAX_INLINE_FIELDS, set()
    for name in sorted(fields, key=sizes.__getitem__):
        room -= sizes[name]
        if room >= 0:
            kept.add(name)
    return {name: value for name, value in fields.items() if name in kept}


def columns_for(fields: Mapping[str, Any], prefix: str, most: int = _MAX_FIELD_COLUMNS) -> dict[str, Any]:
    """Values of any JSON type under any name, as columns that Azure accepts."""
    columns: dict[str, Any] = {}
    for name, value in list(fields.items())[:most]:
        column = prefix + re.sub(r"[^A-Za-z0-9_]", "_", name)[:100]
        while column in columns:
            column += "_"
        fits = isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)
        if value is None or fits:
            columns[column] = value
        else:
            columns[column] = fit_text(
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            )
    return columns
