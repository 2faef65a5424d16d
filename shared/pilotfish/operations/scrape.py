"""One page's content as a record, fetched now. Nothing is stored."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

from pilotfish.context import AppContext
from pilotfish.extract.content.main_element import remove_unseen
from pilotfish.extract.content.markdown import element_as_markdown
from pilotfish.extract.content.markup import escaped, fenced
from pilotfish.extract.content.widgets import rewrite_widgets
from pilotfish.extract.limits import XPATH_SECONDS, html_seconds, parse_in_worker
from pilotfish.extract.page import Page
from pilotfish.extract.patterns import regex_remove
from pilotfish.extract.templates.toml import Template
from pilotfish.model.settings import TargetSettings, target_schema
from pilotfish.model.validate import TargetRequest, read_target
from pilotfish.monitor.compare import compared_content, outermost, selects_json
from pilotfish.operations.content import ContentMembers, content_members
from pilotfish.operations.declaration import Body, operation
from pilotfish.operations.preview import (
    PAGE_SETTINGS,
    FoundItem,
    describe,
    fetch_page,
    site_failures_as_input_errors,
)
from pilotfish.operations.secrets import Asked, check_secrets
from pilotfish.operations.templates import stored_template
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.runtime.settings import Settings
from pilotfish.storage.records.fields import Fields
from pilotfish.urls.url import domain_of


class Scraped(ContentMembers):
    url: str | None
    domain: str | None
    title: str | None
    content_type: str | None
    size: int
    fields: Fields
    items: list[FoundItem] | None
    reason: str | None
    notes: list[str]


@operation("POST scrape", fetches=True)
def scrape(
    app: AppContext,
    request: Annotated[TargetRequest, Body(read_target, partial(target_schema, PAGE_SETTINGS))],
) -> Scraped:
    """Fetch a page, and give its main content as Markdown."""
    check_secrets(app, [Asked(request.url, request.given)])
    with site_failures_as_input_errors():
        return scrape_url(request, app.settings, app.environ, app)


def scrape_rules(request: TargetRequest) -> TargetSettings:
    if others := [name for name in request.given if name not in PAGE_SETTINGS]:
        raise InputError(f"a scrape does not take {', '.join(others)}, only {', '.join(PAGE_SETTINGS)}")
    return TargetSettings.from_given(request.given)


def scrape_url(
    request: TargetRequest, settings: Settings, environ: Mapping[str, str], app: AppContext | None
) -> Scraped:
    """For a URL that anybody may have chosen, so the address guard makes no exception for it."""
    rules = scrape_rules(request)
    template = stored_template(app, rules.template) if app and rules.template else None
    page = fetch_page(
        request.url,
        rules,
        settings,
        environ,
        app,
        trusted=False,
        template=template,
        given_url=request.original,
    )
    if app and not template and not rules.product:
        template = app.templates.for_page(None, page.url)
    return scraped(page, rules, template)


def scraped(page: Page, rules: TargetSettings, template: Template | None) -> Scraped:
    report, page = describe(page, rules, template), page.without(rules.remove)
    if page.kind != "json" and selects_json(page, rules.select):
        page = Page(page.url, page.source.encode(errors="replace"), "application/json; charset=utf-8")
    members, unread = content_members(page, text=True, markdown=True)
    problems = [*filter(None, [unread]), *report["problems"]]
    if rules.select and not unread and page._pdf is None:
        part = compared_content(page, TargetSettings(select=rules.select, remove=rules.remove))
        members |= {"text": None, "markdown": None}
        try:
            if part.problem:
                raise PilotfishError(part.problem)
            text = part.plain or part.text
            members |= {"text": text, "markdown": _selected(page, rules.select, text)}
        except PilotfishError as error:
            problems.append(str(error))
    for pattern in rules.ignore:
        members["text"] = members["text"] and regex_remove(pattern, members["text"])
        members["markdown"] = members["markdown"] and regex_remove(pattern, members["markdown"])
    return {
        "url": report["url"],
        "domain": domain_of(page.url) if page.url else None,
        "title": report["title"],
        "content_type": report["content_type"],
        "size": report["size"],
        "fields": report["fields"],
        "items": report["items"],
        **members,
        "reason": "; ".join(dict.fromkeys(problems)) or None,
        "notes": [] if unread else report["notes"],
    }


def _selected(page: Page, select: str, text: str) -> str:
    if page.kind == "html":
        seconds = XPATH_SECONDS + 5 * html_seconds(page.body)
        return parse_in_worker(_selected_elements, page, select, seconds=seconds)
    return fenced(text)


def _selected_elements(page: Page, select: str) -> str:
    parts = []
    for match in outermost(page.select(select)):
        if not isinstance(match, str):
            rewrite_widgets(match)
            remove_unseen(match)
        parts.append(escaped(match) if isinstance(match, str) else element_as_markdown(match, page))
    return "\n\n".join(filter(None, parts))
