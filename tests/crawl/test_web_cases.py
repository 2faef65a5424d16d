"""The web's oddities, through the whole crawl: what is requested, what is stored, and the reason given."""

import gzip
import zlib

import brotli
import pytest
from backports import zstd

from pilotfish.fetch.redirects import MAX_REDIRECTS
from pilotfish.operations.pages import stored_page
from tests.support.rig import fetched, links
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


def redirect(to, status=302, **headers):
    return Reply(status=status, headers={"Location": to, **headers})


def raw(data):
    return Reply(raw=lambda sock: sock.sendall(data))


def reasons(rig, url):
    return {path: (row.status, row.reason) for path, row in rig.rows(url).items()}


def test_links_are_requested_as_a_browser_would(rig, web):
    odd = ["/i.php?/t/7/&flag", "/a%252Fb", "/a%2Fb/100%"]
    invalid = ["http://[your-site]/", "http://a.test:80x/", "http://a.test:99999/", "mailto:x@a.test"]
    hrefs = [
        "x",
        " /spaced ",
        "\n/lined\n",
        *invalid,
        "/ok",
        *odd,
        "/f#a",
        "/f#b",
        "/old",
        "/ok?utm_source=x",
    ]
    web.route("a", "/d/p.html", '<base href="/v2/">' + links(*hrefs) + '<a rel="nofollow" href="/no">')
    web.route("a", "/old", redirect("/new/"))
    web.route("a", "/new/", links("x"))
    rig.crawl(web.url("a", "/d/p.html"))
    expected = ["/d/p.html", "/v2/x", "/spaced", "/lined", "/ok", *odd, "/f", "/old", "/new/", "/new/x"]
    assert fetched(web) == dict.fromkeys(expected, 1)
    skipped = rig.domain_status(web.url("a"))["skipped_links"]
    assert skipped == {"invalid URL": 3, "not http(s)": 1, "nofollow": 1}


@on_both_stores
def test_odd_host_names_get_their_own_tables(rig, web):
    hosts = {"bücher": "xn--bcher-kva", "faß": "xn--fa-hia", "my_shop.a": "my_shop.a"}
    page = links(*(f"http://{host}.localhost:{web.port}/" for host in hosts))
    web.route("a", "/", Reply(page, content_type="text/html; charset=utf-8"))
    rig.crawl(web.url("a"), scope="any")
    names = {f"{host}.localhost" for host in ("a", *hosts.values())}
    assert {hit.host for hit in web.hits(path="/")} == {domain.name for domain in rig.domains()} == names


def test_redirects(rig, web):
    routes = {
        "/latin": redirect("/caf\xe9"),
        "/utf8": redirect("/caf\xc3\xa9"),
        "/broken": redirect("http://[x/"),
        "/out": redirect(web.url("b")),
        "/loop": redirect("/loop2"),
        "/loop2": redirect("/loop"),
        "/meta": """<meta content="0; URL='/n'" http-equiv="Refresh">""",
        "/noscript": '<noscript><meta content="0; URL=/nojs" http-equiv="Refresh"></noscript>',
        "/reload": '<meta content="300" http-equiv="Refresh">',
        "/endless": lambda hit: redirect(hit.path + ("0" if "?" in hit.path else "?0")),
    }
    for path, reply in routes.items():
        web.route("a", path, reply)
    web.route("a", "/", links(*(path for path in routes if path != "/loop2")))
    rig.crawl(web.url("a"))
    assert {"/caf%E9", "/caf%C3%A9", "/n"} <= set(fetched(web)) and "/nojs" not in fetched(web)
    assert web.hits("b") == [] and set(fetched(web).values()) == {1}
    found = reasons(rig, web.url("a"))
    assert found["/broken"] == ("failed", "redirect to an unusable address: invalid URL")
    assert found["/out"] == ("redirected", "not followed: out of scope")
    assert found["/loop2"] == ("failed", "redirect loop")
    assert found["/endless?" + "0" * MAX_REDIRECTS] == ("failed", "too many redirects")
    assert [found[path][0] for path in ("/meta", "/noscript", "/reload")] == [
        "redirected",
        "visited",
        "visited",
    ]


def test_a_target_that_redirects_to_www_is_crawled_there_by_its_own_robots(rig, web):
    www = "www.a.localhost"
    web.route("a", "/", redirect(web.url(www), 301))
    web.route(www, "/robots.txt", "User-agent: *\nDisallow: /no")
    web.route(www, "/", links("/yes", "/no"))
    rig.crawl(web.url("a"))
    assert set(fetched(web, www)) == {"/", "/yes"} and len(rig.domains()) == 1
    assert rig.story(web.url(www, "/no"))["reason"] == "disallowed by robots.txt"


@on_both_stores
def test_a_cookie_wall_is_passed_and_cookies_outlast_the_slice(rig, web):
    wall = redirect("/", **{"Set-Cookie": "seen=1"})
    web.route("a", "/", lambda hit: links("/b") if "cookie" in hit.headers else wall)
    rig.crawl(web.url("a"))
    assert rig.row(web.url("a")).status == "visited" and fetched(web) == {"/": 2, "/b": 1}
    rig.crawl(web.url("a", "/later"), web.url("b"))
    assert web.hits("a", "/later")[0].headers["cookie"] == "seen=1"
    assert "cookie" not in web.hits("b", "/")[0].headers


