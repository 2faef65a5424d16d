"""The JSON Schema of a target, in its canonical spelling. The validator is more forgiving."""

from typing import Any

from pilotfish.model.declaration import Setting
from pilotfish.model.settings import SETTINGS
from pilotfish.model.structures import type_schema
from pilotfish.model.values import MAX_ITEMS
from pilotfish.urls.url import MAX_URL_LENGTH


def target_schema() -> dict[str, Any]:
    url = {"type": "string", "minLength": 1, "maxLength": MAX_URL_LENGTH}
    url |= {"description": "Without a scheme, https is assumed.", "examples": ["https://shop.example/kettle"]}
    settings = {name: _schema(setting) for name, setting in SETTINGS.items()}
    return {"type": "object", "required": ["url"], "properties": {"url": url, **settings}}


def form_schema() -> dict[str, Any]:
    """The same, with what a form needs to know in keywords that start with `x-`."""
    schema = target_schema()
    for name, setting in SETTINGS.items():
        schema["properties"][name] |= {
            "x-help": setting.help,
            "x-flag": setting.flag,
            "x-default": setting.public(setting.default),
            "x-none": next(iter(setting.none), None),
            "x-secret": bool(setting.mask),
            "x-duration": setting.kind is float,
        }
    return schema


def _schema(setting: Setting) -> dict[str, Any]:
    """It states no default, lest a client send it: adding a target again changes what is given."""
    schema = type_schema(setting.annotation)
    unit = " A number is seconds." if setting.kind is float else ""
    null = f" Null is {setting.none[0]}." if setting.none else ""
    schema["description"] = f"{setting.help}.{unit}{null}"
    if any(setting.limits):
        schema["minimum"], schema["maximum"] = setting.limits
    if schema.get("type") == "array":
        schema["maxItems"] = MAX_ITEMS
    return {**schema, **setting.schema}
