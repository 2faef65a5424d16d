from tests.support.rig import fetched, links
from tests.support.web import Reply


def test_each_mode_ignores_more_and_a_change_of_mode_takes_effect(rig, web):
    web.route("*", "/robots.txt", Reply("User-agent: *\nDisallow: /private", content_type="text/plain"))
    web.route("*", "/", links("/private", "/hidden", "/header") + '<a rel="nofollow" href="/shy">shy</a>')
    web.route("*", "/hidden", '<meta name="robots" content="none">' + links("/behind"))
    web.route("*", "/header", Reply(links("/beyond"), headers={"X-Robots-Tag": "noindex, nofollow"}))
    web.route("*", "*", "A page")
    web.route("none", "/robots.txt", Reply(status=503))

    def stored(host):
        return {path for path, row in rig.rows(web.url(host)).items() if row.current and not row.noindex}

    for mode in ("all", "txt", "none"):
        rig.add(web.url(mode), robots=mode)
    rig.wait_until_done()
    assert stored("all") == {"/"}
    assert stored("txt") == {"/", "/hidden", "/header", "/shy", "/behind", "/beyond"}
    assert stored("none") == stored("txt") | {"/private"}
    assert not web.hits("none", "/robots.txt") and "/private" not in fetched(web, "txt")

    rig.crawl(web.url("all"), robots="none")
    assert stored("all") == stored("none")


def test_none_ignores_crawl_delay_and_still_finds_the_sitemaps(rig, web):
    rules = f"User-agent: *\nDisallow: /\nCrawl-delay: 3600\nSitemap: {web.url('a', '/map.txt')}"
    web.route("a", "/robots.txt", Reply(rules, content_type="text/plain"))
    web.route("a", "/map.txt", Reply(web.url("a", "/listed"), content_type="text/plain"))
    web.route("a", "*", "A page")
    rig.crawl(web.url("a"), robots="none", sitemap=True)
    assert set(fetched(web)) == {"/", "/map.txt", "/listed"}


def test_skipped_links_are_counted_for_the_pass_with_or_without_a_304(rig, web):
    def unchanged(hit):
        status = 304 if hit.headers.get("if-none-match") else 200
        return Reply(links("http://b.test/", "/deep"), status, {"ETag": '"1"'})

    web.route("a", "/", links("/same", "http://c.test/"))
    web.route("a", "/same", unchanged)
    for _ in range(3):
        rig.crawl(web.url("a"), depth=1)
        assert rig.domain_status(web.url("a"))["skipped_links"] == {"out of scope": 2, "too deep": 1}
    assert web.hits("a", "/same")[-1].headers.get("if-none-match")
