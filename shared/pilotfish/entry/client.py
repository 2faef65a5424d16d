"""The Python API: crawl, manage targets and read pages."""

import atexit
import json
import os
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast
from weakref import WeakSet

from pilotfish.context import AppContext
from pilotfish.entry.host.storage import has_storage, local_settings, open_app
from pilotfish.entry.stored_page import StoredPage, as_stored_page
from pilotfish.model.given_url import read_url
from pilotfish.model.labels import wanted_tags
from pilotfish.model.roles import Role
from pilotfish.model.status import CrawlCounts, TargetRecord
from pilotfish.model.status import Status as FleetStatus
from pilotfish.model.target_options import TargetOptions
from pilotfish.model.validate import validate_settings, validate_target
from pilotfish.model.values import outage_seconds
from pilotfish.operations.adding import add_targets
from pilotfish.operations.alerts import receive
from pilotfish.operations.backtest import Backtest, backtest
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.drafts import DraftedTemplate, draft_template
from pilotfish.operations.editing import Edited, check_targets, edit_targets
from pilotfish.operations.export.changes import ChangeStream
from pilotfish.operations.export.selection import (
    Item,
    Selection,
    domain_views,
    read_each,
    read_latest,
    select,
)
from pilotfish.operations.fulltext.ranking import SearchResult
from pilotfish.operations.importing import Imported, plan_file
from pilotfish.operations.items import ItemRecord, item_record, listing_items
from pilotfish.operations.links import LinkReport, check_all_links
from pilotfish.operations.noise import Noise, apply_proposals, find_noise
from pilotfish.operations.outputs import output_blobs, output_rows
from pilotfish.operations.prices import PriceQuery, PriceReader, PriceRecord
from pilotfish.operations.proxies import (
    ProxiesChanged,
    ProxyCheck,
    add_proxies,
    check_proxies,
    read_proxies,
    remove_proxies,
    turn_proxies_off,
)
from pilotfish.operations.purge import Purged, purge, purge_pages
from pilotfish.operations.retry import retry_pages
from pilotfish.operations.scrape import Scraped, scrape_rules, scrape_url
from pilotfish.operations.search import search
from pilotfish.operations.setting_changes import describe_change
from pilotfish.operations.status import fleet_status
from pilotfish.operations.sync import Synced, sync_list
from pilotfish.operations.targets import list_targets, pause_targets, remove_targets, resume_targets
from pilotfish.operations.templates import TemplateRecord, list_templates, remove_template
from pilotfish.operations.tokens import add_token, list_tokens, remove_token
from pilotfish.operations.waiting import wait
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.records.api_tokens import NewToken, Token
from pilotfish.storage.records.pages import STATUSES, Status
from pilotfish.urls.url import domain_of


