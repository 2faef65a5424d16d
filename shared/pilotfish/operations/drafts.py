"""What a form for a target needs: the settings' schema, a preview and a drafted template.

Pages are fetched from behind the address guard.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.crawl.pipeline.empty_pages import HINT
from pilotfish.extract.limits import ParseError, TemplateError
from pilotfish.extract.page import Page, needs_javascript, read_safely
from pilotfish.extract.templates.suggestions import suggest_selectors
from pilotfish.extract.templates.toml import Template, parse_template
from pilotfish.model.given_url import read_url
from pilotfish.model.masks import split_masked, unmasked
from pilotfish.model.settings import JsonSchema, TargetSettings, form_schema
from pilotfish.model.validate import TargetRequest, setting_name, validate_target, with_defaults
from pilotfish.operations.backtest import RULES
from pilotfish.operations.declaration import operation
from pilotfish.operations.moving import is_same_site, refuse_stored_secrets, without_fingerprint
from pilotfish.operations.preview import (
    FoundItem,
    PageReport,
    describe,
    fetch_page,
    site_failures_as_input_errors,
)
from pilotfish.operations.secrets import Asked, check_secrets
from pilotfish.operations.targets import find_target
from pilotfish.operations.templates import stored_template
from pilotfish.runtime.errors import Code, InputError, NotFoundError, PilotfishError, Problem
from pilotfish.urls.url import with_fingerprint

_MOST_CHARACTERS = 50_000
_MOST_ITEMS = 100
NewTarget = Annotated[Mapping[str, Any], Meta(extra_json_schema={"$ref": "#/components/schemas/NewTarget"})]
Cleared = Annotated[Sequence[str], Meta(description="Those of its stored settings to leave out.")]
Editing = Annotated[str, Meta(description="The URL of the target whose settings to start from, if another.")]


@dataclass(frozen=True)
class Unsaved:
    """A form's settings over those of the edited target, or else its URL's. A mask stands for a secret."""

    request: TargetRequest
    rules: TargetSettings
    trusted: bool

    @classmethod
    def read(cls, app: AppContext, target: Mapping[str, Any], clear: Sequence[str], editing: str) -> Self:
        plain, masked = split_masked(target, with_files=False)
        known = find_target(app, read_url(editing).url)[1] if editing else None
        if known and isinstance(url := plain.get("url"), str):
            plain["url"] = without_fingerprint(url, known)
        request = validate_target(plain)
        with suppress(NotFoundError):
            known = known or find_target(app, request.url)[1]
        stored = known.given if known else {}
        kept = {name: value for name, value in stored.items() if name not in clear}
        typed = request.given.keys() & map(setting_name, plain)  # credentials in the URL only add a header
        unchanged = {name: kept[name] for name in (request.given.keys() - typed) & kept.keys()}
        restored = unmasked(masked, stored)
        given = with_defaults(request, unchanged | restored).given
        if known and not is_same_site(known, request.url):
            refuse_stored_secrets(kept | restored, typed)
            known = None  # what it is allowed holds only for its own site
        check_secrets(app, [Asked(request.url, given, known.given if known else {})])
        trusted = bool(known and known.trusted and app.settings.local)  # as its checks are
        return cls(request, TargetSettings.from_given(kept | given), trusted)

    def fetch(
        self,
        app: AppContext,
        rules: TargetSettings,
        template: Template | None = None,
        *,
        wants_boxes: bool = False,
    ) -> Page:
        url = self.request.url
        return fetch_page(
            with_fingerprint(url, rules.fingerprint) if rules.steps else url,
            rules,
            app.settings,
            app.environ,
            app,
            trusted=self.trusted,
            template=template,
            given_url=self.request.original,
            wants_boxes=wants_boxes,
        )


class Preview(PageReport):
    truncated: bool
    item_count: int
    page_text: str


class DraftedTemplate(TypedDict):
    """`source` is the TOML. `items` are the first 100 of the `item_count` that it reads on the page."""

    url: str | None
    source: str
    columns: Annotated[dict[str, bool], Meta(description="The fields that it names. False for a spare one.")]
    key: str
    fields: list[str]
    items: list[FoundItem]
    item_count: int
    next: str | None
    notes: list[str]


class Revised(TypedDict):
    source: str


@operation("GET settings")
def settings_schema(app: AppContext) -> JsonSchema:
    """The JSON Schema of a target, with hints for a form."""
    schema = form_schema()
    for name in RULES:  # those that a backtest takes
        schema["properties"][name]["x-rule"] = True
    return schema


@operation("POST preview", name="preview", fetches=True)
def preview_draft(
    app: AppContext,
    target: NewTarget,
    clear: Cleared = (),
    editing: Editing = "",
    find: Annotated[str, Meta(description="Text that the page shows, to suggest selectors for.")] = "",
    template_source: Annotated[str, Meta(description="A TOML template that is not stored.")] = "",
) -> Preview:
    """Fetch a page, and show what some settings would compare.

    The given settings go over those stored for its URL.
    """
    unsaved = Unsaved.read(app, target, clear, editing)
    rules = replace(unsaved.rules, product=False) if template_source else unsaved.rules
    template: Template | None = parse_template(template_source, "draft") if template_source else None
    if rules.template and not template:
        template = stored_template(app, rules.template)
    with site_failures_as_input_errors():
        page = unsaved.fetch(app, rules, template)
    if not template and not rules.product:
        template = app.templates.for_page(None, page.url)
    report, page_text, found = describe(page, rules, template), "", []
    with suppress(ParseError):  # the report has it
        page_text = read_safely(_text, page.without(rules.remove))
        found = suggest_selectors(page.without(rules.remove), find) if find.strip() else []
    return {
        **report,
        "text": report["text"][:_MOST_CHARACTERS],
        "truncated": len(report["text"]) > _MOST_CHARACTERS,
        "items": report["items"] and report["items"][:_MOST_ITEMS],
        "item_count": len(report["items"] or ()),
        "page_text": page_text[:_MOST_CHARACTERS],
        "found": found,
    }


@operation("POST templates/draft", fetches=True)
def draft_template(
    app: AppContext,
    target: NewTarget,
    clear: Cleared = (),
    editing: Editing = "",
    spare: Annotated[bool, Meta(description="Also read the fields that would be commented out.")] = False,
) -> DraftedTemplate:
    """Fetch a listing, and draft a template for it. Nothing is stored.

    The given settings go over those stored for its URL.
    """
    unsaved = Unsaved.read(app, target, [*clear, "template", "product", "select", "when"], editing)
    refuse_other_templates(unsaved.request.given)
    with site_failures_as_input_errors():
        return drafted(unsaved.fetch(app, unsaved.rules), unsaved.rules, with_spare=spare)


@operation("POST templates/revise", stores=False)
def revise_template(
    app: AppContext,
    source: Annotated[str, Meta(description="A drafted template.")],
    names: Annotated[Mapping[str, str], Meta(description="The fields to keep, each with its new name.")],
) -> Revised:
    """Rename a drafted template's fields, and leave out the others."""
    from pilotfish.extract.drafting.plan import with_names

    return {"source": with_names(source, names)}


