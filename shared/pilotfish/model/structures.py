"""Checking and describing types with pydantic. Import this late: it is slow to load."""

from functools import cache
from types import GenericAlias
from typing import Any, get_origin

from pydantic import TypeAdapter, ValidationError

from pilotfish.model.decoding import decode_json
from pilotfish.model.values import MAX_ITEMS
from pilotfish.runtime.errors import InputError


def read_structure(kind: Any, value: object) -> Any:
    """JSON of this type, from a value or its text. A repeated flag or column gives a list of texts."""
    if get_origin(kind) is tuple:
        value = [item for part in _listed(value) for item in _listed(_decoded(part))]
        if len(value) > MAX_ITEMS:
            raise InputError(f"more than {MAX_ITEMS} items")
    try:
        checked = _adapter(kind).validate_python([_decoded(value)])
    except ValidationError as error:  # its own text quotes the values, which may be secrets
        found = [(".".join(map(str, each["loc"][1:])), each["msg"]) for each in error.errors()[:5]]
        raise InputError(*(f"{place}: {cause}" if place else cause for place, cause in found)) from None
    return _adapter(kind).dump_python(checked, mode="json")[0]


def type_schema(kind: Any) -> dict[str, Any]:
    """The type's JSON Schema. It has no references, so it can stand anywhere in a document."""
    schema = _adapter(kind).json_schema(union_format="primitive_type_array")

    def inlined(part: Any) -> Any:
        if not isinstance(part, dict):
            return list(map(inlined, part)) if isinstance(part, list) else part
        named = inlined(schema["$defs"][part["$ref"].rpartition("/")[2]]) if "$ref" in part else {}
        return named | {key: inlined(member) for key, member in part.items() if key != "$ref"}

    return dict(inlined(schema["items"]))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Of a list of the type, since pydantic takes no config for a TypedDict on its own."""
    listed: Any = GenericAlias(list, kind)
    return TypeAdapter(listed, config={"extra": "forbid", "allow_inf_nan": False})


def _decoded(value: object) -> object:
    return decode_json(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]
