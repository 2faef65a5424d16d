"""Deleting for good: all that is stored of a domain, what is old in it, or single pages."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.crawl.offers.index import forget_offers
from pilotfish.crawl.outbox import carry_out
from pilotfish.model import values
from pilotfish.model.given_url import read_url
from pilotfish.notify.digest import digest_with_only
from pilotfish.operations.declaration import operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.held_domain import holding
from pilotfish.operations.page_removal import Doomed, remove
from pilotfish.operations.redirects import destinations
from pilotfish.runtime.errors import InputError, NotFoundError, Problem
from pilotfish.storage.errors import Unavailable
from pilotfish.storage.records import commands
from pilotfish.storage.records.alerts import TYPES
from pilotfish.storage.records.logs import END, START, payload_in
from pilotfish.storage.records.pages import PURGED
from pilotfish.storage.records.registry import Domain, domain_key
from pilotfish.storage.records.store import Purges
from pilotfish.storage.values import unpack
from pilotfish.urls.url import InvalidUrl, Url, domain_of, parse_address

if TYPE_CHECKING:
    from pilotfish.operations.fulltext.index import IndexFile


class Purged(TypedDict):
    domains: list[str]
    pages: int
    versions: NotRequired[Annotated[int, Meta(description="Unless whole domains are purged.")]]
    pages_stay_on: NotRequired[
        Annotated[list[str], Meta(description="The other domains that hold pages of their targets, if any.")]
    ]


DryRun = Annotated[bool, Meta(description="Count the pages, and delete nothing.")]
Chooser = Callable[[DomainView, Callable[[], None]], Doomed]  # it calls that function now and then


@operation("POST purge", role="admin")
def purge(
    app: AppContext,
    domains: Annotated[Sequence[str], Meta(max_length=1000, examples=[["old.example"]])],
    dry_run: DryRun = False,
    older_than: Annotated[
        str | None, Meta(description="Only the pages and versions of this age or more.", examples=["90d"])
    ] = None,
) -> Purged:
    """Delete domains' targets, pages, blobs and alerts for good.

    If one is unknown, none is deleted. After a failure it can be run again.
    """
    if not (names := list(dict.fromkeys(map(_whole_domain, domains)))):
        raise InputError("name the domains to purge")
    if older_than is not None:
        old = partial(_from_before, time.time() - _age(older_than))
        return _purge_parts(app, dict.fromkeys(names, old), dry_run)
    known, purges = app.registry.some(names), Purges(app.store)
    if missing := [name for name in names if name not in known and name not in purges]:
        raise NotFoundError(*(f"nothing is stored for {name}" for name in missing))
    purged = Purged(domains=names, pages=sum(domain.rows for domain in known.values()))
    if holders := {name for domain in known.values() for name in _holders(app, domain)} - set(names):
        purged["pages_stay_on"] = sorted(holders)
    if not dry_run:
        _delete(app, set(names), purges)
    return purged


@operation("POST purge/pages", role="admin")
def purge_pages(
    app: AppContext,
    urls: Annotated[Sequence[str], Meta(max_length=1000, examples=[["https://shop.example/old"]])],
    dry_run: DryRun = False,
) -> Purged:
    """Delete single pages for good, with their versions, items, offers and alerts.

    If one is unknown, none is deleted. After a failure it can be run again.
    """
    if not urls:
        raise InputError("name the pages to purge")
    by_domain: defaultdict[str, list[Url]] = defaultdict(list)
    for text in urls:
        url = read_url(text).url
        by_domain[url.domain].append(url)
    choosers: dict[str, Chooser] = {name: partial(_named, its) for name, its in by_domain.items()}
    if not dry_run:
        _purge_parts(app, choosers, dry_run=True)  # it raises for an unknown page
    return _purge_parts(app, choosers, dry_run)


def _holders(app: AppContext, domain: Domain) -> Iterator[str]:
    """Where its targets' redirects end, and the domains that its crawls have reached."""
    for other in destinations(domain, app.registry.domain):
        if other.summary.pages.get("visited") or not other.summary.moved_to:
            yield other.name
    for crawl in domain.summary.reach:
        yield from app.registry.some([row["Domain"] for row in app.reach.starting_with(f"{crawl}-")])


def _age(text: str) -> float:
    if not re.search("[a-zA-Z]", text):  # "90" is more likely meant as days than as seconds
        raise InputError(Problem("give the age with its unit, such as 90d", "older_than"))
    try:
        return values.seconds(text, 1, 36_600 * 86_400, "an age such as 90d")
    except InputError as error:
        raise InputError(Problem(str(error), "older_than")) from None


def _named(urls: Sequence[Url], view: DomainView, on_page: Callable[[], None]) -> Doomed:
    doomed = Doomed()
    for key, url in {view.meant_by(url).key: url for url in urls}.items():
        if (row := view.store.page(key)) is None:
            raise NotFoundError(f"nothing is stored for {url.link}")
        doomed.add_page(row)
        # A target that redirects has its content where it lands.
        landing = target.page if (target := view.all_targets.get(key)) else key
        if landing and (row := view.store.page(landing)):
            doomed.add_page(row)
        on_page()
    return doomed