class Client:
    """Get one from `connect`."""

    def __init__(self, app: AppContext) -> None:
        self._app = app
        self._crawls: WeakSet[Generator[StoredPage, None, None]] = WeakSet()

    def crawl(
        self, *urls: str, outage_wait: timedelta | float = 600, **settings: Unpack[TargetOptions]
    ) -> Generator[StoredPage, None, None]:
        """Runs the crawl as `pilotfish crawl` does, and yields each of its pages once it is stored.

        Leaving the loop stops it, with the work kept. The same call then resumes, stored pages first.
        """
        from pilotfish.entry.crawling import crawl_pages, read_arguments

        additions = read_arguments(urls, _plain(settings))
        wait = outage_seconds(
            outage_wait.total_seconds() if isinstance(outage_wait, timedelta) else outage_wait
        )

        def pages() -> Generator[StoredPage, None, None]:
            atexit.register(self._stop_crawls)  # later, the interpreter could no longer use the storage
            with closing(crawl_pages(self._app, additions, wait)) as items:
                for item in items:
                    yield from read_latest(item, as_stored_page)

        self._crawls.add(crawl := pages())
        return crawl

    def _stop_crawls(self) -> None:
        atexit.unregister(self._stop_crawls)
        for crawl in list(self._crawls):
            with suppress(ValueError):  # another thread is inside it
                crawl.close()

    def add(self, *urls: str, **settings: Unpack[TargetOptions]) -> list[str]:
        """Adds all of the URLs or, if any is bad, none. Warns of changed targets and tight schedules."""
        given = validate_settings(_plain(settings))
        done = add_targets(self._app, [validate_target(url, defaults=given) for url in urls])
        changes = [f"changed {change['url']}: {describe_change(change)}" for change in done["changed"]]
        return changes + done["warnings"]

    def sync(
        self,
        targets: str | os.PathLike[str] | Sequence[str | Mapping[str, Any]],
        *,
        prune: bool = False,
        dry_run: bool = False,
        tag: str | None = None,
    ) -> Synced:
        """Makes the targets match a list file, or URLs and dicts, as `pilotfish sync` does."""
        if isinstance(targets, str | os.PathLike):
            data, name = Path(targets).read_bytes(), os.fspath(targets)
        else:
            plain = [each if isinstance(each, str) else _plain(each) for each in targets]
            data, name = json.dumps(plain, default=dict).encode(), "the list"
        return sync_list(self._app, data, prune, dry_run, tag, name=name)

    def targets(self, *, domain: str | None = None, tag: str | None = None) -> Iterator[TargetRecord]:
        """Streams the records of `pilotfish targets --json`."""
        return list_targets(self._app, domain, _tags(tag))

    def edit(
        self,
        *what: str,
        tag: str | None = None,
        clear: Sequence[str] = (),
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        **settings: Unpack[TargetOptions],
    ) -> Edited:
        """Sets or clears settings of the targets with these URLs, domains or tag. It resumes none."""
        cleared = [clear] if isinstance(clear, str) else clear
        return edit_targets(self._app, what, _tags(tag), _plain(settings), cleared, add_tags, remove_tags)

    def check(self, *what: str, tag: str | None = None) -> int:
        """Has those targets checked now, unless they are paused. Returns how many."""
        return check_targets(self._app, what, _tags(tag))["targets"]

    def retry(self, *what: str) -> int:
        """Has the failed pages of these domains, targets or URLs, or all, fetched again. Returns how many."""
        return retry_pages(self._app, what)["pages"]

    def pause(self, *what: str, tag: str | None = None) -> int:
        """Stops fetching for the targets with these URLs, domains or tag. Returns how many."""
        return pause_targets(self._app, what, _tags(tag))["targets"]

    def resume(self, *what: str, tag: str | None = None) -> int:
        """Undoes `pause`."""
        return resume_targets(self._app, what, _tags(tag))["targets"]

    def remove(self, *what: str, tag: str | None = None) -> int:
        """Removes targets, given as to `pause`. Their stored pages stay."""
        return remove_targets(self._app, what, _tags(tag))["targets"]

    def purge(
        self, *domains: str, older_than: timedelta | str | None = None, dry_run: bool = False
    ) -> Purged:
        """Deletes these domains' targets, pages, blobs and alerts for good, or only what is that old."""
        age = f"{older_than.total_seconds()}s" if isinstance(older_than, timedelta) else older_than
        return purge(self._app, domains, dry_run, age)

    def purge_pages(self, *urls: str, dry_run: bool = False) -> Purged:
        """Deletes these pages for good, with their versions, items, offers and alerts."""
        return purge_pages(self._app, urls, dry_run)

    def add_proxies(self, *lines: str) -> ProxiesChanged:
        """Adds proxies, given as in a list. From then on, nothing goes out directly."""
        return add_proxies(self._app, read_proxies("\n".join(lines).encode()), trusted=True)

    def check_proxies(self, url: str | None = None) -> list[ProxyCheck]:
        """Fetches the URL through each proxy from this machine. Without one, it only greets each."""
        return check_proxies(self._app, url, trusted=True)["results"]

    def remove_proxies(self, *which: str) -> ProxiesChanged:
        """Removes proxies, each given by its id or as HOST:PORT."""
        return remove_proxies(self._app, which)

    def turn_proxies_off(self) -> ProxiesChanged:
        """Deletes the proxy list, so that connections are direct again."""
        return turn_proxies_off(self._app)

    def add_token(self, role: Role, name: str = "") -> NewToken:
        """Makes a token for the API of `serve`. It is in `token`, only this once."""
        return add_token(self._app, role, name)

    def tokens(self) -> list[Token]:
        """The tokens' ids, names and roles."""
        return list_tokens(self._app)["tokens"]

    def remove_token(self, id: str) -> Token:
        """Removes a token, which stops working at once."""
        return remove_token(self._app, id)

    def status(self) -> FleetStatus:
        """The instances, domains and proxies, as `pilotfish status --json` has them."""
        return fleet_status(self._app)

    def wait(self, *what: str, timeout: timedelta | float | None = None) -> CrawlCounts:
        """Blocks until the crawls of these domains or URLs, or all, have ended. Returns their counts.

        Raises TimeoutError. It runs no instance: `pilotfish serve` or an app in Azure does the work.
        """
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        return wait(self._app, what, seconds, partial(print, file=sys.stderr))

    def changes(
        self, after: str | None = None, *, domain: str | None = None, markdown: bool = False
    ) -> ChangeStream:
        """Streams the records of `pilotfish changes`. Its `cursor` is the one to pass next time."""
        return ChangeStream(self._app, after or None, [] if domain is None else [domain], markdown=markdown)

    def search(self, query: str, *, domain: str | None = None, limit: int = 10) -> list[SearchResult]:
        """The best passage of each page that matches, best first. It first indexes what has changed."""
        from pilotfish.entry.cli.search import indexing

        with indexing() as advance:
            return search(self._app, query, domain or "", limit, seconds=None, on_progress=advance)["results"]

    def receive(self, name: str, *, max: int | None = None) -> Iterator[dict[str, Any]]:
        """Streams the alerts that wait at `queue:NAME`. Each leaves the queue when the next is asked for."""
        return receive(self._app, name, max)

    def pages(
        self,
        *,
        domain: str | None = None,
        status: Status | None = None,
        since: datetime | None = None,
        tag: str | None = None,
    ) -> Iterator[StoredPage]:
        """Streams the pages, or those visited since a time."""
        if status is not None and status not in STATUSES:
            raise InputError(f"status must be one of {', '.join(STATUSES)}")
        selection = Selection(
            [] if domain is None else [domain],
            [status] if status else [],
            since.timestamp() if since else None,
            tags=_tags(tag),
        )
        return read_each(select(self._app, selection), as_stored_page)

    def page(self, url: str) -> StoredPage | None:
        """None until the URL has been visited or skipped."""
        wanted = read_url(url).url
        try:
            store = self._app.domain_store(wanted.domain)
        except NotFoundError:
            return None
        row = store.page(wanted.key)
        if row is None and wanted.route:
            row = store.page(DomainView.of(self._app, wanted.domain).meant_by(wanted).key)
        return next(iter(read_latest(Item(store, row, row.current), as_stored_page)), None) if row else None

    def items(
        self, url: str | None = None, *, domain: str | None = None, tag: str | None = None
    ) -> Iterator[ItemRecord]:
        """Streams the items that one listing has now, or all listings, as `pilotfish export --items` does."""
        if url is None:
            from pilotfish.operations.export.formats import item_records

            selection = Selection([] if domain is None else [domain], tags=_tags(tag))
            return cast(Iterator[ItemRecord], item_records(domain_views(self._app, selection), selection))
        if domain is not None or tag is not None:
            raise InputError("give a listing's URL, or else a domain or tag")
        items = listing_items(self._app, url)
        return (item_record(domain_of(item.url), item) for item in items if item.is_listed)

    def prices(
        self,
        *,
        search: str = "",
        tag: str | None = None,
        domain: str | None = None,
        cheapest: bool = False,
        daily: bool = False,
        since: datetime | None = None,
    ) -> Iterator[PriceRecord]:
        """Streams the records of `pilotfish prices`."""
        domains, start = [] if domain is None else [domain], since.timestamp() if since else 0
        return iter(PriceReader(self._app, PriceQuery(search, _tags(tag), domains, cheapest, daily, start)))

    def add_template(self, path: str | os.PathLike[str]) -> str:
        """Stores a TOML template, in place of any of its name. Returns that name."""
        from pilotfish.entry.cli.files import read_toml_template

        name, source = read_toml_template(os.fspath(path))
        self._app.templates.save(name, source)
        return name

    def templates(self) -> list[TemplateRecord]:
        """The records of `pilotfish templates list --json`."""
        return list_templates(self._app)["templates"]

    def remove_template(self, name: str) -> None:
        """The fields that it extracted stay."""
        remove_template(self._app, name)

    def output_rows(self, table: str, *, domain: str | None = None) -> Iterator[dict[str, Any]]:
        """Streams what templates wrote with `add_row`, as dicts of `domain`, `key` and `values`."""
        return output_rows(self._app, table, domain or "")

    def output_blobs(self, container: str) -> Iterator[tuple[str, bytes]]:
        """Streams the names and bytes that templates wrote with `add_blob`."""
        return output_blobs(self._app, container)

    def links(self, domain: str, *, external: bool = False) -> LinkReport:
        """The broken links in a domain's stored pages. What the crawl did not fetch is checked now."""
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
            return thread.submit(check_all_links, self._app, domain, external).result()

    def backtest(self, url: str, **rules: Unpack[TargetOptions]) -> Backtest:
        """Which stored versions would have alerted under these rules. Nothing is changed or sent."""
        return backtest(self._app, validate_target(url, defaults=validate_settings(rules)))

    def draft_template(self, url: str, **settings: Unpack[TargetOptions]) -> DraftedTemplate:
        """Fetches a listing, and gives a template for it with the items that it reads. Nothing is stored."""
        return draft_template(self._app, {"url": url, **_plain(settings)})

    def noise(self, *what: str, tag: str | None = None, apply: bool = False) -> Noise:
        """Proposes rules against what changes at nearly every check. Only `apply` sets them."""
        report = find_noise(self._app, what, _tags(tag))
        if apply:
            report["changed"] = apply_proposals(self._app, report["rules"])
        return report

    def import_watches(
        self,
        path: str | os.PathLike[str],
        *,
        dry_run: bool = False,
        skip_invalid: bool = False,
        update: bool = False,
        **defaults: Unpack[TargetOptions],
    ) -> Imported:
        """Adds the watches in a file of changedetection.io or urlwatch. Only `update` changes known ones."""
        plan = plan_file(path, validate_settings(_plain(defaults)))
        return plan.carry_out(self._app, skip_invalid=skip_invalid, update=update, dry_run=dry_run)

    def backup(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Copies all that is stored to a private file. Returns its counts, and any `warnings`."""
        from pilotfish.operations.backup.save import back_up

        return asdict(back_up(self._app, Path(path)))

    def restore(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Puts a backup into this storage, which must be empty. Returns its counts."""
        from pilotfish.operations.backup.file import reading
        from pilotfish.operations.backup.restore import restore

        with reading(Path(path), lambda share: None) as file:
            return asdict(restore(self._app, file))


@contextmanager
def connect(account: str | None = None) -> Iterator[Client]:
    """Finds storage as the command line does. `account` is what `--account` takes."""
    with open_app(account, say=partial(print, file=sys.stderr), quiet=True) as app:
        client = Client(app)
        try:
            yield client
        finally:
            client._stop_crawls()


def scrape(url: str, *, account: str | None = None, **settings: Unpack[TargetOptions]) -> Scraped:
    """Fetches one page now, and gives the record of `pilotfish scrape --json`. Nothing is stored."""
    request = validate_target(url, defaults=validate_settings(settings))
    needs_storage = scrape_rules(request).template or has_storage(account)  # for its proxies and templates
    say = partial(print, file=sys.stderr)
    with open_app(account, say=say, runs_here=True, quiet=True) if needs_storage else nullcontext() as app:
        return scrape_url(request, local_settings(), os.environ, app)


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value.total_seconds() if isinstance(value, timedelta) else value
        for name, value in settings.items()
    }


def _tags(tag: str | None) -> list[str]:
    return wanted_tags([] if tag is None else [tag])
