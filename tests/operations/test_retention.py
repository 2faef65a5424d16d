"""`keep`, purging single pages and old ones, and the pages that a crawl now excludes."""

import gzip
import json
import time

import pytest

from pilotfish import Client
from pilotfish.operations import page_removal
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.records.pages import PageRow, Told
from pilotfish.storage.records.versions import Version
from tests.support.rig import fetched, links, tree
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


def editions(web, host="a"):
    """A site of four pages, whose text follows the list that this returns."""
    edition = ["one"]
    web.route(host, "*", lambda hit: links("/1", "/2", "/3", title=f"page{hit.path[1:]}x {edition[0]}"))
    return edition


def stored_text(rig, url):
    store = rig.store(url)
    blobs = ((name, store.blob(name)) for name in rig.blobs(url))
    return b"".join(gzip.decompress(data) if name.endswith(".gz") else data for name, data in blobs).decode()


def numbers(rig, url):
    return [version.number for version in rig.row(url).versions]


def test_the_latest_version_the_baseline_and_an_addresss_own_are_never_too_old():
    versions = [
        Version(0, "", "", 0, number=number, problem="broken" * (number > 4)) for number in range(1, 7)
    ]
    row = PageRow("key", "", "", versions=versions, missed={"paused": Told(2)})
    assert [each.number for each in row.versions_before(1)] == [1, 3, 5]


def test_keep_drops_old_versions_at_a_check_that_finds_no_change_and_leaves_the_prices(rig, web):
    client, url = Client(rig.app), web.url("a")
    for price in (30, 20, 10):
        offer = {"@type": "Product", "name": "Kettle", "offers": {"price": price, "priceCurrency": "EUR"}}
        script = f'<script type="application/ld+json">{json.dumps(offer)}</script>'
        web.route("a", "/", f"{script}<h1>Kettle</h1><p>€{price}</p>")
        rig.crawl(url, every="1d", product=True, keep="1h")
    assert numbers(rig, url) == [1, 2, 3]
    rig.crawl(url, keep="1s")
    time.sleep(1)
    rig.crawl(url)
    assert numbers(rig, url) == [3] and len(rig.blobs(url)) == 1
    assert [point.price for point in rig.row(url).prices.points] == [30, 20, 10]

    assert list(rig.app.offers.ids_of("a.localhost"))
    client.purge_pages(url)
    assert not list(rig.app.offers.ids_of("a.localhost")) and rig.row(url).prices is None


@on_both_stores
@pytest.mark.parametrize("blobs", ["page", "warc"])
def test_purging_a_page_leaves_none_of_its_text_and_all_of_the_others(rig, web, blobs):
    client, url, edition = Client(rig.app), web.url("a"), editions(web)
    for edition[0] in ("one", "two"):
        rig.crawl(url, depth=1, every="1d", blobs=blobs)
    web.route("a", "/2", links(title="page2x three"))
    rig.crawl(url, history=2)
    rig.crawl(url)
    assert numbers(rig, url + "2") == [2, 3]  # so its first is in a WARC file that its row does not name
    cursor = list(client.changes())[-1]["cursor"]
    assert client.search("page2x") and "page2x" in json.dumps(rig.status()["events"])

    with pytest.raises(NotFoundError, match="nothing is stored"):
        client.purge_pages(url + "2", url + "unknown")
    counts = {"domains": ["a.localhost"], "pages": 1, "versions": 2}
    assert client.purge_pages(url + "2", dry_run=True) == counts and "page2x" in stored_text(rig, url)
    assert client.purge_pages(url + "2") == counts

    assert "page2x" not in stored_text(rig, url) + json.dumps(rig.status()["events"])
    assert b"page2x" not in rig.app.search_index.read_bytes() and not client.search("page2x")
    assert [(each["change"], each["url"]) for each in client.changes(cursor)] == [("removed", url + "2")]
    assert {page.url for page in client.pages()} == {url, url + "1", url + "3"}
    store = rig.store(url)
    assert [
        b"page1x " + word in store.body(each)
        for word, each in zip((b"one", b"two"), rig.row(url + "1").versions, strict=True)
    ] == [True, True]
    assert rig.domain_status(url)["pages"] == {"visited": 3, "skipped": 1}
    assert client.purge_pages(url + "2")["pages"] == 0