def test_headers_go_to_the_targets_own_origin_only(idle_rig, web):
    idle_rig.settings["secret_key"] = "s3cret"
    idle_rig.start()
    web.route("a", "/", redirect(web.url("b")))
    web.route("a", "/start", links(web.url("www.a.localhost"), web.url("c")))
    headers = {"Authorization": "Bearer t", "Cookie": "c=1", "X-Api-Key": "${PILOTFISH_SECRET_KEY}"}
    idle_rig.crawl(web.url("a"), web.url("a", "/start"), headers=headers, scope="any")
    assert web.hits("a", "/")[0].headers["x-api-key"] == "s3cret"
    others = [hit for hit in web.log if hit.host != "a.localhost"]
    assert {hit.host for hit in others} == {"b.localhost", "c.localhost", "www.a.localhost"}
    assert not any({"authorization", "cookie", "x-api-key"} & set(hit.headers) for hit in others)


def test_charsets(rig, web):
    cases = {
        "/bom": ("; charset=windows-1251", b"\xef\xbb\xbf", b"\xc3\xa9", "é"),
        "/meta": ("", b"<meta charset=utf-8>", b"\xc3\xa9", "é"),
        "/header": ("; charset=utf-8", b"<meta charset=windows-1252>", b"\xc3\xa9", "é"),
        "/none": ("", b"", b"\xc3\xa9", "é"),
        "/latin": ("; charset=iso-8859-1", b"", b"\x93\x80\x94", "“€”"),
        "/gb": ("; charset=gb2312", b"", b"\xe9\x46", "镕"),
        "/sjis": ("; charset=Shift_JIS", b"", b"\x87\x40", "①"),
    }
    for path, (label, head, text, _) in cases.items():
        web.route(
            "a",
            path,
            Reply(head + b"<title>%b</title><p>%b" % (text, text), content_type="text/html" + label),
        )
    rig.crawl(*(web.url("a", path) for path in cases))
    store = rig.store(web.url("a"))
    for path, row in rig.rows(web.url("a")).items():
        assert row.title == stored_page(store, row, row.current).text == cases.pop(path)[3]
    assert cases == {}


