"""`changes` over a store that the lease holder's own code writes, a checkpoint at a time."""

import json
import random
import time
from itertools import count
from types import SimpleNamespace

import pytest

from pilotfish import Client, InputError, Page
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.operations.export import changes as candidates
from pilotfish.operations.export import cursors
from pilotfish.operations.export.changes import ChangeStream
from pilotfish.operations.purge import purge
from pilotfish.storage.records import journal
from pilotfish.storage.records.lease import Lease
from pilotfish.storage.records.packed import items_in
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.versions import Version
from pilotfish.storage.tables import new_token
from pilotfish.urls.url import parse_url
from tests.operations.export.stored import store_of
from tests.support.stores import on_both_stores


class Site:
    """A body is stored as the page's next version, and a number fails it with that HTTP status."""

    def __init__(self, app, domain="a.test"):
        self.app, self.store, self.blobs = app, store_of(app, domain), {}

    def commit(self, pages, kind="text/plain", history=30):
        lease = Lease(self.store.rows, "test", 60)
        state = DomainState(self.store, lease.rows, lease.state, self.app.settings)
        rows = {row.key: row for row in self.store.pages()}
        for path, body in pages.items():
            url = parse_url(f"http://{self.store.domain}/{path}")
            row = rows.get(url.key) or PageRow(url.key, url.normalised, url.href)
            row.status, row.http_status = ("failed", body) if isinstance(body, int) else ("visited", 200)
            if isinstance(body, str):
                if body not in self.blobs:
                    self.store.put_blob(self.blobs.setdefault(body, new_token()), body.encode(), kind)
                row.add_version(Version(1, body, kind, len(body), self.blobs[body]))
                del row.versions[:-history]
            state.put_page(row)
        state.stats.pages = {"visited": len(rows) + 1}
        state.take_checkpoint().commit(self.store, lease, release=True)
        self.app.inboxes.post({self.store.domain: []})  # so it is not taken to be at rest


def told(app, after=None, **options):
    changes = Client(app).changes(after, **options)
    return sorted((each["change"], each["url"].rpartition("/")[2]) for each in changes), changes.cursor


@on_both_stores
def test_only_main_content_counts_and_a_passing_failure_removes_nothing(app, cli):
    def page(text, footer):
        return f"<main><h1>Guide</h1><p>{text}</p></main><footer>{footer}</footer>"

    site, names = Site(app), ("same", "edited", "back", "gone", "down")
    site.commit({name: page(name, "2025") for name in names}, "text/html")
    site.commit({"feed": "<rss version='2.0'><channel><title>News</title></channel></rss>"}, "text/xml")
    first, cursor = told(app)
    assert first == sorted(("added", name) for name in names)

    site.commit({"edited": page("one", ""), "back": page("x", ""), "brief": page("x", "")}, "text/html")
    site.commit({name: page(name, "2026") for name in ("same", "back", "new")}, "text/html")
    site.commit({"edited": page("two", ""), "gone": 404, "down": 503, "brief": 410, "feed": 404}, "text/html")
    lines = [json.loads(line) for line in cli("changes", "--after", cursor, "--markdown").stdout.splitlines()]
    assert sorted((each["change"], each["url"], each["markdown"]) for each in lines) == [
        ("added", "http://a.test/new", "# Guide\n\nnew"),
        ("changed", "http://a.test/edited", "# Guide\n\ntwo"),
        ("removed", "http://a.test/gone", None),
    ]
    site.commit({"gone": 500})
    assert told(app, lines[-1]["cursor"]) == ([], lines[-1]["cursor"])
    site.commit({"gone": page("gone", "")}, "text/html")
    assert told(app, lines[-1]["cursor"])[0] == [("added", "gone")]


@pytest.mark.parametrize("history", [30, 1])
def test_a_reader_that_stops_anywhere_beside_a_crawl_ends_with_the_sites_content(app, monkeypatch, history):
    monkeypatch.setattr(candidates, "WINDOW", 7)
    monkeypatch.setattr(candidates, "_ROWS_AT_ONCE", 3)
    monkeypatch.setattr(cursors, "_LONGEST_INLINE", 70)
    chance, texts, truth, index, cursor = random.Random(history), count(), {}, {}, None
    sites = [Site(app, f"{name}.test") for name in "abc"]

    def crawl(site, size):
        pages = {
            each: chance.choice([404, 503, *[f"text {next(texts)}"] * 4])
            for each in chance.sample(range(12), size)
        }
        site.commit(pages, history=history)
        truth.update(
            {f"http://{site.store.domain}/{path}": body for path, body in pages.items() if body != 503}
        )

    def take(change):
        url = change["url"]
        assert (url in index) == (change["change"] != "added")
        assert history == 1 or index.get(url) != change["markdown"]
        index[url] = change["markdown"]
        if change["change"] == "removed":
            del index[url]
        return change["cursor"]

    for site in sites[:2]:
        crawl(site, 12)
    for _ in range(8):
        for _, change in zip(
            range(chance.choice([1, 3, 9])), ChangeStream(app, cursor, (), markdown=True), strict=False
        ):
            cursor = take(change)
            if chance.random() < 0.4:
                crawl(chance.choice(sites), 4)
    for change in ChangeStream(app, cursor, (), markdown=True):
        cursor = take(change)
    assert index == {url: body for url, body in truth.items() if body != 404}
    assert told(app, cursor)[0] == []


