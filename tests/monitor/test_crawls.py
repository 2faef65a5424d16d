"""Watching a whole crawl, and what templates add to one."""

from pilotfish.operations.reextract import reextract
from tests.release.dump import dump
from tests.support.rig import fetched, links, tree
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply

PYTHON_TEMPLATE = """
def extract(page):
    if "boom" in page.text:
        raise ValueError("no price here")
    for node in page.css("i"):
        page.add_url(node.text())
    page.add_row("Items", "a/" + page.title, {"RowKey": "mine", "size": len(page.body)})
    page.add_blob("items", page.title + ".txt", page.text)
    return {"Status": "sold", "long": "x" * 50_000}
"""


@on_both_stores
def test_a_recrawl_reports_pages_added_changed_and_gone(rig, web, hook):
    pages = {
        "/": links("/same", "/edited", "/doomed"),
        "/same": "same",
        "/edited": "before",
        "/doomed": "here",
    }
    web.route("a", "*", lambda hit: pages.get(hit.path, Reply(status=404)))
    rig.crawl(web.url("a"), every="2s", depth=2, notify=hook.url)
    pages |= {"/new": "new", "/edited": "after" + links("/new"), "/doomed": Reply(status=410)}
    hook.wait_for(3)
    passes = fetched(web, "a")["/"]
    wait_until(lambda: fetched(web, "a")["/"] > passes + 1)
    assert sorted((alert["type"], alert["url"].rpartition("/")[2]) for alert in hook.alerts) == [
        ("page_added", "new"),
        ("page_changed", "edited"),
        ("page_gone", "doomed"),
    ]


def test_a_crawl_that_passes_by_does_not_hide_a_watched_pages_change(rig, web, hook):
    web.route("a", "/", links("/watched"))
    web.route("a", "/watched", "one")
    rig.crawl(web.url("a", "/watched"), every="1d", notify=hook.url)
    web.route("a", "/watched", "two")
    rig.crawl(web.url("a"))
    assert hook.wait_for(1)["diff"] == "- one\n+ two"


@on_both_stores
def test_a_python_template_adds_urls_rows_blobs_and_fields(rig, web):
    (rig.folder / "templates").mkdir()
    (rig.folder / "templates" / "items.py").write_text(PYTHON_TEMPLATE)
    web.route("a", "/", "<title>First</title><i>/2</i><a href=/linked>")
    web.route("a", "/2", "<title>Second</title><p>boom")
    rig.crawl(web.url("a"), depth=0, template="items")
    assert fetched(web) == {"/": 1, "/2": 1}
    store, rows = rig.store(web.url("a")), rig.rows(web.url("a"))
    assert store.fields(rows["/"].current) == {"Status": "sold", "long": "x" * 50_000}
    columns = store.rows.get(rows["/"].key)
    assert (columns["Status"], columns["Field_Status"]) == ("visited", "sold") and "Field_long" not in columns
    assert "no price here" in rows["/2"].template_error and b"boom" in rig.body(web.url("a", "/2"))
    items = dump(rig.storage)["tables"]["OutItems"]
    assert [(row["RowKey"], row["RowKey_"]) for row in items] == [("a%2FFirst", "mine")]
    assert store.account.blobs.get("out-items", "First.txt") == b"/2"


@on_both_stores
def test_reextract_mends_fields_and_reports_the_drop_that_a_redesign_hid(rig, web, hook, check):
    def template(css):
        rig.app.templates.save("shop", f'[fields.price]\ncss = "{css}"\ntype = "number"'.encode())

    template(".old")
    check("<p class=old>100", notify=hook.url, template="shop")
    check("<p class=new>80")
    template(".new")
    requests = len(web.hits("a"))
    assert reextract(rig.app, "a.localhost") == {"pages": 1, "changed": 1, "failed": 0}
    assert hook.wait_for(2)["fields"] == {"price": 80} and len(web.hits("a")) == requests
    check("<p class=new>80")
    assert hook.types == ["target_failing", "page_changed", "target_recovered"]


def test_a_crawls_first_real_pass_and_a_wider_reach_are_silent(rig, web, hook):
    url = tree(web, "a", 13)
    web.route("a", "/", Reply(status=403))
    rig.crawl(url, every="1d", depth=1, notify=hook.url)
    web.route("a", "/", links("/1", "/2"))
    for settings in ({}, {}, {"depth": 2}):
        rig.crawl(url, **settings)
    assert (
        len(rig.rows(url)) == 9
        and [event for event in rig.status()["events"] if "page_" in event["type"]] == []
    )


def test_a_page_is_gone_once_and_frees_its_place_under_the_cap(rig, web, hook):
    url = web.url("a")
    web.route("a", "*", "text")
    web.route("a", "/", links("/old", "/next"))
    rig.crawl(url, every="1d", depth=1, max_pages=2, notify=hook.url)
    for status in (404, 403, 404):
        web.route("a", "/old", Reply(status=status))
        rig.crawl(url)
    assert [event["type"] for event in rig.status()["events"]].count("page_gone") == 1
    assert rig.row(url + "next").status == "visited"


def test_a_selector_that_never_matched_a_page_gives_no_warning(rig, web):
    url = tree(web, "a", 4)
    rig.crawl(url)
    rig.crawl(url, select=".price")
    assert "target_failing" not in [event["type"] for event in rig.status()["events"]]


def test_a_template_reads_a_page_that_another_crawl_fetched_first(idle_rig, web):
    idle_rig.app.templates.save("titles", b'[fields.name]\ncss = "p"')
    web.route("a", "/", links("/p"))
    web.route("a", "/shop", Reply(links("/p"), delay=0.5))
    web.route("a", "/p", "<p>kettle")
    idle_rig.add(web.url("a"), concurrency=2)
    idle_rig.add(web.url("a", "/shop"), template="titles", concurrency=2)
    idle_rig.start()
    idle_rig.wait_until_done()
    assert idle_rig.story(web.url("a", "/p"))["fields"] == {"name": "kettle"} and fetched(web)["/p"] == 1


def test_a_page_that_says_noindex_is_not_new_when_its_crawl_becomes_a_watch(rig, web, hook):
    web.route("a", "/", "<a href=/hidden>Hidden</a>")
    web.route("a", "*", "<meta name=robots content=noindex><p>Words")
    rig.crawl(web.url("a"), depth=9)
    web.route("a", "/", "<a href=/hidden>Hidden</a> <a href=/new></a>")
    rig.crawl(web.url("a"), every="1d", depth=9, notify=hook.url)
    rig.wait_until_done()
    assert rig.row(web.url("a", "/hidden")).status == "visited"
    assert [each["url"] for each in hook.alerts if each["type"] == "page_added"] == [web.url("a", "/new")]
    assert any("Pages added: 1," in event["message"] for event in rig.status()["events"])
