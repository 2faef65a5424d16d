"""Trying a target's settings before they are saved, from inside the app and so behind the address guard."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pilotfish.context import AppContext
from pilotfish.extract.limits import ParseError
from pilotfish.extract.page import Page, read_safely
from pilotfish.extract.templates.suggestions import suggest_selectors
from pilotfish.extract.templates.toml import Template, parse_template
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import TargetRequest
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.preview import describe, fetch_page
from pilotfish.operations.templates import stored_template
from pilotfish.runtime.errors import InputError, NotFoundError, PilotfishError
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.targets import Target
from pilotfish.urls.url import Url

_MOST_CHARACTERS = 50_000
_MOST_ITEMS = 100


def find_target(app: AppContext, url: Url) -> tuple[DomainView, Target]:
    view = DomainView.of(app, url.domain)
    for target in view.targets():
        if target.key == url.key:
            return view, target
    raise NotFoundError(f"that URL is not a target of {view.name}")


def preview_draft(
    app: AppContext, request: TargetRequest, clear: Sequence[str], find: str, source: str
) -> dict[str, Any]:
    """The request's settings go over those stored for its URL, less `clear`. `source` is a TOML template."""
    stored: dict[str, Any] = {}
    trusted = False
    with suppress(NotFoundError):
        target = find_target(app, request.url)[1]
        stored, trusted = target.given, target.trusted and app.settings.local  # as its checks are
    kept = {name: value for name, value in stored.items() if name not in clear}
    rules = TargetSettings.from_given(kept | request.given | ({"product": False} if source else {}))
    template: Template | None = parse_template(source, "draft") if source else None
    if rules.template and not template:
        template = stored_template(app, rules.template)
    try:
        page = fetch_page(
            request.url,
            rules,
            app.settings,
            app.environ,
            app,
            trusted=trusted,
            template=template,
            given_url=request.original,
        )
    except StorageError:
        raise
    except PilotfishError as error:  # the site's failure is no outage of this app
        raise InputError(str(error)) from None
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


def _text(page: Page) -> str:
    return page.text
