import json
import logging
import time

import pytest

from pilotfish.fleet.garbage import PROGRESS_BLOB, Collector
from pilotfish.storage.errors import Unavailable
from pilotfish.storage.names import blob_name, warc_name, written_at
from pilotfish.storage.records.lease import Lease
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import Write
from tests.fleet.conftest import LEASE
from tests.storage.conftest import app_on
from tests.support.fault_proxy import Fail
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until

DAY = 86400


class Site:
    """A registered domain, whose blobs and rows the test writes as a run would."""

    def __init__(self, app, name="a.test"):
        app.inboxes.post({name: [{}]})
        self.app, self.store = app, app.domain_store(name)

    def claim(self):
        return Lease(self.store.rows, "holder", LEASE)

    def upload(self, name=None):
        name = name or blob_name("/docs/page", "text/html")
        self.store.put_blob(name, b"body", "text/html")
        return name

    def row(self, number, *versions):
        page = PageRow(f"{number:032x}", "http://a.test/", "/", status="visited", versions=list(versions))
        return page.to_write(self.store.domain, self.store.place)

    def end_run(self, lease, *writes):
        lease.commit({}, writes, release=True)
        domain = self.app.registry.domain(self.store.domain)
        self.app.registry.rows.write(Write("amend", domain.key, {"Turn": domain.run_number + 1}))

    def blobs(self):
        names, marker = self.store.account.blobs.names(self.store.place.container, "", 1000)
        assert not marker
        return set(names)


def version(blob, **more):
    return Version(time.time(), "hash", "text/html", 4, blob, **more)


def step(app):
    """On a new VM each time."""
    Collector(app).step(app.registry.control().collector)
    return app.registry.control().collector.get("Next")


@pytest.fixture
def app(storage, clock):
    app = app_on(storage)
    step(app)
    return app


@pytest.fixture
def site(app):
    return Site(app)


@pytest.fixture
def collect(app, clock):
    def a_round(after=DAY):
        clock.skip(after)
        assert not step(app)

    return a_round


@pytest.fixture
def freed(caplog):
    caplog.set_level(logging.INFO, "pilotfish")
    return lambda: [json.loads(line) for line in caplog.messages if line.startswith('{"event": "collect')]


@pytest.mark.parametrize("path", ["/", "/a/b.c/d e.tar.gz?x=1", "/é/.../x." + "y" * 70, "/warc/", "/a.b_1"])
@pytest.mark.parametrize("kind", ["text/html", "font/woff"])
def test_our_blob_names_tell_their_time(path, kind):
    for name in (blob_name(path, kind), "fields/" + blob_name(path, kind), warc_name()):
        assert written_at(name) == pytest.approx(time.time(), abs=30)


@on_both_stores
def test_only_our_own_blobs_that_no_row_names_are_deleted(site, collect, freed):
    lease = site.claim()
    old, new, fields, shared = site.upload(), site.upload(), site.upload(), site.upload(warc_name())
    theirs = ["notes.txt", "warc/mine.warc.gz", f"{old}.bak", "a.20261399T000000Z-0123456789ab.html"]
    for name in (*theirs, warc_name(), None, "fields/" + blob_name("/", "application/json")):
        site.upload(name)
    history = version(shared, offset=0, length=4), version(old, fields_blob=fields), version(new)
    site.end_run(lease, site.row(1, *history))
    collect()
    assert site.blobs() == {old, new, fields, shared, *theirs}
    assert freed() == [{"event": "collected", "domain": "a.test", "blobs": 3}]


def test_a_holder_may_commit_its_blobs_however_long_ago_its_lease_ran_out(site, collect, clock):
    site.claim()
    site.upload()  # by a run that died
    clock.skip(DAY)
    lease, waiting = site.claim(), site.upload()
    collect(after=100 * DAY)
    assert site.blobs() == {waiting}
    lease.commit({}, [site.row(1, version(waiting))])
    collect()
    assert site.blobs() == {waiting}


def test_a_holder_of_the_first_release_vouches_for_nothing(site, collect):
    site.store.rows.write(Write("put", "~a-lease", {"Holder": "old", "Until": time.time()}))
    waiting = site.upload()
    collect()
    assert site.blobs() == {waiting}


