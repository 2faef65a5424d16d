"""Page rows and bodies, on each of the three layouts."""

import io
from dataclasses import replace

import pytest
from azure.data.tables import TableServiceClient
from warcio.archiveiterator import ArchiveIterator

from pilotfish.context import AppContext
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.errors import Missing
from pilotfish.storage.names import blob_name, place_for, warc_name
from pilotfish.storage.records import warc
from pilotfish.storage.records.pages import CrawlVisit, PageRow, Told
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import Write
from tests.storage.conftest import app_on, first
from tests.support.azurite import finish_deleting
from tests.support.fault_proxy import FaultProxy, LoseReply

DOMAINS = ["a-b.com", "ab.com", "9gag.com", "127.0.0.1", "[::1]", ".".join(["x" * 62] * 4) + "y"]


@pytest.fixture(params=["domain", "single", "accounts"])
def app(request, emulator, faults):
    if request.param != "accounts":
        yield app_on(faults.connection, layout=request.param)
        return
    with FaultProxy(emulator.fresh_connection()) as second:
        second.log, second.rule = faults.log, lambda call: faults.rule and faults.rule(call)
        environ = {"PILOTFISH_ACCOUNTS": "Second", "Second": second.connection}
        yield AppContext(Connection.from_string(faults.connection), environ)


def added(app, domain):
    app.inboxes.post({domain: [{}]})
    return app.domain_store(domain)


def put(store, *pages):
    store.rows.write_all(page.to_write(store.domain, store.place) for page in pages)


def page(number, **values):
    return PageRow(f"{number:032x}", f"http://a.test/{number}", f"http://a.test/it's?{number}#y", **values)


def tables_in(connection_string):
    return {
        table.name for table in TableServiceClient.from_connection_string(connection_string).list_tables()
    }


def test_a_page_row_comes_back_whole(app):
    store = added(app, "a.test")
    fields = {"price": 1.5, "a-b": "é", "a_b": [1], "big": 2**70, "none": None}
    versions = [
        Version(1_700_000_000.0, "old", "text/html", 5, "a.html", number=3, diff="+ é"),
        Version(
            1_700_000_001.5,
            "new",
            "text/html",
            3_000_000_000,
            "b.warc.gz",
            2**31,
            10,
            fields,
            number=7,
            diff="",
        ),
    ]
    written = page(
        1,
        status="visited",
        visited_count=2,
        http_status=200,
        title="🐟" * 20_000,
        reason="lone \ud800 half",
        visited_at=1_700_000_001.5,
        etag='W/"x"',
        noindex=True,
        entries=["e1", "e2"],
        crawl_visits={"3": CrawlVisit("target", 1, 2, "v", True)},
        versions=versions,
        last_number=8,
        missed={"channel": Told(3, "rules", {"select": "main"}, "digest")},
    )
    put(store, written)
    assert store.page(written.key) == replace(written, title="🐟" * 1000, reason="lone ? half")


def test_the_page_range_holds_just_the_pages(app):
    store = added(app, "a.test")
    pages = [page(number) for number in range(101)]
    put(store, *pages, pages[-1], pages[-1])
    assert list(store.pages(size=40)) == pages
    assert list(store.pages(after=pages[98].key)) == pages[99:]


def test_domains_keep_apart_and_one_can_be_destroyed(app):
    stores = [added(app, domain) for domain in DOMAINS]
    for store in stores:
        put(store, page(1, title=store.domain))
        store.put_blob("body", store.domain.encode(), "text/plain")
    gone, *kept = stores
    gone.rows.write(Write("put", "~a-lease"))
    gone.destroy()
    gone.destroy()
    assert list(gone.rows.range("!", "\uffff")) == []
    assert not gone.account.blobs.has_container(gone.place.container)
    for store in kept:
        assert [found.title for found in store.pages()] == [store.domain]
        assert store.body(Version(0, "", "", 0, "body")) == store.domain.encode()
    assert {store.place.account for store in stores} == {"", *app.settings.accounts}