def _from_before(moment: float, view: DomainView, on_page: Callable[[], None]) -> Doomed:
    """Pages that were last fetched before then, unless they are watched, and the others' old versions."""
    doomed = Doomed()
    for row in view.stored_pages():
        if row.reason == PURGED or ((row.visited_at or moment) < moment and not view.is_watched(row)):
            doomed.add_page(row)
        else:
            doomed.add_versions(row, row.versions_before(moment))
        on_page()
    return doomed


def _purge_parts(app: AppContext, choosers: Mapping[str, Chooser], dry_run: bool) -> Purged:
    stores, chosen = [app.domain_store(name) for name in choosers], dict[str, Doomed]()
    for store in stores:
        name = store.domain
        if dry_run:
            chosen[name] = choosers[name](DomainView.of(app, name), lambda: None)
            continue
        with holding(app, store, "purge") as held:
            chosen[name] = choosers[name](DomainView.of(app, name), held.save_if_due)
            remove(app, held, chosen[name])
        if app.registry.control().alive(time.time()):
            app.inboxes.post({name: []})  # its owner goes on where we held it up
    if not dry_run:
        _delete_alerts(app, lambda url: url.domain in chosen and url.key in chosen[url.domain].pages)
        if index := _search_index(app):
            index.forget_pages({name: doomed.pages.values() for name, doomed in chosen.items()})
        _compact(app)
    return {
        "domains": list(chosen),
        "pages": sum(doomed.page_count for doomed in chosen.values()),
        "versions": sum(doomed.version_count for doomed in chosen.values()),
    }


def _whole_domain(text: str) -> str:
    domain = domain_of(text)
    if re.search(r"[/?#].", text.strip().split("://", 1)[-1]):
        raise InputError(f"this takes a whole domain, not one page: give {domain} if you mean that")
    return domain


def _delete(app: AppContext, names: set[str], purges: Purges) -> None:
    purges.begin(names)
    pauses: defaultdict[str, list[commands.Command]] = defaultdict(list)
    for name in app.registry.some(names):
        view = DomainView.of(app, name)
        for source, key in view.watches_that_lead_here():  # or they would look well, and check nothing
            pauses[source] += [] if source in names else [commands.Pause(key)]
        carry_out(view.removal_notices(), app, view.store)
    # Only now, or such a notice could bring back a domain that is already deleted.
    for name, domain in app.registry.some(names).items():
        app.store.domain(name, domain.place).destroy()
        forget_offers(app, name, app.offers.ids_of(name))
        app.offers.rows.delete_all(app.offers.unsent_alerts(name))
        app.watches.update(name, app.watches.of(name), {})
        app.registry.rows.delete_all([domain_key(name)])  # at once, since an add may be waiting for it
    app.inboxes.post({source: its for source, its in pauses.items() if its})
    _delete_alerts(app, lambda url: url.domain in names)
    if index := _search_index(app):
        index.forget(names)
    _compact(app)
    purges.end(names)


def _search_index(app: AppContext) -> "IndexFile | None":
    if not (app.search_index and app.search_index.exists()):
        return None
    from pilotfish.operations.fulltext.index import IndexFile

    return IndexFile(app.search_index)


def _compact(app: AppContext) -> None:
    try:
        app.storage.compact()
    except Unavailable as error:
        raise Unavailable(
            f"deleted, but traces may be left on disk, since {error}. Then purge again"
        ) from None


def _delete_alerts(app: AppContext, is_gone: Callable[[Url], bool]) -> None:
    """Delivered or not, they quote the pages."""

    def quotes(alert: Mapping[str, Any]) -> bool:
        return (source := _source(alert)) is not None and is_gone(source)

    waiting, events = app.alerts.waiting, app.events.rows
    waiting.delete_all(row.key for row in waiting.range("!", "~") if quotes(unpack("Alert", row, {})))
    recorded = (
        (row.key, {**payload_in(row), "target": row.get("Target")}) for row in events.range(START, END)
    )
    verdicts = {key: (str(event["id"]), quotes(event)) for key, event in recorded}
    app.queues.rewrite(partial(_without_alerts, quotes, dict(verdicts.values())))
    events.delete_all(key for key, (_, is_purged) in verdicts.items() if is_purged)


def _without_alerts(
    quotes: Callable[[Mapping[str, Any]], bool], verdicts: Mapping[str, bool], message: str
) -> str | None:
    """A queue's message with those alerts taken out. None if nothing is left of it."""

    def is_purged(alert: Mapping[str, Any]) -> bool:
        # The event knows better: a feed entry that a release queued does not name its feed.
        return alert["type"] in TYPES and verdicts.get(alert["id"], quotes(alert))

    with suppress(ValueError, TypeError, KeyError):  # it is no alert
        alert = json.loads(message)
        if "alerts" not in alert:
            return None if is_purged(alert) else message
        if (kept := [each for each in alert["alerts"] if not is_purged(each)]) != alert["alerts"]:
            return json.dumps(digest_with_only(kept, alert)) if kept else None
    return message


def _source(alert: Mapping[str, Any]) -> Url | None:
    """The page that it quotes. The URL of an item or of a feed's entry may lead anywhere."""
    feed = alert.get("feed", alert.get("target")) if alert.get("type") == "feed_entry" else None
    with suppress(InvalidUrl):
        return parse_address(alert.get("listing") or feed or alert.get("url", ""))
    return None