@pytest.mark.parametrize("step", ["_remove_page", "summary_columns"])
def test_a_purge_that_was_cut_short_breaks_no_row_and_can_be_repeated(rig, web, monkeypatch, step):
    client, url = Client(rig.app), web.url("a")
    editions(web)
    rig.crawl(url, blobs="warc")

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(page_removal, step, die)
        client.purge_pages(url + "2")
    assert all(rig.store(url).body(each) for row in rig.rows(url).values() for each in row.versions)
    client.purge_pages(url + "2")
    assert "page2x" not in stored_text(rig, url) and b"page3x" in rig.body(url + "3")


def test_a_purge_beside_a_running_crawl_costs_it_no_page(rig, web):
    url = tree(web, "a", 250, delay=0.02)
    rig.add(url, blobs="warc")
    wait_until(lambda: rig.row(url + "1"))
    Client(rig.app).purge_pages(url + "1")
    assert len(fetched(web)) < 250
    rig.wait_until_done()
    assert len(fetched(web)) == fetched(web).total() == 250
    assert (
        sum(bool(row.current and rig.store(url).body(row.current)) for row in rig.rows(url).values()) == 249
    )
    assert "a.localhost 1<" not in stored_text(rig, url)


def test_older_than_takes_old_pages_and_old_versions_but_no_watchs_baseline(rig, web):
    client, url, edition = Client(rig.app), web.url("a"), editions(web)
    for edition[0] in ("one", "two"):
        rig.crawl(url + "1", every="1d", blobs="warc")
        rig.crawl(url + "2", url + "3", depth=0, blobs="warc")
    assert client.purge("a.localhost", older_than="1h")["versions"] == 0
    time.sleep(3)
    rig.crawl(url + "3")
    assert client.purge("a.localhost", older_than="3s") == {
        "domains": ["a.localhost"],
        "pages": 1,
        "versions": 4,
    }
    assert [numbers(rig, url + path) for path in "123"] == [[2], [], [2]]
    assert "x one" not in stored_text(rig, url) and "page2x" not in stored_text(rig, url)
    for wrong in ("90", "", "soon"):
        with pytest.raises(InputError, match="90d"):
            client.purge("a.localhost", older_than=wrong)


def test_pages_that_a_crawl_now_excludes_are_not_exported_until_its_target_is_removed(rig, web):
    client, url = Client(rig.app), web.url("a")
    editions(web)
    rig.crawl(url)
    rig.crawl(url, exclude=["/2"])
    assert {page.url for page in client.pages()} == {url, url + "1", url + "3"}
    client.remove(url)
    assert len(list(client.pages())) == 4


def test_watching_a_crawled_front_page_leaves_the_export_whole(rig, web):
    editions(web)
    rig.crawl(web.url("a"))
    rig.crawl(web.url("a"), every="1h")
    assert len(list(Client(rig.app).pages())) == 4


def test_one_targets_keep_takes_nothing_of_anothers(rig, web):
    for edition in ("one", "two"):
        for part in "mn":
            web.route("a", f"/{part}/", links(f"/{part}/page", "/shared"))
            web.route("a", f"/{part}/page", edition)
        web.route("a", "/shared", edition)
        rig.crawl(web.url("a", "/n/"), depth=1, every="1h")
        rig.crawl(web.url("a", "/m/"), depth=1, every="1h", keep="1s")
        time.sleep(1)
    rig.crawl(web.url("a", "/m/"), web.url("a", "/n/"))
    assert [numbers(rig, web.url("a", path)) for path in ("/m/page", "/n/page", "/shared")] == [
        [2],
        [1, 2],
        [1, 2],
    ]


def test_purging_a_target_that_redirects_takes_its_content(rig, web):
    web.route("a", "/old", Reply(status=302, headers={"Location": "/new"}))
    web.route("a", "/new", "Private words")
    rig.crawl(web.url("a", "/old"), every="1h")
    assert Client(rig.app).purge_pages(web.url("a", "/old"))["versions"] == 1
    assert not rig.blobs(web.url("a"))


@pytest.mark.parametrize("action", ["purge", "pause"])
def test_a_watch_whose_destination_is_purged_or_paused_says_so_and_can_be_resumed(rig, web, action):
    client, url = Client(rig.app), web.url("a")
    web.route("a", "/", Reply(status=301, headers={"Location": web.url("b")}))
    web.route("b", "/", "Text")
    rig.crawl(url, every="2s")
    getattr(client, action)("b.localhost")
    wait_until(lambda: [each["state"] for each in client.targets(domain="a.localhost")] == ["paused"])
    rig.wait_until_done()
    seen = len(web.hits("b", "/"))
    client.resume(url)
    wait_until(lambda: len(web.hits("b", "/")) > seen)
