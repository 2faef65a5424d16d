"""Reading a domain's stored pages again, with today's templates and without a request."""

import time
from collections import Counter
from dataclasses import replace

from pilotfish.context import Fleet
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.extract.page import Page
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.outputs import write_outputs
from pilotfish.monitor.rules import Reading
from pilotfish.monitor.versions import Versions
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.records.lease import Held, Lease
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import Terms
from pilotfish.urls.url import domain_of, parse_url

_PAGES_PER_CHECKPOINT = 50


def reextract(
    fleet: Fleet, domain: str, template: str | None = None, *, product: bool = False
) -> Counter[str]:
    """Counts the `pages` that a template fits, those whose fields `changed`, and those that `failed`."""
    store = fleet.domain_store(domain_of(domain))
    fleet.templates.stored(max_age=0)
    if template:
        fleet.templates.named(template)
    lease = _claim(fleet, store)
    state = DomainState(store, lease.rows, lease.state, fleet.settings)
    if lease.taken_over:
        state.pace.last_start = time.time()
    domain_targets, counts, saved_at = (
        DomainTargets(state),
        Counter[str](pages=0, changed=0, failed=0),
        time.time(),
    )
    try:
        for row in store.pages(size=200):
            counts.update(_read_again(fleet, state, domain_targets, row, template, product))
            if state.new_pages >= _PAGES_PER_CHECKPOINT or time.time() - saved_at > fleet.settings.lease / 3:
                state.take_checkpoint().commit(store, lease)
                state.on_committed()
                saved_at = time.time()
    finally:
        state.take_checkpoint().commit(store, lease, release=True)
    fleet.inboxes.post(
        {store.domain: []}
    )  # its owner carries out the outbox, and goes on where we held it up
    return counts


def _claim(fleet: Fleet, store: DomainStore) -> Lease:
    settings = fleet.settings
    give_up_at = time.time() + 3 * settings.lease
    while True:
        try:
            return Lease(store.rows, "reextract", settings.lease)
        except Held:
            if time.time() > give_up_at:
                raise PilotfishError(f"{store.domain} is being crawled: pause it, and try again") from None
            time.sleep(0.5)


def _read_again(
    fleet: Fleet,
    state: DomainState,
    domain_targets: DomainTargets,
    row: PageRow,
    template: str | None,
    product: bool,
) -> list[str]:
    if (version := row.current) is None:
        return []
    url, target = parse_url(row.url), domain_targets.owner_of(row)
    terms = target.terms if target else Terms(TargetSettings(), url)
    settings = (
        replace(terms.settings, template=template, product=product) if template or product else terms.settings
    )
    reading = Reading(fleet.templates, settings, url.href, compares=terms.compares)
    if reading.template is None:
        return []
    store, versions = state.store, Versions(state.store, url, row, reading)
    before = store.fields(version)
    read = reading.read(Page(url.href, store.body(version), version.content_type))
    row.template_error = read.template_error
    if row.status == "visited":
        row.reason = read.problem
    if not (failed := read.problem or read.template_error):
        write_outputs(fleet.storage, store, read.extraction)
        versions.mend(read)
    state.put_page(row)
    state.outbox.delete_blobs(versions.garbage)
    for alert in versions.alerts:
        domain_targets.tell(alert, settings.notify, domain_targets.owners_of(row))
    return ["pages", "failed"] if failed else ["pages", *(["changed"] if read.fields != before else [])]