@pytest.mark.parametrize(
    ("body", "content_type"), [(b"", "text/html"), (bytes(range(256)), "text/html; title=café\r\nX: y")]
)
def test_a_blob_comes_back_as_served(app, faults, body, content_type):
    store = added(app, "a.test")
    version = Version(0, "", content_type, len(body), blob_name("/../it's/caf%C3%A9?x", content_type))
    faults.rule = first(LoseReply())
    store.put_blob(version.blob, body, content_type)
    assert store.body(version) == body
    store.delete_blob(version.blob)
    store.delete_blob(version.blob)
    with pytest.raises(Missing):
        store.body(version)


def test_a_warc_file_is_standard_and_one_range_read_returns_a_page(app, faults):
    store = added(app, "a.test")
    bodies = [b"<p>one</p>", b"", b"\r\n\r\nWARC/1.1\r\n\r\n" + bytes(range(256))]
    headers = {"content-type": "text/html", "content-encoding": "br", "set-cookie": "s=1", "x": "🐟\r\n\r\ny"}
    data, versions, name = warc.info_record(), [], warc_name()
    for number, body in enumerate(bodies):
        record = warc.response_record(f"http://a.test/{number}", 1_700_000_000, 200, headers, body)
        versions.append(Version(0, "", "text/html", len(body), name, len(data), len(record)))
        data += record
    store.put_blob(name, data, warc.CONTENT_TYPE)

    faults.log.clear()
    assert [store.body(version) for version in versions] == bodies
    assert [len(call.reply) for call in faults.log] == [version.length for version in versions]

    stored = store.account.blobs.get(store.place.container, name)
    read = [
        (record.rec_headers["WARC-Target-URI"], record.content_stream().read())
        for record in ArchiveIterator(io.BytesIO(stored), check_digests="raise")
        if record.rec_type == "response" and not record.http_headers["set-cookie"]
    ]
    assert read == [(f"http://a.test/{number}", body) for number, body in enumerate(bodies)]


@pytest.mark.parametrize("finished", [False, True])
def test_a_domain_can_be_added_again_while_azure_still_deletes_it(app, finished):
    old = added(app, "a.test")
    put(old, page(1))
    for _ in range(2):  # a purge that was cut short is run again
        old.destroy()
    app.registry.rows.delete_all([app.registry.domain("a.test").key])
    if finished:
        endpoint = old.account.connection.endpoints["table"]
        finish_deleting(f"TableEndpoint={endpoint}")

    new = added(app, "a.test")
    put(new, page(2))
    new.put_blob("body", b"new", "text/plain")
    assert list(new.pages()) == [page(2)]
    assert (new.place == old.place) == finished


def test_the_single_layout_makes_one_table_for_pages(connection_string):
    app_on(connection_string, layout="single").inboxes.post({domain: [{}] for domain in DOMAINS})
    assert tables_in(connection_string) == {"PilotfishFleet", "PilotfishPages"}


def test_adding_an_account_or_changing_the_layout_strands_nothing(emulator, connection_string):
    main = Connection.from_string(connection_string)
    accounts = {"Second": emulator.fresh_connection(), "Third": emulator.fresh_connection()}
    before = AppContext(main, {**accounts, "PILOTFISH_ACCOUNTS": "Second"})
    for domain in DOMAINS:
        put(added(before, domain), page(1, title=domain))
    assert tables_in(accounts["Second"])

    after = AppContext(
        main, {**accounts, "PILOTFISH_ACCOUNTS": "Second, Third", "PILOTFISH_LAYOUT": "single"}
    )
    for domain in DOMAINS:
        assert [found.title for found in added(after, domain).pages()] == [domain]
    newcomers = (f"new{number}.test" for number in range(99))
    added(
        after,
        next(name for name in newcomers if place_for(name, "single", list(accounts)).account == "Third"),
    )
    assert tables_in(accounts["Third"]) == {"PilotfishPages"}

    elsewhere = next(domain for domain in DOMAINS if before.domain_store(domain).place.account)
    with pytest.raises(PilotfishError, match="Second"):
        AppContext(main, {}).domain_store(elsewhere)
