"""Reading a request's body as a JSON object with known members."""

from collections.abc import Mapping
from typing import Any

import azure.functions as func

from pilotfish.model.decoding import decode_request
from pilotfish.model.problems import quoted
from pilotfish.runtime.errors import InputError

_KINDS: dict[type, str] = {str: "text", dict: "an object", list: "a list of texts"}


def read_members(request: func.HttpRequest, **kinds: type) -> dict[str, Any]:
    """The members of the body, a JSON object. One that is left out is empty."""
    body = decode_request(request.get_body())
    if not isinstance(body, Mapping):
        raise InputError(f"the body must be a JSON object, with {', '.join(kinds)}")
    for name, value in body.items():
        if name not in kinds:
            raise InputError(f"{quoted(name)} is not a member of this body, which takes {', '.join(kinds)}")
        is_mixed = isinstance(value, list) and not all(isinstance(each, str) for each in value)
        if is_mixed or not isinstance(value, kinds[name]):
            raise InputError(f"{name} must be {_KINDS[kinds[name]]}")
        if isinstance(value, str) and value != value.encode(errors="replace").decode():
            raise InputError(f"{name} has half of a character in it")
    return {name: body.get(name, kind()) for name, kind in kinds.items()}
