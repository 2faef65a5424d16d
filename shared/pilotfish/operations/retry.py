"""Asking for failed pages to be fetched again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.model.given_url import read_url
from pilotfish.model.messages import MAX_TARGETS
from pilotfish.operations.declaration import OneInQuery, operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.submit import submit
from pilotfish.runtime.errors import NotFoundError
from pilotfish.storage.records import commands
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.registry import Domain
from pilotfish.urls.url import domain_of

_MOST_ROWS_READ = 50_000  # of one domain, so that an HTTP request can wait for the count

Asked = dict[str | None, str]  # what the user wrote, by its key; None stands for the whole domain


class Retried(TypedDict):
    pages: int
    domains: list[str]


@operation("POST pages/retry")
def retry_pages(
    app: AppContext,
    targets: Annotated[
        Sequence[str],
        Meta(description="A domain, or a target's or a page's URL. All if left out.", max_length=MAX_TARGETS),
        OneInQuery("target"),
    ] = (),
) -> Retried:
    """Fetch again the pages that failed or that robots.txt refused, and follow their links.

    If one of `targets` is unknown, nothing is retried.
    """
    asked: defaultdict[str, Asked] = defaultdict(dict)
    for what in targets:
        asked[domain_of(what)][read_url(what).url.key if "/" in what else None] = what
    domains = app.registry.some(asked) if targets else {each.name: each for each in app.registry.domains()}
    if missing := asked.keys() - domains.keys():
        raise NotFoundError(*(f"nothing is stored for {name}" for name in sorted(missing)))
    if not targets:
        asked |= {name: {None: name} for name, each in domains.items() if _may_have_failures(each)}
    counts, unread = {}, set(asked)
    while unread:
        if (domain := domains.get(name := unread.pop()) or app.registry.domain(name)) is None:
            continue
        view = DomainView(app, domain)
        counts[name] = _count(view, domain, asked[name])
        for target in view.all_targets.values():  # one that redirects to another domain has its pages there
            if target.moved_to and not target.is_idle and asked[name].keys() & {None, target.key}:
                other, key = target.moved_to[:2]
                if not asked[other].keys() & {None, key}:
                    asked[other][key] = ""
                    unread.add(other)
    counts = {name: count for name, count in sorted(counts.items()) if count}
    submit(app, {name: [commands.Retry(key) for key in asked[name]] for name in counts})
    return {"pages": sum(counts.values()), "domains": list(counts)}


def _may_have_failures(domain: Domain) -> bool:
    pages = domain.summary.pages
    return bool(pages.get("failed") or pages.get("skipped") or domain.summary.failing or domain.working)


def _count(view: DomainView, domain: Domain, asked: Asked) -> int:
    """The failed and refused pages of crawls, and the lone targets whose last check failed."""
    pages = {key: view.store.page(key) for key in asked if key and key not in view.all_targets}
    if unknown := [asked[key] for key, row in pages.items() if row is None and asked[key]]:
        raise NotFoundError(*(f"{url} is no target, and has not been fetched" for url in unknown))
    rows: Iterable[PageRow] = filter(None, pages.values())
    if len(pages) < len(asked):
        if domain.rows > _MOST_ROWS_READ:
            return domain.summary.pages.get("failed", 0) + int(domain.summary.totals.get("disallowed", 0))
        rows = view.store.pages()
    live = {key: target for key, target in view.all_targets.items() if not target.is_idle}
    generations = {crawl.generation for target in live.values() if (crawl := view.crawl_of(target))}
    crawled = {
        row.key
        for row in rows
        for generation, crawl_visit in row.crawl_visits.items()
        if generation in generations
        and (row.status == "failed" or row.reason == DISALLOWED)
        and crawl_visit.target in live
        and asked.keys() & {None, row.key, crawl_visit.target}
    }
    lone = {
        key
        for key, target in live.items()
        if target.problem and not target.crawl and asked.keys() & {None, key, target.page}
    }
    return len(crawled | lone)
