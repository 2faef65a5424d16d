"""Making the fleet's targets match a list."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.lists.targets import read_target_list
from pilotfish.model.labels import has_tag, wanted_tags
from pilotfish.model.messages import MAX_PROBLEMS
from pilotfish.model.settings import JsonSchema
from pilotfish.model.validate import IDENTITY, TargetRequest, with_defaults
from pilotfish.operations.adding import (
    address_warnings,
    asked_for,
    check_templates,
    schedule_warnings,
    url_warnings,
    with_secrets,
)
from pilotfish.operations.choice import domains_for, open_domains
from pilotfish.operations.declaration import Body, InQuery, operation
from pilotfish.operations.secrets import check_secrets, note_secrets
from pilotfish.operations.setting_changes import Change, change_of
from pilotfish.operations.submit import submit
from pilotfish.runtime.errors import InputError
from pilotfish.storage.records import commands
from pilotfish.storage.records.commands import Command
from pilotfish.storage.records.targets import Target
from pilotfish.storage.tables import new_token

_ORDER: dict[type[Command], int] = {commands.Remove: 0, commands.Add: 1, commands.EditSettings: 1}


class Synced(TypedDict):
    added: list[str]
    changed: list[Change]
    removed: list[str]
    unlisted: list[str]  # what pruning would have removed
    unchanged: int
    warnings: list[str]


def _list_schema() -> JsonSchema:
    return {"type": "array", "items": {"$ref": "#/components/schemas/NewTarget"}}


@operation("POST targets/sync", name="sync_targets")
def sync_list(
    app: AppContext,
    data: Annotated[bytes, Body(schema=_list_schema)],
    prune: Annotated[InQuery[bool], Meta(description="Remove the targets that are not listed.")] = False,
    dry_run: Annotated[InQuery[bool], Meta(description="Change nothing.")] = False,
    tag: Annotated[
        InQuery[str | None],
        Meta(description="Give each listed target this tag, and remove only targets that have it."),
    ] = None,
    *,
    name: str = "the list",
) -> Synced:
    """Make the targets match the list that is the body, in any list format."""
    tags = wanted_tags([] if tag is None else [tag])
    listed = read_target_list(data, name)
    if listed.problems:
        raise InputError(*listed.problems[:MAX_PROBLEMS])
    targets = [with_defaults(target, {"tags": tags} if tags else {}) for target in listed.targets]
    done = sync_targets(app, targets, prune=prune, dry_run=dry_run, tags=tags)
    done["warnings"][:0] = listed.warnings
    return done


def sync_targets(
    app: AppContext,
    listed: Sequence[TargetRequest],
    *,
    prune: bool = False,
    dry_run: bool = False,
    tags: Sequence[str] = (),
    trusted: bool = False,
) -> Synced:
    """With `tags`, the list answers only for the targets that have one, and no other is removed."""
    if not listed:
        raise InputError("the list has no targets, so nothing was changed")
    stored: dict[str, Target] = {}
    by_domain: defaultdict[str, list[Command]] = defaultdict(list)
    for view in open_domains(app, domains_for(app, tags, {each.url.domain for each in listed})):
        stored |= {target.key: target for target in view.targets()}
        if view.has_waiting_commands:  # their sender may have died before it woke the domain
            by_domain[view.name] = []
    request, now = new_token(), time.time()
    done = Synced(added=[], changed=[], removed=[], unlisted=[], unchanged=0, warnings=[])
    touched, addresses = [], []
    listed = with_secrets(listed, stored)
    check_secrets(app, asked := asked_for(listed, stored))
    for wanted in listed:
        key, domain = wanted.url.key, wanted.url.domain
        if (target := stored.pop(key, None)) is None:
            done["added"].append(wanted.url.address)
            by_domain[domain].append(commands.add(wanted, request, now, trusted=trusted))
            by_domain[domain] += [commands.Pause(key)] * bool(wanted.paused)
            touched.append(wanted)
            continue
        given = {name: target.given[name] for name in IDENTITY if name in target.given} | wanted.given
        change = change_of(target, given)
        if change["settings"]:
            clear = [name for name in {*target.stated, "depth"} if name not in given]
            by_domain[domain].append(commands.EditSettings(key, request, now, given, clear))
            addresses.append((target.url, target.settings.notify, given.get("notify") or ()))
            touched.append(wanted)
        if wanted.paused not in (None, target.paused):
            change["settings"]["paused"] = [target.paused, wanted.paused]
            by_domain[domain].append(commands.Pause(key) if wanted.paused else commands.Resume(key))
        if change["settings"]:
            done["changed"].append(change)
        else:
            done["unchanged"] += 1
    for key, target in stored.items():
        if not tags or has_tag(target.settings.tags, tags):
            done["removed" if prune else "unlisted"].append(target.url)
            if prune:
                by_domain[target.spec.url.domain].append(commands.Remove(key))
    done["warnings"] = check_templates(app, touched, trusted=trusted) + address_warnings(app, touched)
    done["warnings"] += url_warnings(touched, {})
    if not dry_run:
        for received in by_domain.values():  # adds and edits side by side, so that a crawl changes as one
            received.sort(key=lambda command: _ORDER.get(type(command), 2))
        note_secrets(app, asked)
        submit(app, by_domain)
        app.alerts.readdress(addresses)
        done["warnings"] += schedule_warnings(app, touched)
    return done