def refuse_other_templates(given: Mapping[str, object]) -> None:
    for name in ("template", "product"):
        if given.get(name):
            raise InputError(Problem(f"a draft is a new template, so it cannot go with `{name}`", name))


def drafted(page: Page, rules: TargetSettings, *, with_spare: bool = False) -> DraftedTemplate:
    """Raises PilotfishError if the page has no list. What it reports is what a preview of the draft would."""
    from pilotfish.extract.drafting.draft import draft_listing
    from pilotfish.extract.drafting.plan import columns_of, with_spare_fields

    try:
        draft = draft_listing(page.without(rules.remove), rules.select)
    except (TemplateError, ParseError) as error:
        hint = f"; {HINT}" if rules.render == "never" and needs_javascript(page) else ""
        code: Code = "needless" if page.kind in ("feed", "sitemap") else "invalid"
        raise InputError(Problem(f"cannot draft a template: {error}{hint}", code=code)) from None
    source = with_spare_fields(draft.source) if with_spare else draft.source
    template = parse_template(source, "draft")
    report = describe(page, replace(rules, select=None), template)
    if report["items"] is None or template.items is None:
        raise PilotfishError(f"cannot draft a template: {'; '.join(report['problems'])}")
    notes = [*draft.notes, *report["problems"], *report["notes"]]
    if rules.remove:
        notes.append("the draft was made with `remove`, so give the target the same")
    return {
        "url": report["url"],
        "source": source,
        "columns": columns_of(draft.source),
        "key": template.items.key,
        "fields": list(dict.fromkeys(name for item in report["items"] for name in item["fields"])),
        "items": report["items"][:_MOST_ITEMS],
        "item_count": len(report["items"]),
        "next": report["next"],
        "notes": notes,
    }


def _text(page: Page) -> str:
    return page.text
