"""A function app's functions, as their binding metadata describes them."""

import functools
import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import azure.functions as func

from pilotfish.runtime.errors import PilotfishError


@dataclass(frozen=True)
class BoundFunction:
    name: str
    trigger: Mapping[str, Any]  # as in function.json
    code: Callable[..., Any]
    takes_context: bool

    def invoke(self, value: object) -> Any:
        context = {"context": None} if self.takes_context else {}
        return self.code(**{**context, self.trigger["name"]: value})


@functools.cache  # an app gives its functions only once
def functions_of(function_app: func.FunctionApp) -> tuple[BoundFunction, ...]:
    functions = []
    for function in function_app.get_functions():
        bindings = json.loads(function.get_function_json())["bindings"]
        trigger = next(binding for binding in bindings if binding["type"].endswith("Trigger"))
        code = function.get_user_function()
        takes_context = "context" in inspect.signature(code).parameters
        functions.append(BoundFunction(str(function.get_function_name()), trigger, code, takes_context))
    return tuple(functions)


def resolve_settings(text: str) -> str:
    """Replaces each %SETTING% with its value in the environment."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise PilotfishError(f'the binding "{text}" needs the setting {match[1]}, which is not set')
        return os.environ[match[1]]

    return re.sub(r"%([^%]+)%", value, text)