def test_codings_and_truncated_bodies(rig, web):
    page = b"<p>hi</p>"
    good = {
        "/false": ("gzip", page),
        "/none": ("none", page),
        "/identity": ("gzip, identity", gzip.compress(page)),
        "/br": ("br", brotli.compress(page)),
        "/zstd": ("zstd", zstd.compress(page[:4]) + zstd.compress(page[4:])),
        "/zlib": ("deflate", zlib.compress(page)),
        "/raw": ("deflate", zlib.compress(page)[2:-4]),
    }
    for path, (coding, body) in good.items():
        web.route("a", path, Reply(body, headers={"Content-Encoding": coding}))
    web.route("a", "/short", raw(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nabc"))
    web.route(
        "a", "/cut", raw(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(page * 99)[:25])
    )
    rig.crawl(*(web.url("a", path) for path in [*good, "/short", "/cut"]))
    assert {rig.body(web.url("a", path)) for path in good} == {page}
    rows = rig.rows(web.url("a"))
    assert [(rows[path].status, rows[path].versions) for path in ("/short", "/cut")] == [("failed", [])] * 2


@on_both_stores
def test_robots(idle_rig, web):
    rig = idle_rig
    rig.settings["outage_seconds"] = 1  # how long the busy one is waited for
    rig.start()
    cases = {
        "bom": (Reply(b"\xef\xbb\xbfUser-agent: *\nDisallow: /x\n# caf\xe9"), {"/", "/?q=1"}),
        "busy": (Reply("<html>busy</html>", 503), set()),
        "html": (Reply("<html>home</html>"), {"/", "/x", "/?q=1"}),
        "forbidden": (Reply(status=403), {"/", "/x", "/?q=1"}),
        "query": (Reply("User-agent: *\nDisallow: /?\nCrawl-delay: ten"), {"/", "/x"}),
        "moved": (redirect(web.url("bom", "/robots.txt")), {"/", "/?q=1"}),
        "named": (Reply("User-agent: pilotfish\nDisallow: /\n\nUser-agent: *\nAllow: /"), set()),
    }
    for host, (reply, _) in cases.items():
        web.route(host, "/robots.txt", reply)
        web.route(host, "/", links("/x", "/?q=1"))
    rig.crawl(*map(web.url, cases))
    assert {host: set(fetched(web, host)) for host in cases} == {
        host: paths for host, (_, paths) in cases.items()
    }
    assert all(hit.headers["user-agent"].startswith("Pilotfish/") for hit in web.log)
    assert reasons(rig, web.url("busy")) == {"/": ("failed", "HTTP 503 (asking for robots.txt)")}


def test_a_long_crawl_delay_is_obeyed_and_reported(rig, web):
    web.route("a", "/robots.txt", "User-agent: *\nCrawl-delay: 3600")
    rig.add(web.url("a"))
    wait_until(lambda: "3600 s" in "".join(rig.status()["warnings"]) and not rig.domains()[0].busy_until)
    assert rig.domains()[0].due >= web.log[0].started + 3599 and fetched(web) == {}


@pytest.mark.parametrize("sitemap", [True, "/index.xml"])
@on_both_stores
def test_sitemaps_and_feeds_are_sources_of_urls(rig, web, sitemap):
    base = web.url("a", "")
    children = [
        f"<![CDATA[ {base}/s.xml?p=1&n=2 ]]>",
        f"{base}/text",
        web.url("cdn", "/z.xml.gz"),
        f"{base}/feed",
    ]
    index = "".join(f"<sitemap><loc>{child}</loc></sitemap>" for child in children)
    web.route("a", "/robots.txt", f"Sitemap: {base}/index.xml")
    web.route("a", "/index.xml", f"<sitemapindex>{index}</sitemapindex>")
    web.route(
        "a", "/s.xml?p=1&n=2", f'\n<?xml version="1.0"?><urlset><url><loc>{base}/x</loc></url></urlset>'
    )
    web.route("a", "/text", Reply(f"{base}/1\r\n{base}/2\r\n{web.url('b')}", content_type="text/plain"))
    web.route(
        "cdn", "/z.xml.gz", Reply(gzip.compress(f"<urlset><url><loc>{base}/z</loc></url></urlset>".encode()))
    )
    web.route("a", "/feed", f"<rss><channel><item><link>{base}/item</link></item></channel></rss>")
    web.route("a", "/x", links("/deeper"))
    rig.crawl(web.url("a"), depth=0, sitemap=sitemap is True or base + sitemap)
    pages = set(fetched(web, "a")) - {"/index.xml", "/s.xml?p=1&n=2", "/text", "/feed"}
    assert pages == {"/", "/x", "/1", "/2", "/z", "/item"} and web.hits("b") == []


def test_what_is_not_followed_or_kept(rig, web):
    web.route("a", "/", links("/noindex", "/header", "/file.pdf", "/trap/", "/long", "/nested"))
    web.route("a", "/noindex", '<meta name="robots" content="noindex">' + links("/behind"))
    web.route("a", "/header", Reply(links("/hidden"), headers={"X-Robots-Tag": "nofollow"}))
    web.route("a", "/file.pdf", Reply(links("/in-pdf"), content_type="application/pdf"))
    web.route("a", "/long", Reply("<title>" + "😀" * 20_000, content_type="text/html; charset=utf-8; x=é"))
    web.route("a", "/nested", "<div>" * 100_000)
    web.route("a", "*", lambda hit: links("trap/") if hit.path.startswith("/trap") else Reply(status=404))
    rig.crawl(web.url("a"))
    assert not {"/hidden", "/in-pdf", "/trap/trap/trap/"} & set(fetched(web)) and "/behind" in fetched(web)
    rows = rig.rows(web.url("a"))
    assert (rows["/noindex"].status, rows["/noindex"].reason, rows["/noindex"].versions) == (
        "skipped",
        "noindex",
        [],
    )
    assert rows["/file.pdf"].current.blob.endswith(".pdf") and rows["/long"].title.startswith("😀")
    assert rows["/nested"].status == "failed" and "nest" in rows["/nested"].reason
    assert rig.domain_status(web.url("a"))["skipped_links"] == {"nofollow": 1, "trap: repeating path": 1}


@pytest.mark.parametrize("local", [True, False])
def test_only_a_host_named_on_the_local_command_line_is_trusted(idle_rig, web, local):
    idle_rig.settings["allow_networks"] = ""
    idle_rig.start(local=local)
    web.route("a", "/", links(web.url("b"), f"http://2130706433:{web.port}/", "/out"))
    web.route("a", "/out", redirect(web.url("c")))
    idle_rig.add(web.url("a"), scope="any", trusted=True)
    idle_rig.crawl(web.url("d"))
    assert {hit.host for hit in web.log} == ({"a.localhost"} if local else set())
    refused = [web.url(host) for host in (("b", "c", "d", "127.0.0.1") if local else ("a", "d"))]
    assert all("PILOTFISH_ALLOW_NETWORKS" in idle_rig.row(url).reason for url in refused)


def test_the_ban_pattern_is_not_tried_on_the_rules_of_robots_txt(rig, web):
    web.route("a", "/robots.txt", "User-agent: *\nDisallow: /captcha\nDisallow: /private\n")
    web.route("a", "/", links("/open", "/private"))
    web.route("a", "/open", "open")
    web.route("banned", "*", "<h1>Solve this captcha</h1>")
    rig.crawl(web.url("a"), web.url("banned"), ban_pattern="captcha")
    assert fetched(web) == {"/": 1, "/open": 1}
    assert rig.row(web.url("banned")).reason == "the body matches the ban pattern (asking for robots.txt)"
