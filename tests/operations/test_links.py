"""Finding broken links."""

import json
import socket

import pytest

from pilotfish.entry.client import Client
from pilotfish.extract.page import Page
from pilotfish.extract.references import read_references
from pilotfish.fetch.browser.chromium import find_chromium
from pilotfish.operations.links import check_links
from pilotfish.runtime.errors import NotFoundError
from tests.entry.cli.running import Cli
from tests.support.rig import fetched, links
from tests.support.stores import on_both_stores
from tests.support.web import Reply

PICTURE = Reply(b"GIF89a", content_type="image/gif")
NOINDEX = "<meta name=robots content=noindex>"


def moved(to):
    return Reply(status=301, headers={"Location": to})


def serve(web, host, pages):
    for path, reply in pages.items():
        web.route(host, path, reply)
    return web.url(host)


def found(report, health, site):
    return {each["url"].removeprefix(site[:-1]): each["reason"] for each in report[health]}


@on_both_stores
def test_each_fault_is_reported_once_with_every_page_that_has_it(rig, web, storage):
    assets = '<img src=/lost.png srcset="/a,b.gif 2x, /lost-3x.png 3x"><script src=/lost.js></script>'
    anchors = (
        "/guide#here /guide#caf%C3%A9 /guide#old /guide#top /guide#:~:text=a /guide#nowhere /moved#gone #own"
    )
    site = serve(
        web,
        "a",
        {
            "/": links(*anchors.split(), "/gone", "/dead-end", "http://exa mple/", "mailto:a@b.test")
            + links("htps://b.test/", "httsp://b.test/", "ftp://b.test/", "ssh://b.test/", "tel:123")
            + assets,
            "/guide": links("/gone#part", "/#own")
            + "<p id=here><p id=café><a name=old></a><link rel=stylesheet href=/site.css><img src=/lost.png>"
            + "<img src=/page.png><link rel=preconnect href=/socket>",
            "/moved": moved("/guide"),
            "/dead-end": moved("/gone"),
            "/a,b.gif": PICTURE,
            "/page.png": links(title="Home"),
            "/site.css": Reply(
                "@import 'lost.css'; /* url(no.png) */ a{b:url(a,b.gif)}", content_type="text/css"
            ),
        },
    )
    rig.crawl(site)
    report = Client(rig.app).links("a.localhost")
    assert found(report, "broken", site) == {
        "/#own": "no such anchor",
        "/dead-end": f"HTTP 404 at {site}gone",
        "/gone": "HTTP 404",
        "/guide#nowhere": "no such anchor",
        "/lost-3x.png": "HTTP 404",
        "/lost.css": "HTTP 404",
        "/lost.js": "HTTP 404",
        "/lost.png": "HTTP 404",
        "/moved#gone": "no such anchor",
        "/page.png": "a page came in place of the image",
        "htps://b.test/": "not a valid URL",
        "httsp://b.test/": "not a valid URL",
        "http://exa mple/": "not a valid URL",
    }
    pages = {each["url"]: each["found_on"] for each in report["broken"]}
    assert pages[f"{site}gone"] == pages[f"{site}lost.png"] == pages[f"{site}#own"] == [site, f"{site}guide"]
    assert pages[f"{site}lost.css"] == [f"{site}site.css"]
    assert report["unknown"] == [] and set(fetched(web).values()) == {1}

    with Cli(rig.folder, storage) as cli:
        cli.env["PILOTFISH_ALLOW_NETWORKS"] = "127.0.0.0/8"
        printed = cli("links", "a.localhost", "--json", status=1).stdout
    assert [json.loads(line) for line in printed.splitlines()] == report["broken"]


def test_what_the_crawl_did_not_reach_is_checked_at_its_pace(rig, web):
    site = serve(
        web,
        "a",
        {
            "/": links("/deep#yes", "/deep#no", "/gone", "/loop", "/private/x", "/app#state"),
            "/deep": "<h1 id=yes>Deep</h1>",
            "/app": "<div id=app></div><script>start()</script>",
            "/loop": moved("/round"),
            "/round": moved("/loop"),
            "/robots.txt": Reply("User-agent: *\nDisallow: /private", content_type="text/plain"),
        },
    )
    rig.crawl(site, depth=0, delay=0.05)
    web.log.clear()
    report = check_links(rig.app, site)
    assert found(report, "broken", site) == {
        "/deep#no": "no such anchor",
        "/gone": "HTTP 404",
        "/loop": "redirect loop",
    }
    assert found(report, "unknown", site) == {"/private/x": "disallowed by robots.txt"}
    assert report["warnings"] == ["the links of 2 pages were not read: the crawl did not store them"]
    hits = web.hits("a")
    assert len(hits) == 6 and hits[-1].ended - hits[0].ended > 4 * 0.05


