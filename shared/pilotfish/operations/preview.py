"""One page as a crawl would read it. Nothing is stored."""

import asyncio
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NotRequired, TypedDict

from pilotfish.context import AppContext
from pilotfish.crawl.pipeline.empty_pages import HINT
from pilotfish.extract.document import ParseError
from pilotfish.extract.html.text import SCROLL_LIMIT_META
from pilotfish.extract.outputs import ListingPage
from pilotfish.extract.page import Page, needs_javascript, read_safely
from pilotfish.extract.templates.further_pages import UNSENT_LINK, notice_of, unread_pages
from pilotfish.extract.templates.paging import Paging, parameter_in
from pilotfish.extract.templates.suggestions import Suggestion
from pilotfish.extract.templates.toml import Template
from pilotfish.fetch.chain import Chain
from pilotfish.fetch.fetcher import Fetcher
from pilotfish.fetch.messages import Limits, Response
from pilotfish.fetch.render import RenderRules
from pilotfish.model.patterns import is_xpath
from pilotfish.model.proxy import Proxy
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.operations.proxies import fleet_permits
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.runtime.settings import Settings
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.urls.url import Url

# Those that bear on one page, and so those that a preview or a scrape takes.
PAGE_SETTINGS = (
    "template",
    "product",
    "select",
    "remove",
    "ignore",
    "ignore_order",
    "compare",
    "compare_links",
    "when",
    "headers",
    "method",
    "body",
    "login",
    "trust",
    "direct",
    "render",
    "wait_for",
    "steps",
)
_PROXIES_TRIED = 5


class FoundItem(TypedDict):
    key: str
    fields: Fields


class PageReport(TypedDict):
    """`text` is what a watch would compare. `problems` are faults, and `notes` are advice."""

    url: str | None
    content_type: str | None
    kind: str
    rendered: bool
    size: int
    title: str | None
    template: str | None
    fields: Fields
    items: list[FoundItem] | None
    next: str | None
    text: str
    problems: list[str]
    notes: list[str]
    found: NotRequired[list[Suggestion]]


class RenderedPage(Page):
    """A page as a browser showed it."""

    picture = b""
    served: Page | None = None  # before its scripts ran


def fetch_page(
    url: Url,
    rules: TargetSettings,
    settings: Settings,
    environ: Mapping[str, str],
    app: AppContext | None,
    *,
    trusted: bool = True,
    template: Template | None = None,
    given_url: str = "",
    wants_boxes: bool = False,
) -> Page:
    """Follows redirects. Only the given host may be `trusted`, and only its origin gets the headers.

    A browser waits for the fields of `template`, and gets the fragment of `given_url`.
    """
    render_rules = None
    if rules.render != "never":
        templates = app.templates if app else None
        comparison = ComparisonRules(templates, rules, url.link, compares=True, template=template)
        render_rules = RenderRules(
            rules,
            comparison.find,
            comparison.fingerprint,
            given_url,
            is_watched=True,
            wants_boxes=wants_boxes,
        )
    proxies = [] if rules.direct else proxies_to_try(app)
    hosts = frozenset([url.host] if trusted else [])
    allowed = app.allowed_secrets if app and app.role != "admin" else None

    async def fetch() -> tuple[Url, Response]:
        fetcher = Fetcher(settings, Limits(), fleet_permits(app) if app and proxies else None)
        try:
            spec = TargetSpec(rules, url)
            return await Chain(fetcher, spec, environ, hosts, proxies, render_rules, allowed).fetch()
        finally:
            await fetcher.close()

    last, response = asyncio.run(fetch())
    if not response.is_success:
        raise PilotfishError(f"{last.href} answered HTTP {response.status}")
    kind = RenderedPage if response.rendered else Page
    page = kind(last.link, response.body, response.headers.get("content-type", ""), headers=response.headers)
    if isinstance(page, RenderedPage) and response.source:
        page.picture, page.served = response.screenshot, Page(last.link, *response.source)
    return page


@contextmanager
def site_failures_as_input_errors() -> Iterator[None]:
    """For the API, in which any other error says that this app is down."""
    try:
        yield
    except (InputError, StorageError):
        raise
    except PilotfishError as error:
        raise InputError(str(error)) from None


