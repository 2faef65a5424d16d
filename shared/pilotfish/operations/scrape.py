"""One page's content as a record, fetched now. Nothing is stored."""

from collections.abc import Mapping
from typing import Any

from pilotfish.context import AppContext
from pilotfish.extract.content.main_element import remove_unseen
from pilotfish.extract.content.markdown import element_as_markdown
from pilotfish.extract.content.markup import escaped, fenced
from pilotfish.extract.limits import XPATH_SECONDS, html_seconds, parse_in_worker
from pilotfish.extract.page import Page
from pilotfish.extract.patterns import regex_remove
from pilotfish.extract.templates.toml import Template
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import TargetRequest
from pilotfish.monitor.compare import compared_content, outermost
from pilotfish.operations.content import content_members
from pilotfish.operations.preview import PAGE_SETTINGS, describe, fetch_page
from pilotfish.operations.templates import stored_template
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.runtime.settings import Settings
from pilotfish.urls.url import domain_of


def scrape_rules(request: TargetRequest) -> TargetSettings:
    if others := [name for name in request.given if name not in PAGE_SETTINGS]:
        raise InputError(f"a scrape does not take {', '.join(others)}, only {', '.join(PAGE_SETTINGS)}")
    return TargetSettings.from_given(request.given)


def scrape_url(
    request: TargetRequest, settings: Settings, environ: Mapping[str, str], app: AppContext | None
) -> dict[str, Any]:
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


def scraped(page: Page, rules: TargetSettings, template: Template | None) -> dict[str, Any]:
    report, page = describe(page, rules, template), page.without(rules.remove)
    members, unread = content_members(page, text=True, markdown=True)
    problems = [*filter(None, [unread]), *report["problems"]]
    if rules.select and not unread and page._pdf is None:
        part = compared_content(page, select=rules.select)
        members |= {"text": None, "markdown": None}
        try:
            if part.problem:
                raise PilotfishError(part.problem)
            members |= {"text": part.text, "markdown": _selected(page, rules.select, part.text)}
        except PilotfishError as error:
            problems.append(str(error))
    for pattern in rules.ignore:
        members |= {
            name: members[name] and regex_remove(pattern, members[name]) for name in ("text", "markdown")
        }
    return {
        "url": report["url"],
        "domain": domain_of(page.url) if page.url else None,
        **{name: report[name] for name in ("title", "content_type", "size", "fields", "items")},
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
            remove_unseen(match)
        parts.append(escaped(match) if isinstance(match, str) else element_as_markdown(match, page))
    return "\n\n".join(filter(None, parts))
