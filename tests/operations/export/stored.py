"""Pages put straight into storage, with the times and values that a test needs."""

import hashlib
import io
import json

from pilotfish.operations.export.formats import export_pages
from pilotfish.operations.export.selection import Selection
from pilotfish.storage.names import blob_name, warc_name
from pilotfish.storage.records import warc
from pilotfish.storage.records.fields import small_fields
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.versions import Version
from pilotfish.urls.url import parse_url

NOON = 1_772_366_400.0  # 2026-03-01T12:00Z


def store_of(app, domain):
    if app.registry.domain(domain) is None:
        app.inboxes.post({domain: []})
    return app.domain_store(domain)


def put_page(app, address, body=None, *, at=NOON, fields=None, blobs="page", kind="text/html", **columns):
    """Putting a URL again adds a version."""
    url = parse_url(address)
    store = store_of(app, url.domain)
    versions = row.versions if (row := store.page(url.key)) else []
    if body is not None:
        body = body.encode() if isinstance(body, str) else body
        version = Version(
            at, hashlib.sha256(body).hexdigest(), kind, len(body), fields=small_fields(fields or {})
        )
        if blobs == "warc":
            head = warc.info_record()
            record = warc.response_record(address, at, 200, {"content-type": kind, "server": "shop"}, body)
            version.blob, version.offset, version.length = warc_name(), len(head), len(record)
            store.put_blob(version.blob, head + record + head, warc.CONTENT_TYPE)
        else:
            version.blob = blob_name(url.path, kind)
            store.put_blob(version.blob, body, kind)
        if fields and version.fields != fields:
            version.fields_blob = blob_name(url.path, "application/json")
            store.put_blob(version.fields_blob, json.dumps(fields).encode(), "application/json")
        version.number = len(versions) + 1
        versions.append(version)
    columns = {"status": "visited", "http_status": 200, "visited_count": 1} | columns
    row = PageRow(url.key, url.normalised, address, visited_at=at, versions=versions, **columns)
    put_rows(store, [row])
    return row


def put_rows(store, rows):
    store.rows.write_all(row.to_write(store.domain, store.place) for row in rows)


def exported(app, form, *, text=False, markdown=False, **selection):
    output = io.BytesIO()
    export_pages(app, Selection(**selection), form, output, text=text, markdown=markdown)
    return output.getvalue()


def records(app, **options):
    return [json.loads(line) for line in exported(app, "jsonl", **options).decode().splitlines()]
