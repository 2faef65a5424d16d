"""What a request changes in a target's settings, as users are told of it. Secrets are masked."""

import json
from typing import Any, TypedDict

from pilotfish.model.settings import SETTINGS, TargetSettings
from pilotfish.model.validate import Given, differences
from pilotfish.storage.records.targets import Target


class Change(TypedDict):
    url: str
    settings: dict[str, list[Any]]  # the old and the new value of each


def change_of(target: Target, given: Given) -> Change:
    names = differences(target.stated, given)
    old, new = (target.settings.public(), TargetSettings.from_given(given).public()) if names else ({}, {})
    return {"url": target.url, "settings": {name: [old[name], new[name]] for name in names}}


def describe_change(change: Change) -> str:
    return "; ".join(
        f"{name}: another secret" if old == new else f"{name}: {_shown(name, old)} -> {_shown(name, new)}"
        for name, (old, new) in change["settings"].items()
    )


def _shown(name: str, value: object) -> str:
    if value is None:
        return (*SETTINGS[name].none, "none")[0]
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")
