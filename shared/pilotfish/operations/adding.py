"""Adding targets, or changing the given settings of those that exist."""

import base64 as b64
import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, NotRequired, TypedDict, cast

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.extract.products.other_pages import is_front_page
from pilotfish.lists.targets import read_target_list
from pilotfish.model.addresses import retired_addresses
from pilotfish.model.conditions import check_conditions
from pilotfish.model.decoding import decode_request
from pilotfish.model.masks import unmasked
from pilotfish.model.messages import MAX_PROBLEMS, MAX_TARGETS, parse_targets
from pilotfish.model.problems import gathered
from pilotfish.model.schedules import has_schedule
from pilotfish.model.settings import JsonSchema, TargetSettings
from pilotfish.model.validate import (
    IDENTITY,
    NO_DEFAULTS,
    TargetRequest,
    edited,
    validate_settings,
    with_defaults,
)
from pilotfish.operations.choice import open_domains
from pilotfish.operations.declaration import Body, Header, operation
from pilotfish.operations.secrets import Asked, check_secrets, note_secrets
from pilotfish.operations.setting_changes import Change, change_of
from pilotfish.operations.submit import submit
from pilotfish.operations.types import RawSettings
from pilotfish.runtime.errors import InputError, NotFoundError, Problem
from pilotfish.runtime.words import counted, first_few
from pilotfish.storage.records import commands
from pilotfish.storage.records.commands import Command
from pilotfish.storage.records.targets import Target
from pilotfish.storage.tables import new_token
from pilotfish.urls.url import fingerprint_in

_ITEMS_IN_A_CRAWL = (
    "items are read from a target's own page and its next pages, not from the other pages that a crawl "
    "finds. Add each listing as a target, with `depth` 0 or with `every`."
)
_Text = Annotated[str, Meta(description="The list.")]
_Base64 = Annotated[str, Meta(description="In place of `text`, a file of any kind.")]
_Name = Annotated[str, Meta(description="The file's name, for messages.")]


class AddCounts(TypedDict):
    added: list[str]
    changed: list[Change]
    unchanged: int


class ListPreview(AddCounts):
    without_template: NotRequired[
        Annotated[
            list[RawSettings], Meta(description="Those with neither a template nor `product`, as sent.")
        ]
    ]


class Added(AddCounts):
    accepted: int
    domains: list[str]
    warnings: list[str]


def _read_targets(body: bytes) -> list[TargetRequest]:
    if not body.strip():
        raise InputError('the body is empty; send JSON such as {"url": "https://example.com/"}')
    return parse_targets(decode_request(body))


def _targets_schema() -> JsonSchema:
    bare_url = {"type": "string", "minLength": 1, "description": "A bare URL fetches that page only."}
    one = [{"$ref": "#/components/schemas/NewTarget"}, bare_url]
    many = {"type": "array", "items": {"anyOf": one}, "minItems": 1, "maxItems": MAX_TARGETS}
    example = {"url": "https://shop.example/", "every": "5m", "select": ".price"}
    return {"anyOf": [*one, many], "examples": [example], "description": "If one is wrong, none is added."}


@operation("POST targets")
def add_targets(
    app: AppContext,
    targets: Annotated[Sequence[TargetRequest], Body(_read_targets, _targets_schema)],
    key: Annotated[
        str,
        Header("Idempotency-Key"),
        Meta(description="Sending the same key and body again does not revisit the targets."),
    ] = "",
    *,
    trusted: bool = False,
    resume: bool = False,
    revisit: bool = False,
    is_message: bool = False,
    on_progress: Callable[[int], None] = lambda count: None,
) -> Added:
    """Add targets, or change some.

    `trusted` is for hosts named on the command line. With `resume`, finished targets are not revisited.
    With `revisit` they are, whatever has changed.
    Queue messages come in great numbers, so their schedules are not checked and their bare URLs not reported.
    """
    request, now = _request_id(key, targets) if key else new_token(), time.time()
    stored = stored_targets(app, targets, is_message=is_message)
    targets = with_secrets(targets, stored)
    check_secrets(app, asked := asked_for(targets, stored))
    warnings = check_templates(app, targets, trusted=trusted) + address_warnings(app, targets)
    warnings += url_warnings(targets, stored)
    done = AddCounts(added=[], changed=[], unchanged=0)
    by_domain: defaultdict[str, list[Command]] = defaultdict(list)
    for number, target in enumerate(targets):
        add = commands.add(
            target, f"{request}-{number}", now, trusted=trusted, resume=resume, revisit=revisit
        )
        by_domain[target.url.domain].append(add)
        if not (is_message and target.page_only):
            _count(done, target, stored.get(add.key), add.request)
    for target in targets:
        if target.paused:
            by_domain[target.url.domain].append(commands.Pause(target.url.key))
    note_secrets(app, asked)
    submit(app, by_domain, on_progress)
    app.alerts.readdress(
        (old.url, old.settings.notify, target.given.get("notify") or ())
        for target in targets
        if (old := stored.get(target.url.key))
    )
    if resumed := [
        each["url"] for each in done["changed"] if each["settings"].get("paused") == [True, False]
    ]:
        warnings.append(f"resumed {counted(len(resumed), 'paused target')}: {first_few(resumed, 3)}")
    warnings += [] if is_message else schedule_warnings(app, targets) + cost_warnings(app, targets, stored)
    domains = list(dict.fromkeys(target.url.domain for target in targets))
    return {"accepted": len(targets), "domains": domains, **done, "warnings": warnings}


