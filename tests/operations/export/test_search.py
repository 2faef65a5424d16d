"""`search` over a store that the lease holder's own code writes, a checkpoint at a time."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pilotfish import Client, InputError
from pilotfish.context import AppContext
from pilotfish.operations.fulltext import ranking, updating
from pilotfish.operations.purge import purge
from pilotfish.operations.search import search
from pilotfish.storage.records import journal
from tests.entry.http.hosting import HttpHost
from tests.operations.export.test_changes import Site
from tests.support.stores import location_of, on_both_stores

HTML = "text/html; charset=utf-8"
GUIDE = """<main><h1>Kettles</h1><p>They boil water.</p><h2>Descaling</h2>
<p>Use <b>vinegar</b> or <a href="/acid">citric acid</a>, as <code>os.path.join(*a_b)</code> can't.</p></main>
<footer>Colophon</footer>"""


@pytest.fixture
def app(storage, tmp_path):
    return AppContext(location_of(storage), {}, local=True, data_folder=tmp_path / ".pilotfish")


def found(app, query, **options):
    return [each["url"].rpartition("/")[2] for each in Client(app).search(query, **options)]


def pages_indexed_by_a_search(app):
    counts = []
    search(app, "any", seconds=None, on_progress=counts.append)
    return sum(counts)


def numbered(count):
    return {number: f"common word{number}" for number in range(count)}


@on_both_stores
def test_the_best_passage_is_given_as_plain_text_with_its_headings(app, cli):
    Site(app).commit({"guide": GUIDE, "other": "<p>Pickle it in vinegar.", "none": "<p>Tea"}, HTML)
    query = "How do I descale with vinegar?"
    first, second = results = Client(app).search(query)
    assert (first["url"], first["domain"], first["heading"]) == (
        "http://a.test/guide",
        "a.test",
        "Kettles > Descaling",
    )
    assert first["snippet"] == "Use vinegar or citric acid, as os.path.join(*a_b) can't."
    assert first["score"] > second["score"] and second["url"] == "http://a.test/other"
    assert [json.loads(line) for line in cli("search", query, "--json").stdout.splitlines()] == results
    assert found(app, "colophon") == found(app, "test") == []  # the footer, and a link's address
    assert b"nor are pages that say noindex" in cli("search", "colophon").stderr
    assert found(app, "vinegar kettles", limit=1) == ["guide"]


@on_both_stores
def test_the_index_follows_changes_and_reads_only_those(app):
    site = Site(app)
    site.commit({"kept": "apple", "edited": "apple", "gone": "apple", "down": "apple"})
    assert (pages_indexed_by_a_search(app), pages_indexed_by_a_search(app)) == (4, 0)
    site.commit({"edited": "pear", "gone": 404, "down": 503, "new": "pear"})
    assert pages_indexed_by_a_search(app) == 3
    assert (sorted(found(app, "apple")), sorted(found(app, "pear"))) == (["down", "kept"], ["edited", "new"])


def test_with_nothing_changed_many_domains_cost_one_call(rig, web):
    web.route("*", "/", "<p>apple")
    client = Client(rig.app)
    client.add(*(web.url(f"site{number}") for number in range(12)), delay=0)
    rig.wait_until_done()
    rig.close()
    assert len(client.search("apple", limit=20)) == 12
    rig.app.meter.drain()
    assert len(client.search("apple", limit=20)) == 12
    assert rig.app.meter.drain()["calls.table"] == 1


def test_one_domain_is_searched_and_indexed_alone(app):
    for name in ("a", "b", "c"):
        Site(app, f"{name}.test").commit({name: "apple"})
    assert found(app, "apple", domain="https://www.B.test/x") == ["b"]
    assert pages_indexed_by_a_search(app) == 2
    assert found(app, "apple", domain="b.test") == ["b"]
    with pytest.raises(InputError, match="nothing is stored"):
        found(app, "apple", domain="d.test")


def test_any_text_is_a_query(app):
    Site(app).commit({"guide": GUIDE}, HTML)
    operators = ['"vinegar', "vinegar AND NOT", "NEAR(vinegar", "-vinegar*", "^vinegar", "x: vinegar"]
    odd = [
        "vinegar\0",
        "\ud800vinegar",
        "VINÉGAR",
        "\uff56inegar",
        "os.path.join()",
        "vinegar " + "y " * 10**6,
    ]
    for query in (*operators, *odd, "vinegar'; --", "they"):
        assert found(app, query) == ["guide"], query[:20]
    for query in ("", " ", '"', "*", "()", "NOT AND", "🙂", "x" * 10**6, "茶" * 10**5, "path.os", "½"):
        assert found(app, query) == [], query[:20]


def test_chinese_japanese_and_korean_are_found_inside_sentences(app):
    pages = {
        "zh": "如何用Python读取配置文件。",
        "ja": "東京のデータベースを設定する。",
        "ko": "서울에서 만나요",
    }
    Site(app).commit({name: f"<p>{text}" for name, text in pages.items()}, HTML)
    for query, name in {"配置": "zh", "怎样读取文件": "zh", "python": "zh", "京": "ja", "서울": "ko"}.items():
        assert [each["snippet"] for each in Client(app).search(query)] == [pages[name]]
    assert found(app, "データベースの設定方法") == found(app, "ﾃﾞｰﾀ") == ["ja"]
    assert found(app, "京東") == []


def test_a_rare_word_is_ranked_however_common_the_others_are(app, monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_SCORED", 3)
    Site(app).commit(numbered(20))
    assert {found(app, f"common absent word{number}")[0] for number in range(20)} == set(map(str, range(20)))


def test_a_page_cannot_steer_the_terminal(app, cli):
    Site(app).commit({"page": "apple \x1b[31m \x9b2J \u202e end"})
    for flags in ((), ("--json",)):
        printed = cli("search", "apple", *flags).stdout.decode()
        assert "end" in printed and printed.replace("\n", "").isprintable()


@on_both_stores
def test_a_purge_leaves_no_trace_in_the_index(app):
    secret = Site(app, "zanzibar.test")
    secret.commit({number: f"quokka number{number}" for number in range(60)})
    Site(app).commit({"stays": "apple"})
    assert found(app, "quokka")
    secret.commit({1: "wombat", 2: 404})
    assert found(app, "wombat") and b"zanzibar" in app.search_index.read_bytes()
    purge(app, ["zanzibar.test"])
    left = b"".join(file.read_bytes() for file in app.search_index.parent.iterdir())
    assert [word for word in (b"zanzibar", b"uokka", b"ombat", b"pple") if word in left] == [b"pple"]
    assert pages_indexed_by_a_search(app) == 0 and found(app, "apple quokka") == ["stays"]


@pytest.mark.azurite
def test_a_purge_from_another_machine_is_followed(app, storage):
    for name in ("a", "b"):
        Site(app, f"{name}.test").commit({name: "quokka"})
    assert len(found(app, "quokka")) == 2
    purge(AppContext(location_of(storage), {}), ["a.test", "b.test"])
    Site(app, "b.test").commit({"again": "apple"})
    assert found(app, "quokka apple") == ["again"] and b"uokka" not in app.search_index.read_bytes()


def test_a_purge_during_a_build_is_not_undone(app, monkeypatch):
    monkeypatch.setattr(updating, "_BATCH_SECONDS", 0)
    Site(app, "zanzibar.test").commit(numbered(5))

    def purge_once(_):
        if app.registry.domain("zanzibar.test"):
            purge(app, ["zanzibar.test"])

    assert search(app, "common", seconds=None, on_progress=purge_once)["results"] == []
    assert b"zanzibar" not in app.search_index.read_bytes()


@pytest.mark.azurite
def test_each_store_has_its_own_index(app, emulator):
    places = (location_of(emulator.fresh_connection()), app.data_folder)
    apps = [app, *(AppContext(place, {}, data_folder=app.data_folder) for place in places)]
    for number, each in enumerate(apps):
        Site(each).commit({number: "apple"})
    assert [found(each, "apple") for each in apps] == [["0"], ["1"], ["2"]]
    assert [pages_indexed_by_a_search(each) for each in apps] == [0, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"junk" * 5000,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        "DROP TABLE pages",
        "PRAGMA user_version = 99",
        "UPDATE domains SET cursor = 'junk', head = ''",
    ],
)
def test_a_damaged_index_is_rebuilt(app, damage):
    Site(app).commit(numbered(5))
    assert found(app, "word3") == ["3"]
    if callable(damage):
        app.search_index.write_bytes(damage(app.search_index.read_bytes()))
    else:
        with closing(sqlite3.connect(app.search_index)) as db:
            db.executescript(damage)
    assert found(app, "word3") == ["3"] and len(found(app, "common")) == 5


def test_a_cursor_that_is_too_old_rebuilds_its_domain(app, monkeypatch):
    monkeypatch.setattr(journal, "FEWEST_KEPT", 0)
    monkeypatch.setattr(journal, "KEPT_PER_PAGE", 0)
    site = Site(app)
    site.commit({"gone": "apple"})
    assert found(app, "apple") == ["gone"]
    site.commit({"gone": 404})
    for text in ("one", "two", "three", "four", "five", "six", "seven", "eight", "pear"):
        site.commit(dict.fromkeys(range(100), text))
    with pytest.raises(journal.Forgotten):
        journal.read_entries(site.store.rows, 1)
    assert found(app, "apple") == [] and len(found(app, "pear", limit=100)) == 100


def test_an_interrupted_build_goes_on(app, monkeypatch):
    monkeypatch.setattr(updating, "_BATCH_SECONDS", 0)
    Site(app).commit(numbered(10))

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(app, "common", on_progress=interrupt)
    partly = search(app, "common", seconds=0)
    assert partly["catching_up"] and len(partly["results"]) == 1
    assert pages_indexed_by_a_search(app) == 9
    whole = search(app, "common")
    assert not whole["catching_up"] and len(whole["results"]) == 10


def test_processes_that_build_at_once_index_each_page_once(app, cli):
    Site(app).commit(numbered(100))
    with ThreadPoolExecutor(3) as threads:
        runs = list(threads.map(lambda _: cli("search", "common", "--limit", 100, "--json"), range(3)))
    assert [len(run.stdout.splitlines()) for run in runs] == [100] * 3
    with closing(sqlite3.connect(app.search_index)) as db:
        assert db.execute("SELECT count(*) FROM passages").fetchone() == (100,)


@pytest.mark.azurite
def test_a_functions_host_says_what_to_use(storage):
    with HttpHost(AppContext(location_of(storage), {})) as host:
        response = host.call("GET", "search", params={"query": "apple"})
    assert response.status_code == 400 and "pilotfish search --account" in response.json()["error"]