def test_a_staged_checkpoint_keeps_its_blobs_until_a_successor_has_applied_it(
    site, collect, clock, faults, short_retries
):
    def fail_to_apply(call):
        if b"DELETE" not in call.body:
            return None
        clock.skip(LEASE)
        return Fail()

    lease, staged, orphan = site.claim(), site.upload(), site.upload()
    faults.rule = fail_to_apply
    with pytest.raises(Unavailable):
        lease.commit({}, [site.row(number, version(staged)) for number in range(100)])
    clock.skip(DAY)
    with pytest.raises(Unavailable):
        site.claim()
    faults.rule = None
    collect()
    assert (list(site.store.pages()), site.blobs()) == ([], {staged, orphan})
    site.claim().commit({}, [])
    collect()
    assert (len(list(site.store.pages())), site.blobs()) == (100, {staged})


def test_a_long_scan_resumes_on_another_vm_and_spares_what_is_written_behind_it(
    app, site, clock, faults, monkeypatch
):
    monkeypatch.setattr("pilotfish.fleet.garbage.ROWS_PER_STEP", 2)
    monkeypatch.setattr("pilotfish.fleet.garbage.BLOBS_PER_STEP", 2)
    other, lease = Site(app, "b.test"), site.claim()
    kept = [site.upload() for _ in range(5)]
    for each in (site, site, other):
        each.upload()
    site.end_run(lease, *(site.row(number + 1, version(name)) for number, name in enumerate(kept)))
    other.end_run(other.claim())
    clock.skip(DAY)
    faults.rule = lambda call: clock.skip(20)  # so each tick has time for one step
    assert step(app)
    assert PROGRESS_BLOB in site.blobs()
    lease = site.claim()
    kept.append(site.upload())
    site.end_run(lease, site.row(0, version(kept[-1])))
    assert next(ticks for ticks in range(20) if not step(app)) > 5
    assert (site.blobs(), other.blobs()) == (set(kept), set())


def test_nothing_is_read_between_rounds_nor_of_a_domain_that_has_not_run(app, site, collect, faults):
    site.end_run(site.claim())
    collect()
    round_row = app.registry.control().collector
    faults.log.clear()
    Collector(app).step(round_row)
    assert not faults.log
    collect()
    assert not [call for call in faults.log if "Pilotfish" not in call.path]
    lease = site.claim()
    site.upload()
    site.end_run(lease)
    collect()
    assert not site.blobs()


def test_an_orphan_that_was_too_young_goes_in_the_next_round(site, collect, clock):
    clock.skip(DAY)
    lease, young = site.claim(), site.upload()
    site.end_run(lease)
    collect(after=60)
    assert site.blobs() == {young}
    collect()
    assert not site.blobs()


def test_a_domain_whose_rows_cannot_be_read_loses_nothing_and_holds_up_no_other(app, site, collect, freed):
    other, kept = Site(app, "b.test"), site.upload()
    site.end_run(site.claim(), Write("put", "1", {"Format": 99}))
    other.upload()
    other.end_run(other.claim())
    collect()
    assert (site.blobs(), other.blobs()) == ({kept}, set())
    assert [(line["event"], line["domain"]) for line in freed()] == [
        ("collection_failed", "a.test"),
        ("collected", "b.test"),
    ]


def test_given_up_alerts_are_shown_for_30_days(app, collect, freed):
    waiting = app.alerts.waiting
    waiting.write_all(
        Write("put", key, {"Address": "x"}) for key in ("given-up-1", "given-up-2", "0-waiting")
    )
    collect(after=100 * DAY)
    collect(after=29 * DAY)
    assert [each["count"] for each in app.alerts.undelivered([])] == [2]
    collect()
    assert [row.key for row in waiting.range("0", "~")] == ["0-waiting"]
    assert freed() == [{"event": "collected", "given_up_alerts": 2}]


@on_both_stores
def test_the_local_host_deletes_a_warc_file_once_its_last_version_has_left_the_history(idle_rig, web):
    rig, urls = idle_rig, [web.url("a", "/1"), web.url("a", "/2")]
    rig.settings |= {"collect_seconds": 1, "lease_seconds": 5}
    rig.start()

    def fetch(text, *urls):
        web.route("a", "*", text)
        rig.crawl(*urls, depth=0, blobs="warc", history=1)

    fetch("first", *urls)
    fetch("second", urls[0])
    fetch("third", urls[0])
    named = {rig.row(url).current.blob for url in urls}
    wait_until(lambda: rig.blobs(urls[0]) == named)
    assert [rig.body(url) for url in urls] == [b"third", b"first"]