def _request_id(key: str, targets: Sequence[TargetRequest]) -> str:
    """With the targets in it, a key that is used again for other targets cannot swallow them."""
    asked = [(each.url.address, each.given, each.page_only) for each in targets]
    return hashlib.sha256(json.dumps([key, asked]).encode()).hexdigest()[:24]


@operation("POST targets/list")
def add_list(
    app: AppContext,
    text: _Text = "",
    base64: _Base64 = "",
    name: _Name = "",
    settings: RawSettings = NO_DEFAULTS,
) -> Added:
    """Add a list in any format."""
    targets, warnings = _read_list(text, base64, name, settings)
    done = add_targets(app, targets)
    done["warnings"][:0] = warnings
    return done


@operation("POST targets/list/preview", stores=False)
def preview_list(
    app: AppContext,
    text: _Text = "",
    base64: _Base64 = "",
    name: _Name = "",
    settings: RawSettings = NO_DEFAULTS,
    echo: Annotated[
        bool, Meta(description="Answer with `without_template`, which has the list's secrets.")
    ] = False,
) -> ListPreview:
    """What adding a list would add, and what it would change."""
    sent, _ = _read_list(text, base64, name, settings)
    stored = stored_targets(app, sent)
    check_secrets(app, asked_for(targets := with_secrets(sent, stored), stored))
    preview = cast(ListPreview, preview_add(targets, stored))
    if echo:
        plain = (each for each in sent if not (each.given.get("template") or each.given.get("product")))
        preview["without_template"] = [
            {**each.given, **each.masked, "url": each.url.address} for each in plain
        ]
    return preview


def _read_list(
    text: str, base64: str, name: str, settings: RawSettings
) -> tuple[list[TargetRequest], list[str]]:
    """Its targets and its warnings."""
    try:
        data = b64.b64decode(base64, validate=True) or text.encode()
    except ValueError:
        raise InputError("base64 must be the file in base64") from None
    listed, defaults = read_target_list(data, name[:100] or "the list"), {}
    problems: list[Problem | str] = [*listed.problems[:MAX_PROBLEMS]]
    if more := len(listed.problems) - len(problems):
        problems.append(f"and {more:,} more problems")
    try:
        defaults = validate_settings(settings)
    except InputError as error:
        problems += error.problems
    if len(listed.targets) > MAX_TARGETS:
        problems.append(f"a list holds at most {MAX_TARGETS:,} targets")
    if problems:
        raise InputError(*problems)
    return [with_defaults(target, defaults) for target in listed.targets], [*listed.warnings]


def preview_add(targets: Sequence[TargetRequest], stored: Mapping[str, Target]) -> AddCounts:
    done = AddCounts(added=[], changed=[], unchanged=0)
    for target in targets:
        _count(done, target, stored.get(target.url.key))
    return done


def _count(done: AddCounts, target: TargetRequest, old: Target | None, request: str = "") -> None:
    if old is None:
        done["added"].append(target.url.address)
        return
    if request in old.requests or (target.page_only and old.role != "page"):
        done["unchanged"] += 1
        return
    change = change_of(old, old.stated if target.page_only else edited(old.given, target.given))
    if old.paused != bool(target.paused):
        change["settings"]["paused"] = [old.paused, not old.paused]
    if change["settings"]:
        done["changed"].append(change)
    else:
        done["unchanged"] += 1


def stored_targets(
    app: AppContext, targets: Sequence[TargetRequest], *, is_message: bool = False
) -> dict[str, Target]:
    """The targets that their domains have now, by key."""
    names = {
        target.url.domain
        for target in targets
        if not (is_message and target.page_only) or fingerprint_in(target.original)
    }
    views = open_domains(app, app.registry.some(names).values())
    return {target.key: target for view in views for target in view.targets()}


