"""Storing a page's versions: their bodies, fields and diffs."""

import hashlib
import time

from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page
from pilotfish.fetch.messages import Response
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor import stored_diffs
from pilotfish.monitor.outputs import set_fields
from pilotfish.monitor.prepared import Prepared
from pilotfish.monitor.rules import Read
from pilotfish.storage.account import Blob, header_safe
from pilotfish.storage.errors import Missing
from pilotfish.storage.names import blob_name, warc_name
from pilotfish.storage.records import warc
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.versions import Version
from pilotfish.urls.url import Url

OWN_WARC_BYTES = 1_000_000


class History:
    """It uploads blobs and changes the row, which its caller then commits."""

    def __init__(self, store: DomainStore, url: Url, row: PageRow, settings: TargetSettings) -> None:
        self._store, self._url, self._row, self._settings = store, url, row, settings
        self.garbage: list[str] = []  # blobs that the row no longer names
        self.warc_record = b""  # of the newest version, for the next checkpoint's WARC file
        self.upload_seconds = 0.0
        self.may_upload = True  # if not, the caller must store `unsent` before it commits the row
        self.unsent: Blob | None = None

    def load(self, version: Version) -> tuple[Page | None, Fields]:
        """Its body and fields. There is no body if somebody has deleted a blob."""
        try:
            page = Page(self._url.href, self._store.body(version), version.content_type)
            return page, self._store.fields(version)
        except Missing:
            return None, version.fields

    def add(
        self, response: Response, read: Read, diff: str | None, now: float, prepared: Prepared | None
    ) -> Version:
        row, content_type = self._row, response.headers.get("content-type", "")
        content_hash = prepared.content_hash if prepared else hashlib.sha256(response.body).hexdigest()
        version = Version(now, content_hash, content_type and header_safe(content_type), len(response.body))
        version.problem = read.problem
        version.rendered = version.is_whole = response.rendered
        container = self._store.place.container
        if self._settings.blobs == "page":
            name, compressed = blob_name(self._url.path, content_type), prepared and prepared.compressed
            self._upload(version, Blob(container, name, response.body, content_type, compressed))
        else:
            record = (prepared and prepared.warc_record) or warc.response_record(
                self._url.address, now, response.status, response.headers, response.body
            )
            if len(record) < OWN_WARC_BYTES:
                self.warc_record = record
            else:  # now, while its memory is budgeted for
                info = warc.info_record()
                version.offset, version.length, record = len(info), len(record), info + record
                self._upload(version, Blob(container, warc_name(), record, warc.CONTENT_TYPE))
        if read.fields:
            set_fields(self._store, version, self._url.path, read.fields)
        if diff is not None:
            self.keep_diff(version, diff)
        row.add_version(version)
        for dropped in row.versions[: -self._settings.history - bool(read.problem)]:  # the baseline stays
            if all(dropped.number != told.version for told in row.missed.values()):
                row.versions.remove(dropped)
                self.garbage += dropped.own_blobs()
        return version

    def amend(self, version: Version, read: Read) -> None:
        """Give it the fields of a new reading."""
        version.problem = ""
        self.garbage += set_fields(self._store, version, self._url.path, read.fields)

    def drop_unreadable(self) -> None:
        """Once the page is as it was before them."""
        while self._row.versions[-1].problem:
            self.garbage += self._row.versions.pop().own_blobs()

    def keep_diff(self, version: Version, diff: str) -> None:
        stored_diffs.keep_diff(self._store, version, self._url.path, diff)

    def plain_diff(self, before: Version | None, page: Page, read: Read) -> str | None:
        return stored_diffs.plain_diff(self._store, before, page, read.fields) if before else None

    def fill_in_diffs(self) -> None:
        """Those that the row lacks, before its rules change or a version leaves."""
        for before, after in stored_diffs.lacking_diffs(self._row):
            try:
                diff = stored_diffs.stored_diff(self._store, self._url.href, before, after, self._settings)
            except ParseError as error:
                diff = f"… no diff: {error}"
            self.keep_diff(after, diff)

    def keep_screenshot(self, jpeg: bytes) -> None:
        if (latest := self._row.current) and not latest.screenshot_blob:
            latest.screenshot_blob = blob_name(self._url.path, "image/jpeg")
            self._store.put_blob(latest.screenshot_blob, jpeg, "image/jpeg")

    def _upload(self, version: Version, blob: Blob) -> None:
        version.blob, started = blob.name, time.monotonic()
        if self.may_upload:
            self._store.put_blob(blob.name, blob.data, blob.content_type)
            self.upload_seconds = time.monotonic() - started
        else:
            self.unsent = blob
