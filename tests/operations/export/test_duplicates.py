import json

import pytest

from pilotfish.operations.export.duplicates import Facts, originals
from tests.operations.export.stored import put_page, records
from tests.support.stores import on_both_stores

TEXTS = {"list": "red blue green mug bowl", "reds": "red mug", "blues": "blue bowl"}


def duplicates(*pages):
    """Each is a path, its content, and the paths that it names as canonical and redirects to."""
    facts = [
        Facts(f"http://a.test{path}", content, *(each and f"http://a.test{each}" for each in named))
        for path, content, *named in pages
    ]
    texts = {page.url: TEXTS.get(page.content, page.content) for page in facts}
    found = originals(facts, lambda url: set(texts[url].split()), {})
    return {url.removeprefix("http://a.test"): of.removeprefix("http://a.test") for url, of in found.items()}


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([("/index.html", "home"), ("/", "home")], {"/index.html": "/"}),
        ([("/a", "text", "/long"), ("/long", "text")], {"/a": "/long"}),
        ([("/print", "other", "/a"), ("/a", "text"), ("/copy", "other")], {"/print": "/a", "/copy": "/a"}),
        ([("/print", "other", "/old"), ("/old", "", "", "/a"), ("/a", "text")], {"/print": "/a"}),
        ([("/a", "one", "/b"), ("/b", "two", "/c"), ("/c", "three")], {"/a": "/c", "/b": "/c"}),
        ([("/a", "one", "/b"), ("/b", "two", "/a")], {"/b": "/a"}),
        ([("/l", "list"), ("/l?a", "reds", "/l"), ("/l?b", "blues", "/l")], {"/l?a": "/l", "/l?b": "/l"}),
        ([("/a", "one", "/missing"), ("/b", "two", "/gone"), ("/gone", "")], {}),
        ([("/", "home"), ("/a", "one", "/"), ("/index.html", "home", "/")], {"/index.html": "/"}),
        ([("/x.php", "home"), ("/x.php?id=1", "one", "/x.php"), ("/x.php?id=2", "two", "/x.php")], {}),
        ([("/l", "list"), ("/a", "reds", "/l"), ("/b", "blues", "/l"), ("/c", "mug", "/l")], {}),
        ([("/l", "list"), ("/l?page=2", "reds", "/l")], {}),
    ],
)
def test_what_repeats_another_page_and_which_canonicals_are_not_believed(pages, expected):
    assert duplicates(*pages) == duplicates(*reversed(pages)) == expected


@on_both_stores
def test_unique_gives_each_document_once(app, cli):
    def page(text, footer="", canonical=""):
        return f'<link rel="canonical" href="{canonical}"><main><p>{text}</p></main><footer>{footer}</footer>'

    put_page(app, "http://a.test/", page("Welcome to the pottery"))
    put_page(app, "http://a.test/index.html", page("Welcome to the pottery", "Another footer"))
    put_page(app, "http://mirror.test/", page("Welcome to the pottery"))
    put_page(app, "http://a.test/mugs", page("red mug, blue mug and green mug"))
    for colour in ("red", "blue"):
        put_page(app, f"http://a.test/mugs?colour={colour}", page(f"{colour} mug", canonical="/mugs"))
    put_page(app, "http://a.test/map.xml", "<urlset><url><loc>/</loc></url></urlset>", kind="text/xml")
    put_page(app, "http://a.test/feed", "<rss><channel><title>News</title></channel></rss>", kind="text/xml")
    put_page(app, "http://a.test/moved", page("Was here"), status="redirected", redirect_url="http://a.test/")
    put_page(app, "http://a.test/gone", page("Was there"), status="failed", http_status=404)
    for name in ("one", "two"):
        put_page(app, f"http://a.test/{name}.png", b"\x89PNG\0" + name.encode(), kind="image/png")

    assert {
        each["url"]: each["duplicate_of"] for each in records(app, text=True) if each["duplicate_of"]
    } == {
        "http://a.test/index.html": "http://a.test/",
        "http://mirror.test/": "http://a.test/",
        "http://a.test/mugs?colour=red": "http://a.test/mugs",
        "http://a.test/mugs?colour=blue": "http://a.test/mugs",
    }
    unique = [json.loads(line)["url"] for line in cli("export", "--unique").stdout.splitlines()]
    assert sorted(unique) == [f"http://a.test/{path}" for path in ("", "mugs", "one.png", "two.png")]