def with_secrets(targets: Sequence[TargetRequest], stored: Mapping[str, Target]) -> list[TargetRequest]:
    """With the stored secret in the place of each mask."""
    whole, problems = [], []
    for target in targets:
        try:
            if target.masked:
                kept = unmasked(target.masked, old.given if (old := stored.get(target.url.key)) else {})
                target = with_defaults(replace(target, given=kept, masked={}), target.given)
            if target.url.fingerprint and not ({*IDENTITY} & {*target.given} or target.url.key in stored):
                raise InputError(
                    f"no target has the fingerprint #{target.url.fingerprint}: give its body or steps"
                )
            whole.append(target)
        except InputError as error:
            problems += [(target.place, problem) for problem in error.problems]
    if problems:
        raise InputError(*gathered(problems))
    return whole


def asked_for(targets: Sequence[TargetRequest], stored: Mapping[str, Target]) -> list[Asked]:
    return [
        Asked(each.url, each.given, old.given if (old := stored.get(each.url.key)) else {})
        for each in targets
    ]


def schedule_warnings(app: AppContext, targets: Sequence[TargetRequest]) -> list[str]:
    watched = {target.url.domain for target in targets if has_schedule(target.given)}
    if not watched:
        return []
    now = time.time()
    instances = app.registry.control().instances.values()
    tick = max((each.tick for each in instances if each.state(now) == "alive"), default=app.settings.tick)
    domains = app.registry.some(watched).values()
    return [warning for view in open_domains(app, domains) for warning in view.warnings(tick)]


def cost_warnings(
    app: AppContext, targets: Sequence[TargetRequest], stored: Mapping[str, Target]
) -> list[str]:
    if not (memory_mb := app.azure_vm_mb()):
        return []
    from pilotfish.operations.advice import cheaper_ways  # the cost model loads the crawler

    def settings_of(target: TargetRequest) -> TargetSettings:
        known = stored.get(target.url.key)
        return TargetSettings.from_given({**(known.given if known else {}), **target.given})

    planned = ((each.url.domain, settings_of(each)) for each in targets if not each.page_only)
    return cheaper_ways(planned, memory_mb)


def address_warnings(app: AppContext, targets: Sequence[TargetRequest]) -> list[str]:
    given = (target.given.get(name) or () for target in targets for name in ("notify", "on_finish"))
    return retired_addresses((address for addresses in given for address in addresses), app.environ)


def url_warnings(targets: Sequence[TargetRequest], stored: Mapping[str, Target]) -> list[str]:
    """`stored` has the settings that a target keeps unless they are given."""
    return _unrendered_routes(targets, stored) + _front_pages(targets)


def _unrendered_routes(targets: Sequence[TargetRequest], stored: Mapping[str, Target]) -> list[str]:
    def is_rendered(target: TargetRequest) -> bool:
        kept = old.given if (old := stored.get(target.url.key)) else {}
        return TargetSettings.from_given(kept | target.given).render != "never"

    if not (links := [each.url.link for each in targets if each.url.route and not is_rendered(each)]):
        return []
    more = f" (and {len(links) - 1:,} more)" if links[1:] else ""
    return [f"{links[0]}{more} needs `render` always: only a browser follows the route after the #"]


def _front_pages(targets: Sequence[TargetRequest]) -> list[str]:
    return [
        f"{target.url.href} is a front page, and most likely no product: give `depth` to follow its links"
        for target in targets
        if target.given.get("product")
        and not (target.url.route or target.url.fingerprint)
        and is_front_page(target.url.href)
        and TargetSettings.from_given(target.given).depth == 0
    ][:3]


def check_templates(app: AppContext, targets: Sequence[TargetRequest], *, trusted: bool) -> list[str]:
    """Returns warnings."""
    is_sure = app.settings.local or not trusted  # otherwise it may be in the folder of the app in Azure
    try:
        templates = {
            name: app.templates.named(name) if is_sure else app.templates.stored().get(name)
            for name in {target.given.get("template") for target in targets}
            if name
        }
    except NotFoundError as error:  # a wrong setting, where a 404 would say that the target is missing
        raise InputError(*error.problems) from None
    warnings = []
    for target in targets:
        template = templates.get(target.given.get("template"))
        if template and template.field_names and (when := target.given.get("when")):
            # On a page that is outside the template's match, `price` is the first in the text.
            check_conditions(
                when, (*template.field_names, *["price"] * (not template.matches(target.url.link)))
            )
        if getattr(template, "items", None) and TargetSettings.from_given(target.given).depth != 0:
            warnings = [_ITEMS_IN_A_CRAWL]
    return warnings