def proxies_to_try(app: AppContext | None) -> list[Proxy]:
    """A few, the healthy ones first, or none if the fleet connects directly."""
    listing = app.proxies.read() if app else None
    if listing is None or not listing.required:
        return []
    if not listing.proxies:
        raise PilotfishError(
            "the proxy list is empty: add proxies, run `pilotfish proxies off`, or set `direct`"
        )
    ranked = sorted(listing.proxies, key=lambda proxy: (proxy.id in listing.resting, random.random()))
    return ranked[:_PROXIES_TRIED]


def describe(page: Page, rules: TargetSettings, template: Template | None) -> PageReport:
    comparison = ComparisonRules(None, rules, page.url, compares=True, template=template)
    read, template, title = comparison.read(page), comparison.template, ""
    extraction, notes = read.extraction, []
    problems = [f'nothing matches the field "{name}"' for name in extraction.missing]
    if read.template_error and not problems:
        problems.append(read.template_error)
    if read.problem != read.template_error and read.problem:
        problems.append(read.problem)
    if not problems and (futile := comparison.why_cannot_hold(read)):
        problems.append(futile)
    with suppress(PilotfishError):  # it is among the problems already
        xpath = any(map(is_xpath, rules.remove))
        idle = read_safely(_unmatched, page, rules.remove, xpath=xpath) if rules.remove else []
        problems += [f'nothing to remove matches "{selector}"' for selector in idle]
    if template and page.url and not template.matches(page.url):
        notes.append(
            f"the URL is outside the match of the template {template.name}, so a crawl would not use it"
        )
    notes += [f"the template adds the URL {url}" for url in extraction.urls]
    notes += [f"the template writes the row {row.key} to {row.table}" for row in extraction.rows]
    notes += [f"the template writes the blob {blob.name} to {blob.container}" for blob in extraction.blobs]
    next_url = None
    if (listing := extraction.listing) and (items := comparison.items):
        problems += filter(None, [items.paging.why_cannot_page(page.url, rules.method, rules.body)])
        next_url = listing.next_url if items.paging.follows_after(rules.method) else None
        notes += _listing_notes(page.url, listing, items.paging, next_url)
    if rules.compare == "main" and (read.fields or listing or rules.select):
        notes.append(
            f"`compare` has no effect: {'a template' if template else '`select`'} says what is compared"
        )
    if rules.compare_links and (read.fields or listing):
        notes.append("`compare_links` has no effect: only fields are compared, so give the link a field")
    if rules.render == "never" and needs_javascript(page):
        notes.append(HINT)
    with suppress(ParseError):
        title = page.title
        for meta in page.css(f'meta[name="{SCROLL_LIMIT_META}"]') if isinstance(page, RenderedPage) else ():
            notes.append(f"scrolling stopped after {meta.attributes['content']} loads, so it may have more")
    if page._pdf and page._pdf.problem and not read.fields:
        notes.append(f"a watch would compare the file's hash: {page._pdf.problem}")
    return {
        "url": page.url or None,
        "content_type": page.content_type or None,
        "kind": page.kind,
        "rendered": isinstance(page, RenderedPage),
        "size": len(page.body),
        "title": title or None,
        "template": template.name if template else None,
        "fields": read.tested,
        "items": [{"key": key, "fields": fields} for key, fields in listing.items.items()]
        if listing
        else None,
        "next": next_url,
        "text": read.text,
        "problems": problems,
        "notes": notes,
    }


def _listing_notes(url: str, listing: ListingPage, paging: Paging, next_url: str | None) -> Iterator[str]:
    if listing.repeats:
        yield f"{listing.repeats:,} of the items repeat an earlier one, and count once"
    if paging.kind == "page" and parameter_in(url, paging.parameter) is None:
        yield f"this is taken for page 1; if the site counts from 0, put {paging.parameter}=0 in the URL"
    if next_url or (paging.parameter and not url):
        return
    if paging.field:
        yield "nothing matches next, so this is taken for the listing's last page"
    signs = replace(listing.signs, more=UNSENT_LINK) if listing.next_url else listing.signs
    if notice := notice_of(unread_pages(signs, max(listing.size, len(listing.items))), paging):
        yield notice


def _unmatched(page: Page, selectors: tuple[str, ...]) -> list[str]:
    return [each for each in selectors if all(isinstance(match, str) for match in page.select(each))]
