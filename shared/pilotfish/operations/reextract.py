"""Reading a domain's stored pages again, with today's templates and without a request."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from pilotfish.context import AppContext
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.offers.changes import take_page
from pilotfish.crawl.pipeline.stored_listings import redo_items
from pilotfish.extract.page import Page
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.outputs import write_outputs
from pilotfish.monitor.prices import shows_offer
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.monitor.versions import Versions
from pilotfish.operations.held_domain import holding
from pilotfish.runtime.words import counted
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import Target, TargetSpec
from pilotfish.urls.url import domain_of, parse_link


def reextract(
    app: AppContext, domain: str, template: str | None = None, *, product: bool = False
) -> Counter[str]:
    """Counts the `pages` that a template fits, those whose fields `changed`, and those that `failed`.

    With listings, it also counts the `items` that they now have, and the `listings_left` as they were.
    """
    store = app.domain_store(domain_of(domain))
    app.templates.stored(max_age=0)
    if template:
        app.templates.named(template)
    counts = Counter[str](pages=0, changed=0, failed=0)
    with holding(app, store, "reextract") as held:
        for target in list(held.state.targets.values()):
            counts.update(_redo_listing(app, held.state, target, template, product, held.save_if_due))
            held.save_if_due()
        for row in store.pages(size=200):
            counts.update(_read_again(app, held.state, held.targets, row, template, product))
            held.save_if_due()
    app.inboxes.post({store.domain: []})  # its owner goes on where we held it up
    return counts


def _redo_listing(
    app: AppContext,
    state: DomainState,
    target: Target,
    template: str | None,
    product: bool,
    on_page: Callable[[], None],
) -> Counter[str]:
    spec = target.spec
    if product or target.is_remote_crawl or target.moved_to or not target.checked_at:
        return Counter()
    landing = state.store.page(target.page) if target.page not in ("", spec.url.key) else None
    url = landing.url if landing else spec.url.link  # where its redirects end, which picks the template
    own = ComparisonRules(app.templates, spec.settings, url, compares=spec.compares)
    settings = replace(spec.settings, template=template, product=False) if template else spec.settings
    comparison = ComparisonRules(app.templates, settings, url, compares=spec.compares)
    # A watch keeps the items of its own template, since its next check is compared with them.
    if comparison.items is None or (spec.compares and own.fingerprint != comparison.fingerprint):
        return Counter()
    step = redo_items(state.store, target, comparison, time.time(), on_page)
    if step.items is None:
        return Counter(listings_left=1)
    state.put_items(target.key, step.writes)
    state.outbox.offer(*step.offers)
    if spec.settings.is_watched:
        target.value = counted(step.items, "item")
        state.targets.save(target)
    return Counter(items=step.items)


def _read_again(
    app: AppContext,
    state: DomainState,
    domain_targets: DomainTargets,
    row: PageRow,
    template: str | None,
    product: bool,
) -> list[str]:
    if (version := row.current) is None:
        return []
    url, target = parse_link(row.url), domain_targets.pages.owner_of(row)
    spec = target.spec if target else TargetSpec(TargetSettings(), url)
    settings = (
        replace(spec.settings, template=template, product=product) if template or product else spec.settings
    )
    comparison = ComparisonRules(app.templates, settings, url.link, compares=spec.compares)
    if comparison.template is None:
        return []
    store, versions = state.store, Versions(state.store, url, row, comparison, templates=app.templates)
    before = store.fields(version)
    read = comparison.read(page := Page(url.link, store.body(version), version.content_type))
    row.template_error = read.template_error
    if row.status == "visited":
        row.reason = read.problem
    if not (failed := read.problem or read.template_error):
        write_outputs(app.storage, store, read.extraction)
        own = ComparisonRules(app.templates, spec.settings, url.link, compares=spec.compares)
        if spec.compares and own.fingerprint != comparison.fingerprint:
            versions.refresh_fields(read)
        else:
            versions.mend(page, read, time.time())
    if shows_offer(row) and (
        change := take_page(state.domain, row, domain_targets.pages.followers_of(row), time.time())
    ):
        state.outbox.offer(change._replace(is_news=False))
    state.put_page(row)
    state.outbox.delete_blobs(versions.garbage)
    for alert in versions.alerts:
        domain_targets.send_alert(alert, settings.notify, domain_targets.pages.owners_of(row))
    return ["pages", "failed"] if failed else ["pages", *(["changed"] if read.fields != before else [])]
