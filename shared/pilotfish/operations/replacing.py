"""Mending what says which page a target is: its URL, method, body or steps."""

from dataclasses import replace
from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.given_url import read_url
from pilotfish.model.masks import split_masked, unmasked
from pilotfish.model.validate import NO_DEFAULTS, edited, validate_settings, validate_target, with_defaults
from pilotfish.operations.adding import add_targets, asked_for, stored_targets
from pilotfish.operations.declaration import operation
from pilotfish.operations.drafts import Cleared
from pilotfish.operations.editing import edit_targets
from pilotfish.operations.moving import is_same_site, refuse_stored_secrets, without_fingerprint
from pilotfish.operations.secrets import check_secrets
from pilotfish.operations.targets import find_target, manage
from pilotfish.operations.types import PageUrl, RawSettings
from pilotfish.runtime.errors import InputError


class Replaced(TypedDict):
    url: str
    warnings: list[str]


@operation("POST targets/replace")
def replace_target(
    app: AppContext,
    url: PageUrl,
    to: Annotated[str, Meta(description="The new target's URL.")],
    set: RawSettings = NO_DEFAULTS,
    clear: Cleared = (),
    dry_run: Annotated[bool, Meta(description="Only check the URL, the settings and the secrets.")] = False,
) -> Replaced:
    """Add a target with another's settings, and remove that one. Its stored pages stay where they are."""
    old = find_target(app, read_url(url).url)[1]
    new = validate_target(without_fingerprint(to, old))
    plain, masked = split_masked(set)
    typed = validate_settings(plain)  # which leaves out a blank, and so would keep what is stored
    given = edited(old.stated, typed | unmasked(masked, old.stated), clear)
    if not (stays := is_same_site(old, new.url)):
        refuse_stored_secrets(given, typed)
    new = replace(with_defaults(new, given), paused=old.paused or None)
    stored = stored_targets(app, [new])
    if (taken := stored.get(new.url.key)) and taken.role == "own" and taken.key != old.key:
        raise InputError(f"{new.url.address} is a target already: edit that one")
    check_secrets(app, asked_for([new], stored))
    if dry_run:
        return {"url": new.url.address, "warnings": []}
    if new.url.key == old.key and (cleared := sorted(old.given.keys() - new.given.keys())):
        edit_targets(app, [old.url], clear=cleared)  # an add would keep them
    added = add_targets(app, [new], trusted=old.trusted and stays)
    if new.url.key != old.key:
        app.alerts.readdress([(old.url, old.settings.notify, given.get("notify") or ())])
        manage(app, "remove", old.url)
    return {"url": new.url.address, "warnings": added["warnings"]}
