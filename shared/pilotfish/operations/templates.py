"""The stored TOML templates, for callers who may neither store nor run Python."""

import re
from typing import Any

from pilotfish.context import AppContext
from pilotfish.extract.templates.toml import Template, TomlTemplate, parse_template
from pilotfish.model.values import TEMPLATE_NAME
from pilotfish.runtime.errors import InputError


def list_templates(app: AppContext) -> list[dict[str, Any]]:
    return [_record(template) for template in app.templates.stored(max_age=0).values()]


def save_template(app: AppContext, name: str, source: str) -> dict[str, Any]:
    if not re.fullmatch(TEMPLATE_NAME, name):
        raise InputError("a template's name is 1 to 64 ASCII letters, digits, hyphens and underscores")
    template = parse_template(source, name)
    if template.name != name:
        raise InputError(f'the template calls itself "{template.name}": use that name, or remove the line')
    app.templates.save(name, source.encode())
    return _record(template)


def stored_template(app: AppContext, name: str) -> Template:
    """Unlike the library's `named`, it never loads a Python file."""
    if template := app.templates.stored(max_age=0).get(name):
        return template
    raise InputError(
        f'template: no TOML template is stored as "{name}"; try a Python one with `pilotfish preview`'
    )


def _record(template: TomlTemplate) -> dict[str, Any]:
    return {
        "name": template.name,
        "fields": list(template.field_names),
        "match": list(template.patterns),
        "items": template.items is not None,
    }
