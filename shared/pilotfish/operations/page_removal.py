"""Deleting some of a domain's pages and versions, under its lease.

A kill at any point breaks no row, and doing it again finishes the job. First the records that stay are copied
out of the WARC files that hold a doomed one. Then the rows drop theirs. Last, the files that no row names go.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pilotfish.context import AppContext
from pilotfish.crawl.frontier.summary import summary_columns
from pilotfish.crawl.frontier.watch_summaries import summarise_watches
from pilotfish.crawl.offers.index import forget_offers
from pilotfish.monitor.prices import page_prices
from pilotfish.operations.held_domain import HeldDomain
from pilotfish.storage.names import is_warc_name, warc_name, written_at
from pilotfish.storage.records import warc
from pilotfish.storage.records.items import ITEMS_START, ListingRows
from pilotfish.storage.records.offers import offer_id
from pilotfish.storage.records.pages import PURGED, PageRow
from pilotfish.storage.records.registry import domain_key
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import Write

_NAMES_AT_ONCE = 5000
_FILE_OPEN_SECONDS = 3600  # a WARC file is named before its later records are fetched


@dataclass
class Doomed:
    """What is to be deleted."""

    pages: dict[str, str] = field(default_factory=dict)  # their URLs, by key
    versions: dict[str, set[int]] = field(default_factory=dict)  # of the pages that stay, by key
    page_count: int = 0  # without those that were purged before
    version_count: int = 0
    files: set[str] = field(default_factory=set)  # the WARC files that hold any of them
    lost_since: float = math.inf  # files from then on may hold versions that have left these pages' history

    def add_page(self, row: PageRow) -> None:
        if row.key not in self.pages:
            self.pages[row.key] = row.url
            self.page_count += row.reason != PURGED
            self._note(row.versions)
            self._note_lost(row)

    def _note_lost(self, row: PageRow) -> None:
        if row.first_visited_at and row.last_number > len(row.versions):
            self.lost_since = min(self.lost_since, row.first_visited_at - _FILE_OPEN_SECONDS)

    def add_versions(self, row: PageRow, versions: list[Version]) -> None:
        self._note_lost(row)
        if versions:
            self.versions[row.key] = {version.number for version in versions}
            self._note(versions)

    def has(self, row: PageRow, version: Version) -> bool:
        return row.key in self.pages or version.number in self.versions.get(row.key, ())

    def _note(self, versions: list[Version]) -> None:
        self.version_count += len(versions)
        self.files.update(version.blob for version in versions if version.offset is not None)


def remove(app: AppContext, held: HeldDomain, doomed: Doomed) -> None:
    held.save()  # its outbox may hold an offer or an alert of these pages
    unneeded = _save_the_rest(held, doomed)
    for key in doomed.pages:
        _remove_page(app, held, _row(held, key))
        held.save_if_due()
    for key, numbers in doomed.versions.items():
        row = _row(held, key)
        row.prices = page_prices(row)  # before a version leaves
        _delete_blobs(held, (each for each in row.versions if each.number in numbers))
        row.versions = [each for each in row.versions if each.number not in numbers]
        held.state.put_page(row)
        held.save_if_due()
    held.save()  # this also proves that no later holder wrote any of those files
    for name in unneeded:
        held.store.delete_blob(name)
        held.save_if_due()
    domain = held.store.domain
    app.registry.rows.write(Write("amend", domain_key(domain), summary_columns(held.state, held.targets)))
    watches = summarise_watches(held.state)  # the index may also have some that are still in the inbox
    listed = {key: summary for key, summary in app.watches.of(domain).items() if key in watches}
    app.watches.update(domain, listed, watches)


def _save_the_rest(held: HeldDomain, doomed: Doomed) -> set[str]:
    """Returns the WARC files that no row will name once the doomed versions are dropped."""
    if not (files := _warc_files(held)):
        return files
    suspects = doomed.files | {name for name in files if (written_at(name) or 0) >= doomed.lost_since}
    needed, staying = set[str](), defaultdict[str, set[str]](set)
    for row in held.store.pages():
        for version in row.versions:
            if version.blob in files and not doomed.has(row, version):
                needed.add(version.blob)
                if version.blob in suspects and version.offset is not None:
                    staying[version.blob].add(row.key)
        held.save_if_due()
    for name, keys in staying.items():
        if _rewrite(held, name, [_row(held, key) for key in keys], doomed):
            needed.remove(name)
        held.save_if_due()
    return files - needed


def _rewrite(held: HeldDomain, name: str, rows: list[PageRow], doomed: Doomed) -> bool:
    """Move these rows' records to a new file. False if the old one holds nothing else, and so can stay."""
    old, new_name = held.store.blob(name), warc_name()
    new = bytearray(old[: warc.first_member_length(old)])
    versions = [
        each for row in rows for each in row.versions if each.blob == name and not doomed.has(row, each)
    ]
    if len(new) + sum(each.length or 0 for each in versions) == len(old):
        return False
    for version in sorted(versions, key=lambda each: each.offset or 0):
        assert version.offset is not None and version.length is not None
        record = old[version.offset : version.offset + version.length]
        version.blob, version.offset = new_name, len(new)
        new += record
    held.store.put_blob(new_name, bytes(new), warc.CONTENT_TYPE)
    for row in rows:
        held.state.put_page(row)
    return True


def _remove_page(app: AppContext, held: HeldDomain, row: PageRow) -> None:
    """A row stays with little but the URL, by which `changes` reports the removal."""
    state, domain, offers = held.state, held.store.domain, [row.key] if page_prices(row) else []
    own = state.targets.get(row.key)
    for target in (*held.targets.pages.readers_of(row.key), *filter(None, [own])):
        keys = ListingRows(held.store.rows, target.key).row_keys()
        state.put_items(target.key, [Write("delete", key) for key in keys])
        offers += [key for key in keys if key.startswith(ITEMS_START)]
        target.title = target.value = ""
        state.targets.save(target)
    forget_offers(app, domain, (offer_id(domain, key) for key in offers))
    _delete_blobs(held, row.versions)
    left = PageRow(row.key, row.url, row.url, status="skipped", reason=PURGED, depth=row.depth)
    left.document, left.last_number, left.crawl_visits = row.document, row.last_number, row.crawl_visits
    left.is_sitemap, left.is_wanted = row.is_sitemap, row.is_wanted
    state.put_page(left)
    state.count_page(left, row.status, row.reason)


def _delete_blobs(held: HeldDomain, versions: Iterable[Version]) -> None:
    held.state.outbox.delete_blobs([name for version in versions for name in version.own_blobs()])


def _row(held: HeldDomain, key: str) -> PageRow:
    row = held.state.unsaved.get(key) or held.store.page(key)
    assert row is not None
    return row


def _warc_files(held: HeldDomain) -> set[str]:
    store, files, marker = held.store, set[str](), ""
    while True:
        names, marker = store.account.blobs.names(store.place.container, marker, _NAMES_AT_ONCE)
        files.update(name for name in names if is_warc_name(name))
        held.save_if_due()
        if not marker:
            return files
