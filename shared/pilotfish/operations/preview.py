"""One page as a crawl would read it. Nothing is stored."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pilotfish.context import AppContext
from pilotfish.crawl.pipeline.empty_pages import HINT
from pilotfish.extract.document import ParseError, read_document
from pilotfish.extract.page import Page, needs_javascript, read_safely
from pilotfish.extract.templates.toml import Template
from pilotfish.fetch.cookies import CookieJar
from pilotfish.fetch.curl.downloader import Downloader
from pilotfish.fetch.login import STILL_LOGGED_OUT, LoginForm
from pilotfish.fetch.messages import Failure, Fault, Request, Response, Session
from pilotfish.fetch.outgoing import Outgoing, outgoing, redirected
from pilotfish.model.patterns import is_xpath
from pilotfish.model.proxy import Proxy
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.operations.proxies import fetch_permitted, fleet_permits
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.settings import Settings
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.urls.guard import Guard
from pilotfish.urls.url import InvalidUrl, Url, parse_url

# Those that bear on one page, and so those that a preview or a scrape takes.
PAGE_SETTINGS = (
    "template",
    "product",
    "select",
    "remove",
    "ignore",
    "ignore_order",
    "when",
    "headers",
    "method",
    "body",
    "login",
    "direct",
    "render",
    "wait_for",
)
_MAX_REDIRECTS = 10
_PROXIES_TRIED = 5


class RenderedPage(Page):
    """A page as a browser showed it."""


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
) -> Page:
    """Follows redirects. Only the given host may be `trusted`, and only its origin gets the headers.

    A browser waits for the fields of `template`, and gets the fragment of `given_url`.
    """
    comparison = None
    if rules.render != "never":
        comparison = ComparisonRules(
            app.templates if app else None, rules, url.href, compares=True, template=template
        )
    app = None if rules.direct else app
    return asyncio.run(
        _follow(TargetSpec(rules, url), settings, environ, app, trusted, comparison, given_url)
    )


async def _follow(
    spec: TargetSpec,
    settings: Settings,
    environ: Mapping[str, str],
    app: AppContext | None,
    trusted: bool,
    comparison: ComparisonRules | None,
    given_url: str,
) -> Page:
    """With a `reading`, the page is rendered."""

    def own_headers(url: Url) -> Mapping[str, str]:
        return outgoing(url, spec, environ).headers

    async def send(url: Url, step: Outgoing | None = None) -> Response:
        own = outgoing(url, spec, environ, step)
        request = Request(url, guard, own.headers, Session(routes[0], jar), own.method, own.body)
        reply = await fetch_permitted(downloader, permits, request)
        if not isinstance(reply, Failure):
            if comparison is None or step:
                return reply
            from pilotfish.operations.rendering import render_once

            fetch = partial(fetch_permitted, downloader, permits)
            return await render_once(request, reply, comparison, settings, fetch, own_headers, given_url)
        if reply.fault is not Fault.PROXY_DOWN or len(routes) == 1:
            raise PilotfishError(f"cannot fetch {url.href}: {reply.reason}")
        del routes[0]
        return await send(url, step)

    url, login, routes, jar = spec.url, spec.settings.login, _routes(app), CookieJar()
    hosts = {proxy.host for proxy in routes if proxy and (trusted or settings.local)}
    guard = Guard(settings.allow_networks, frozenset(hosts | {url.host} if trusted else hosts))
    downloader, permits = Downloader(settings.user_agent), fleet_permits(app) if app else None
    form = LoginForm(login, url, send, asyncio.to_thread) if login else None
    try:
        if form:
            await form.log_in(environ)
        for _ in range(_MAX_REDIRECTS + 1):
            response = await send(url)
            if form and await form.has_ended(url, response, lambda onward: True):
                raise PilotfishError(STILL_LOGGED_OUT)
            if (onward := _redirect(url, response, settings.user_agent)) is None:
                if not 200 <= response.status < 300:
                    raise PilotfishError(f"{url.href} answered HTTP {response.status}")
                kind = RenderedPage if response.rendered else Page
                return kind(url.href, response.body, response.headers.get("content-type", ""))
            if spec.is_upgrade(url, onward):
                spec = replace(spec, upgraded=onward.origin)
            url = redirected(url, response.status, onward)
    finally:
        await downloader.close()
        if permits:
            await permits.close()
    raise PilotfishError(f"{spec.url.href} redirects more than {_MAX_REDIRECTS} times")


def _redirect(url: Url, response: Response, user_agent: str) -> Url | None:
    if 300 <= response.status < 400 and response.location is not None:
        try:
            return parse_url(response.location, url.href)
        except InvalidUrl as error:
            raise PilotfishError(
                f"{url.href} has a redirect that cannot be followed: {error.reason}"
            ) from None
    with suppress(ParseError):
        if response.status == 200:
            return read_document(url, response.body, response.headers, user_agent=user_agent).refresh
    return None


def _routes(app: AppContext | None) -> list[Proxy | None]:
    """A few proxies, the healthy ones first. None is a direct connection."""
    listing = app.proxies.read() if app else None
    if listing is None or not listing.required:
        return [None]
    if not listing.proxies:
        raise PilotfishError(
            "the proxy list is empty: add proxies, run `pilotfish proxies off`, or give --direct"
        )
    ranked = sorted(listing.proxies, key=lambda proxy: (proxy.id in listing.resting, random.random()))
    return [*ranked[:_PROXIES_TRIED]]


def describe(page: Page, rules: TargetSettings, template: Template | None) -> dict[str, Any]:
    """The fields and the compared text. `problems` are faults, and `notes` are advice."""
    comparison = ComparisonRules(None, rules, page.url, compares=True, template=template)
    read, template, title = comparison.read(page), comparison.template, ""
    extraction, notes = read.extraction, []
    problems = [f'nothing matches the field "{name}"' for name in extraction.missing]
    if read.template_error and not problems:
        problems.append(read.template_error)
    if read.problem != read.template_error and read.problem:
        problems.append(read.problem)
    if not problems and (futile := comparison.why_futile(read)):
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
    if (listing := extraction.listing) and listing.repeats:
        notes.append(f"{listing.repeats:,} of the items repeat an earlier one, and count once")
    if listing and comparison.items and comparison.items.next and not listing.next_url:
        notes.append("nothing matches next, so this is taken for the listing's last page")
    if rules.render == "never" and needs_javascript(page):
        notes.append(HINT)
    with suppress(ParseError):
        title = page.title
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
        "items": listing and [{"key": key, "fields": fields} for key, fields in listing.items.items()],
        "next": listing and listing.next_url,
        "text": read.text,
        "problems": problems,
        "notes": notes,
    }


def _unmatched(page: Page, selectors: tuple[str, ...]) -> list[str]:
    return [each for each in selectors if all(isinstance(match, str) for match in page.select(each))]