def test_a_checkpoint_that_is_half_applied_is_neither_missed_nor_told_twice(app, monkeypatch):
    site, send, seen, cursor = Site(app), Lease._send, [], None

    def send_and_read(*arguments, **options):
        nonlocal cursor
        send(*arguments, **options)
        listed, resumed = told(app)
        assert len(listed) in (1, 111)
        cursors_given.append((len(listed), resumed))
        changes, cursor = told(app, cursor)
        seen.extend(changes)

    cursors_given = []
    site.commit({"first": "text"})
    monkeypatch.setattr(Lease, "_send", send_and_read)
    monkeypatch.setattr(
        "pilotfish.operations.export.changes.stored_page", lambda *_: Page("", b"text", "text/plain")
    )
    site.commit(dict.fromkeys(range(110), "text"))
    assert len(seen) == len(set(seen)) == 111 and len(cursors_given) > 3
    assert all(listed + len(told(app, each)[0]) == 111 for listed, each in set(cursors_given))


def test_it_costs_by_the_changes_and_refuses_a_cursor_that_the_journal_has_outgrown(app, monkeypatch):
    monkeypatch.setattr(journal, "FEWEST_KEPT", 0)
    monkeypatch.setattr(journal, "KEPT_PER_PAGE", 1)
    site = Site(app)
    site.commit({"first": "text"})
    oldest = told(app)[1]
    for body in ("one", 404, "two", 404):
        site.commit(dict.fromkeys(range(200), body))
    recent = told(app)[1]
    site.commit({7: "three"})
    app.meter.drain()
    assert told(app, recent)[0] == [("added", "7")]
    assert app.meter.drain()["rows_read"] < 10
    with pytest.raises(InputError, match=r"too old: the changes of a\.test are no longer kept"):
        told(app, oldest)
    assert len(list(site.store.rows.starting_with("~~journal-"))) == 1  # of three


def test_domains_and_bad_cursors(app):
    Site(app).commit({"old": "text"})
    Site(app, "b.test").commit({"other": "text"})
    listed, of_a = told(app, domain="a.test")
    assert listed == [("added", "old")]
    listed, of_both = told(app, of_a)
    assert listed == [("added", "other")]

    for bad in ("yesterday", of_both[:-1], cursors.sealed("ixyz")):
        with pytest.raises(InputError, match="cursor"):
            told(app, bad)
    with pytest.raises(InputError, match="too old: it was made more than 90 days ago"):
        told(app, cursors.sealed("s20200101abc"))
    with pytest.raises(InputError, match="nothing is stored"):
        told(app, domain="c.test")


@on_both_stores
@pytest.mark.parametrize("longest_inline", [200, 20])
def test_a_purged_domain_is_one_change_and_the_others_go_on(app, monkeypatch, longest_inline):
    def since(cursor, **options):
        return [
            (each["change"], each.get("url", each["domain"]), each["cursor"])
            for each in Client(app).changes(cursor, **options)
        ]

    monkeypatch.setattr(cursors, "_LONGEST_INLINE", longest_inline)
    for name in ("a.test", "b.test", "c.test"):
        Site(app, name).commit({"old": "text"})
    cursor = told(app)[1]
    purge(app, ["a.test", "b.test"])
    assert since(cursor, domain="c.test") == []
    for name in ("b.test", "c.test"):
        Site(app, name).commit({"new": "text"})
    found = since(cursor)
    assert [each[:2] for each in found] == [
        ("purged", "a.test"),
        ("purged", "b.test"),
        ("added", "http://b.test/new"),
        ("added", "http://c.test/new"),
    ]
    for number, (*_, reached) in enumerate(found, 1):
        assert since(reached) == found[number:]

    # One that stopped part of the way through a domain that is then purged.
    purge(app, ["c.test"])
    assert [each[:2] for each in since(found[2][2])] == [("purged", "c.test")]


@on_both_stores
def test_a_poll_stores_only_the_heads_that_moved(app, monkeypatch):
    monkeypatch.setattr(cursors, "_MOST_UPDATES", 4)
    sites = [Site(app, f"site{number}.test") for number in range(20)]
    for site in sites:
        site.commit({"first": "text"})
    given = [told(app)[1]]
    for number, site in enumerate(sites[:6]):
        site.commit({number: "text"})
        changes, cursor = told(app, given[-1])
        assert changes == [("added", str(number))] and told(app, cursor) == ([], cursor)
        given.append(cursor)
    stored = app.store.shared("cursors").range("0", "~")
    assert sorted(len(items_in(row)) for row in stored) == [1, 1, 1, 1, 1, 20, 20]
    for number, cursor in enumerate(given):
        assert told(app, cursor)[0] == [("added", str(later)) for later in range(number, 6)]


def test_a_stored_cursor_that_is_polled_does_not_expire(app, monkeypatch):
    monkeypatch.setattr(cursors, "_LONGEST_INLINE", 20)
    Site(app).commit({"first": "text"})
    first = cursor = told(app)[1]
    for now in [time.time() + days * 86_400 for days in (89, 178, 267)]:
        monkeypatch.setattr(cursors, "time", SimpleNamespace(**vars(time) | {"time": lambda now=now: now}))
        changes, cursor = told(app, cursor)
        assert changes == [] and told(app, cursor)[1] == cursor
    with pytest.raises(InputError, match="more than 90 days"):
        told(app, first)


def test_a_stored_soft_404_is_no_document(app, cli):
    missing = "<title>404: This page could not be found</title><h1>404</h1>"
    article = "<title>What a 404 means</title><h1>What a 404 means</h1><p>The page could not be found."
    Site(app).commit({"missing": missing, "article": article}, "text/html")
    assert told(app)[0] == [("added", "article")]
    lines = cli("export", "--unique").stdout.splitlines()
    assert [json.loads(line)["url"] for line in lines] == ["http://a.test/article"]
