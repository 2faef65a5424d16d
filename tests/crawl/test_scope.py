"""Crawls that reach other domains."""

from pilotfish.operations.targets import list_targets, manage
from tests.support.rig import fetched, links, tree
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


@on_both_stores
def test_a_link_to_a_new_domain_lands_in_that_domains_table(rig, web):
    web.route("a", "/", links(web.url("b", "/1"), web.url("x.a.localhost")))
    web.route("b", "/1", links("/2", web.url("a"), web.url("a", "/back")))
    web.route("b", "/2", links("/3"))
    rig.crawl(web.url("a"), scope="any", depth=2)
    assert rig.row(web.url("b", "/1")).father_url == web.url("a")
    assert rig.store(web.url("a")).place.table != rig.store(web.url("b")).place.table
    assert (fetched(web, "a"), fetched(web, "b")) == ({"/": 1, "/back": 1}, {"/1": 1, "/2": 1})
    assert [target["url"] for target in list_targets(rig.app)] == [web.url("a")]
    rig.crawl(web.url("a"))
    assert (fetched(web, "a"), fetched(web, "b")) == ({"/": 2, "/back": 2}, {"/1": 2, "/2": 2})


def test_subdomains_and_the_cap_on_domains(rig, web):
    web.route("a", "/", links(web.url("b"), *(web.url(f"s{number}.a.localhost") for number in range(6))))
    rig.crawl(web.url("a"), scope="subdomains", max_domains=4)
    assert len({hit.host for hit in web.log}) == len(rig.domains()) == 4 and web.hits("b") == []
    assert rig.domain_status(web.url("a"))["skipped_links"] == {"out of scope": 1, "too many domains": 3}


def test_targets_that_link_to_each_other_fetch_nothing_twice(rig, web):
    for host, other in ("ab", "ba"):
        web.route(host, "*", links("/1", "/2", web.url(other), web.url(other, "/3")))
    rig.crawl(web.url("a"), web.url("b"), scope="any")
    assert fetched(web, "a") == fetched(web, "b") == dict.fromkeys(["/", "/1", "/2", "/3"], 1)


def test_a_targets_own_redirect_moves_its_scope(rig, web):
    web.route("a", "/", Reply(status=301, headers={"Location": tree(web, "b", 5)}))
    rig.crawl(web.url("a"))
    assert len(rig.rows(web.url("b"))) == 5 and rig.row(web.url("b")).father_url == web.url("a")
    rig.crawl(web.url("a"))
    assert set(fetched(web, "b").values()) == {2}


def test_redirects_back_and_forth_between_domains_end(rig, web):
    for host, other in ("ab", "ba"):
        web.route(host, "/", Reply(status=302, headers={"Location": web.url(other)}))
    rig.crawl(web.url("a"))
    assert fetched(web) == {"/": 2} and rig.row(web.url("b")).reason == "redirect loop"


def test_removing_a_wide_crawl_stops_it_everywhere(rig, web):
    web.route("a", "/", links(tree(web, "b", 5000)))
    rig.add(web.url("a"), scope="any", delay=0.02)
    wait_until(lambda: len(fetched(web, "b")) > 5)
    manage(rig.app, "remove", web.url("a"))
    rig.wait_until_done()
    at_removal = len(web.log)
    rig.wait_for_ticks()
    assert len(web.log) == at_removal < 2000