def test_other_sites_are_asked_only_on_request_and_their_refusals_are_unknown(rig, web):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        outside = [
            closed,
            *(web.url(host, "/x") for host in ("gone", "forbidden")),
            web.url("app", "/x#part"),
        ]
        limited = [web.url("limited", f"/{number}") for number in range(5)]
        site = serve(web, "a", {"/": links(*outside, *limited, "/out"), "/out": moved(web.url("gone", "/y"))})
        web.route("forbidden", "/x", Reply(status=403))
        web.route("app", "/x", "<p>No such part</p>")
        web.route("limited", "*", Reply(status=429, headers={"Retry-After": "3600"}))
        web.route("limited", "/robots.txt", Reply(status=404))
        rig.crawl(site, depth=0, headers={"X-Key": "secret"})

        report = check_links(rig.app, site)
        assert report["broken"] == report["unknown"] == [] and {hit.host for hit in web.hits()} == {
            "a.localhost"
        }
        report = check_links(rig.app, site, external=True)
    assert [each["url"] for each in report["broken"]] == [closed, f"{site}out", outside[1]]
    assert [each["url"] for each in report["unknown"]] == sorted([*outside[2:], *limited])
    assert fetched(web, "limited") == {"/0": 1}
    assert {hit.host for hit in web.hits() if "x-key" in hit.headers} == {"a.localhost"}


def test_the_guard_holds_for_links_to_other_hosts(idle_rig, web):
    idle_rig.settings["allow_networks"] = "127.0.0.2/32"
    idle_rig.start()
    inside = web.url("127.0.0.3", "/admin")
    site = serve(web, "127.0.0.2", {"/": links(inside)})
    idle_rig.crawl(site)
    report = check_links(idle_rig.new_app("checker"), site, external=True)
    assert [each["url"] for each in report["unknown"]] == [inside] and not web.hits("127.0.0.3")


@pytest.mark.parametrize("head", ["", NOINDEX])
def test_with_a_users_rights_no_link_that_acts_is_asked_for(rig, web, head):
    page = (
        head
        + links("/logout", "/gone", "/finalise")
        + '<a href="/thing/1" data-method="delete">Away</a><img src=/logo.gif>'
    )
    site = serve(
        web,
        "a",
        {"/": page, "/logo.gif": lambda hit: PICTURE if "cookie" in hit.headers else Reply(status=404)},
    )
    rig.crawl(site, headers={"Cookie": "session=1"}, exclude="/finalise")
    report = check_links(rig.app, site)
    assert [*found(report, "broken", site)] == ["/gone"]
    assert [*found(report, "unknown", site)] == ["/finalise", "/logout", "/thing/1"]
    assert fetched(web).keys() == {"/", "/gone", "/logo.gif"}


def test_pages_that_noindex_kept_out_of_storage_are_read_too(rig, web):
    """As on a staging site, where every page says so."""
    pages = {
        "/": NOINDEX + links("/guide#here", "/guide#nowhere", "/flaky"),
        "/guide": Reply(
            links("/gone") + "<p id=here><img src=/lost.png>", headers={"X-Robots-Tag": "noindex"}
        ),
        "/flaky": NOINDEX + links("/"),
    }
    site = serve(web, "a", pages)
    rig.crawl(site)
    web.route("a", "/flaky", Reply(status=403))
    web.log.clear()
    report = check_links(rig.app, site)
    assert {each["url"]: each["found_on"] for each in report["broken"]} == {
        f"{site}gone": [f"{site}guide"],
        f"{site}guide#nowhere": [site],
        f"{site}lost.png": [f"{site}guide"],
    }
    assert (report["pages"], report["warnings"]) == (2, ["the links of 1 page were not read: HTTP 403"])
    assert fetched(web) == {"/": 1, "/guide": 1, "/flaky": 1, "/lost.png": 1}

    serve(web, "a", dict.fromkeys(pages, Reply(status=403)))
    with pytest.raises(NotFoundError, match="the links of 3 pages were not read: HTTP 403"):
        check_links(rig.app, site)


def test_a_page_that_a_strangers_crawl_reached_is_not_fetched_if_its_link_acts(rig, web):
    votes = "".join(f'<a href="/vote-{number}" data-method="post">Up</a>' for number in range(8))
    web.route("a", "*", NOINDEX + links("/"))
    site = serve(web, "a", {"/": NOINDEX + links("/old"), "/old": moved("/forum"), "/forum": NOINDEX + votes})
    rig.crawl(site)
    rig.crawl(site, headers={"Cookie": "session=1"})
    report = check_links(rig.app, site)
    with_rights = {hit.path for hit in web.hits() if "cookie" in hit.headers} - {"/robots.txt"}
    assert (with_rights, report["pages"], len(report["unknown"])) == ({"/", "/old", "/forum"}, 2, 8)


