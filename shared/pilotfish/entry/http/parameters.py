"""Query parameters. One declaration both checks a request and describes it in OpenAPI."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pilotfish.model.problems import quoted
from pilotfish.runtime.errors import InputError

_THE_HOSTS_OWN = ("code", "clientId")  # a function key, and its name


@dataclass(frozen=True)
class Parameter:
    name: str
    description: str
    required: bool = False
    default: str | int | None = ""
    most: int | None = None  # makes it a whole number, from 1
    choices: tuple[str, ...] = ()
    pattern: str = ""
    example: str = ""

    def read(self, text: str) -> str | int | None:
        """A blank value counts as not given."""
        if not text:
            if self.required:
                raise InputError(f"{self.name} is missing from the query")
            return self.default
        if self.most is not None:
            if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= self.most:
                raise InputError(f"{self.name} is a whole number from 1 to {self.most:,}, not {quoted(text)}")
            return int(text)
        if self.choices and text not in self.choices:
            raise InputError(f"{self.name} is one of {', '.join(self.choices)}, not {quoted(text)}")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise InputError(f'{self.name} must be the "next" of an earlier answer')
        return text

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": "string"}
        if self.most is not None:
            schema = {"type": "integer", "minimum": 1, "maximum": self.most}
        optional = {
            "default": self.default,
            "enum": list(self.choices),
            "pattern": self.pattern and f"^{self.pattern}$",
            "minLength": int(self.required),
            "examples": self.example and [self.example],
        }
        return schema | {keyword: value for keyword, value in optional.items() if value}


def read_query(parameters: Sequence[Parameter], query: Mapping[str, str]) -> dict[str, Any]:
    """A misspelt filter is refused, since ignoring it would answer another question."""
    names = [parameter.name for parameter in parameters]
    problems = [
        f"{quoted(name)} is not a parameter of this route, which takes {', '.join(names) or 'none'}"
        for name in query
        if name not in names and name not in _THE_HOSTS_OWN
    ][:5]
    values = {}
    for parameter in parameters:
        try:
            values[parameter.name] = parameter.read(query.get(parameter.name, ""))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return values