def test_a_users_rights_are_not_used_on_what_only_a_stranger_reached_or_another_target_excludes(rig, web):
    pages = {
        "/": "<a href=/item>Delete</a>" + links("/payroll/go", "/jobs"),
        "/item": "<p>Really? <a href=/yes rel=nofollow>Yes</a>",
        "/jobs": links("/payroll/go"),
    }
    site, rights = serve(web, "a", pages), {"headers": {"Cookie": "session=1"}}
    rig.crawl(site, exclude="/payroll/")
    rig.crawl(site, **rights)
    for number in range(12):  # so that one of them is read before the crawl's pages
        web.route("a", f"/watch{number}", links("/payroll/go"))
    rig.crawl(*(f"{site}watch{number}" for number in range(12)), every="1d", **rights)
    report = check_links(rig.app, site)
    assert fetched(web).keys().isdisjoint({"/yes", "/payroll/go"}) and fetched(web)["/item"] == 1
    assert "1 page were not read: they are from before a login" in report["warnings"][0]


def test_a_link_that_logs_out_or_has_a_token_is_not_asked_for_once_its_user_has_gone(rig, web):
    site = serve(web, "a", {"/": links("/logout?sid=1", "/go?sectok=abc", "/plain")})
    rig.crawl(site, every="1d", headers={"Cookie": "session=1"})
    Client(rig.app).remove(site)
    rig.wait_until_done()
    check_links(rig.app, site)
    assert fetched(web).keys() == {"/", "/plain"}


def test_what_a_stranger_was_answered_does_not_stand_for_a_user(rig, web):
    pages = {
        "/": links("/old"),
        "/old": lambda hit: Reply(status=404) if "cookie" in hit.headers else moved("/"),
        "/mine": links("/old"),
    }
    site = serve(web, "a", pages)
    rig.crawl(site)
    rig.crawl(f"{site}mine", every="1d", headers={"Cookie": "session=1"})
    assert found(check_links(rig.app, site), "broken", site) == {"/old": "HTTP 404"}


def test_each_page_is_asked_for_as_its_own_target_would(rig, web):
    def private(reply):
        return lambda hit: reply if "cookie" in hit.headers else moved("/public")

    pages = {
        "/public": NOINDEX + "<p>Sign in",
        "/app": private(NOINDEX + "<img src=/lost.png>"),
        "/lost.png": private(Reply(status=404)),
    }
    site = serve(web, "a", pages)
    rig.crawl(f"{site}public")
    rig.crawl(f"{site}app", headers={"Cookie": "session=1"})
    report = check_links(rig.app, site)
    assert (found(report, "broken", site), report["warnings"]) == ({"/lost.png": "HTTP 404"}, [])
    web.route("a", "/app", moved("/public"))
    assert check_links(rig.app, site)["warnings"] == ["the links of 1 page were not read: they now redirect"]


@pytest.mark.skipif(not find_chromium(), reason="chromium is not on the PATH")
def test_a_rendered_crawls_unstored_pages_are_rendered(rig, web):
    script = "<script>document.body.innerHTML += '<p id=made><a href=/gone>Gone</a>'</script>"
    site = serve(web, "a", {"/": NOINDEX + links("/#made", "/faq#never") + script, "/faq": "<p>Answers"})
    rig.crawl(site, wait_for="#made", exclude="/faq")
    assert found(check_links(rig.app, site), "broken", site) == {
        "/faq#never": "no such anchor",
        "/gone": "HTTP 404",
    }


def test_a_domain_with_no_page_is_not_called_sound(rig, web):
    rig.crawl(web.url("a"))
    with pytest.raises(NotFoundError, match="crawl it first"):
        check_links(rig.app, "a.localhost")


def test_references_follow_the_base_and_leave_out_what_is_no_request():
    html = """<base href="/docs/"><a href="a#b">x</a><a href="javascript:go()">x</a><img src="data:,x">
        <video poster=p.jpg><source src=v.mp4></video><p style="background: URL( 'b.png' )">
        <style>a { content: "url(no.png)"; fill: url(#gradient) }</style>
        <!-- <a href=old> --><link rel=ICON href=i>"""
    kinds = read_references(Page("http://a.test/", html.encode(), "text/html")).kinds
    assert {url.removeprefix("http://a.test/docs/"): kind for url, kind in kinds.items()} == {
        "a#b": "link",
        "p.jpg": "image",
        "v.mp4": "link",
        "b.png": "link",
        "i": "image",
    }
