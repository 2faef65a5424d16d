"""States that would mislead without their reasons, from real crawls."""

import pytest

from pilotfish.entry.cli.status import state_in_words
from pilotfish.operations.purge import purge
from pilotfish.operations.retry import retry_pages
from pilotfish.operations.status import DOMAINS_SHOWN, count_domains, list_domains
from pilotfish.operations.targets import list_targets, manage, target_as_given
from pilotfish.runtime.errors import InputError
from tests.entry.cli.running import Cli
from tests.entry.http.hosting import register_domains
from tests.support.proxy import HttpProxy
from tests.support.rig import links, run_by_hand
from tests.support.waiting import wait_until
from tests.support.web import Reply


def redirect(web, source, destination):
    web.route(source, "/", Reply(status=301, headers={"Location": web.url(destination)}))


def test_a_proxy_is_untried_then_in_doubt_until_most_of_its_requests_work(rig, web):
    def record():
        return rig.status()["proxies"][0]

    with HttpProxy() as proxy:
        rig.add_proxies(proxy.url)
        assert (record()["state"], record()["healthy"]) == ("untried", True)
        web.route("shut", "*", Reply(status=403))
        web.route("shut", "/robots.txt", Reply(status=403))
        rig.crawl(web.url("shut"))
        wait_until(lambda: record()["state"] == "in_doubt")
        assert record()["healthy"] and "requests failed" in record()["reason"]
        web.route("open", "*", links(*(f"/{number}" for number in range(9))))
        rig.crawl(web.url("open"))
        wait_until(lambda: record()["state"] == "healthy")
        assert record()["reason"] is None


def test_a_proxys_state_follows_its_latest_requests_whatever_its_history(rig):
    rig.add_proxies("http://127.0.0.1:9")  # no instance runs, so nothing connects
    name = f"proxy.{rig.status()['proxies'][0]['id']}."

    def state_after(requests, failures, instance="one"):
        rig.app.usage.add(instance, {name + "requests": requests, name + "failures": failures}, 60)
        return rig.status()["proxies"][0]["state"]

    assert state_after(50_000, 0) == "healthy"
    assert [state_after(1, 1) for _ in range(12)] == ["healthy"] * 10 + ["in_doubt"] * 2
    assert state_after(90_000, 90_000) == "in_doubt"
    assert [state_after(4, 0) for _ in range(3)] == ["in_doubt", "in_doubt", "healthy"]
    assert state_after(30, 30, "two") == "in_doubt"
    assert state_after(1, 0) == "in_doubt"  # the first instance's older results do not come back with it


def test_the_results_of_proxies_that_are_long_unused_make_room(rig):
    for ids in (["kept", "dropped"], range(6_998), ["kept", "new"]):
        rig.app.usage.add("one", {f"proxy.{id}.requests": 1 for id in ids}, 60)
    assert rig.app.usage.read()["failing_shares"].keys() & {"kept", "dropped", "new"} == {"kept", "new"}


def test_a_start_that_redirects_is_as_well_as_the_domain_where_it_ends(rig, web):
    redirect(web, "old", "middle")
    redirect(web, "middle", "new")
    web.route("new", "/", Reply(status=404))
    rig.crawl(web.url("old"))
    old, new = rig.domain_status(web.url("old")), rig.domain_status(web.url("new"))
    assert (old["state"], old["redirects_to"]) == ("failing", ["middle.localhost"])
    assert "redirects to middle.localhost; on new.localhost, " in state_in_words(old)
    assert "HTTP 404" in old["reason"]
    target = target_as_given(rig.app, web.url("old"))
    assert (target["state"], target["reason"]) == ("problem", "HTTP 404")
    assert new["reached_from"] == [{"by": "redirect", "url": web.url("middle")}]


def state_of(rig, host):
    record = rig.domain_status(f"http://{host}.localhost/")
    return record["state"], record["reason"]


@pytest.mark.parametrize("theirs", [{}, {"max_pages": 5, "depth": 1}, {"every": "1d"}], ids=str)
def test_a_start_that_redirects_takes_on_no_other_work_of_its_destination(rig, web, theirs):
    redirect(web, "old", "new")
    redirect(web, "older", "old")
    web.route("new", "/", links("/next"))
    web.route("new", "/next", "A page")
    web.route("new", "/away", Reply(status=301, headers={"Location": web.url("lost")}))
    rig.crawl(web.url("new", "/broken"), web.url("new", "/away"), **theirs)
    rig.crawl(web.url("older"))
    assert state_of(rig, "new")[0] == state_of(rig, "lost")[0] == "failing"
    assert state_of(rig, "older") == state_of(rig, "old") == ("done", None)


def test_a_start_that_redirects_has_the_failed_pages_of_its_own_crawl_until_they_are_mended(rig, web):
    redirect(web, "old", "new")
    web.route("new", "/", links("/shut"))
    web.route("new", "/shut", Reply(status=410))
    web.route("new", "/other", links("/a", "/b", "/c", "/d"))
    rig.crawl(web.url("new", "/other"), depth=1)
    rig.crawl(web.url("old"))
    assert state_of(rig, "old") == ("done", "on new.localhost, 1 of 2 pages failed (1 HTTP 410)")
    web.route("new", "/shut", "A page")
    rig.crawl(web.url("new", "/shut"), depth=0)  # so not by its own crawl
    assert (state_of(rig, "old"), state_of(rig, "new")[0]) == (("done", None), "failing")


def test_a_crawl_from_before_it_had_counts_of_its_own_goes_by_its_domains(rig, web):
    redirect(web, "old", "new")
    web.route("new", "/", links("/gone"))
    rig.crawl(web.url("old"))
    with run_by_hand(rig.app, "new.localhost") as state:
        (crawl,) = state.crawls.values()
        crawl.counts = None
        state.crawls.save(crawl)
    rig.crawl(web.url("old"))
    assert state_of(rig, "old") == ("done", "on new.localhost, 1 of 2 pages failed (1 HTTP 404)")


def test_among_many_domains_that_redirect_to_one_only_the_one_that_fails_says_so(rig, web):
    sources = [f"old{number}" for number in range(13)]
    web.route("new", "/", "A page")
    for source in sources[:-1]:
        redirect(web, source, "new")
    web.route(sources[-1], "/", Reply(status=301, headers={"Location": web.url("new", "/gone")}))
    rig.crawl(*map(web.url, sources), every="1d")
    assert [state_of(rig, source)[0] for source in sources] == ["watching"] * 12 + ["failing"]


def test_a_domain_that_another_crawl_reached_says_which_and_can_be_paused(rig, web):
    web.route("home", "/", links(web.url("away")))
    web.route("away", "/", "A page")
    rig.crawl(web.url("home"), scope="any")
    origin = web.url("home", "")
    assert rig.domain_status(web.url("away"))["reached_from"] == [{"by": "crawl", "url": origin}]
    for verb, state in (("pause", "paused"), ("resume", "done")):
        manage(rig.app, verb, "away.localhost")
        rig.wait_until_done()
        assert rig.domain_status(web.url("away"))["state"] == state


def crawl_slowly(rig, web, start, host, **settings):
    """Until `host` has its first page and waits for its turn to fetch the others."""
    web.route(host, "/robots.txt", "User-agent: *\nCrawl-delay: 1")
    web.route(host, "*", links(*(f"/{number}" for number in range(90))))
    rig.add(web.url(start), **settings)
    wait_until(lambda: web.hits(host, "/0"))


@pytest.mark.parametrize("way", ["redirects", "link"])
def test_deleting_a_domain_names_where_its_pages_stay_and_leaves_that_unfinished(rig, web, storage, way):
    if way == "link":
        web.route("old", "/", links(web.url("new")))
    else:
        redirect(web, "old", "middle")
        redirect(web, "middle", "new")
    crawl_slowly(rig, web, "old", "new", **({"scope": "any"} if way == "link" else {}))
    wait_until(lambda: [each.name for each in rig.domains() if each.working] == ["new.localhost"])
    with Cli(rig.folder, storage) as cli:
        assert "The pages on new.localhost stay" in cli("purge", "old.localhost", "--dry-run").stdout
    assert purge(rig.app, ["old.localhost"])["pages_stay_on"] == ["new.localhost"]
    wait_until(lambda: state_of(rig, "new")[0] != "crawling")
    state, reason = state_of(rig, "new")
    assert state == "unfinished" and reason.startswith("a crawl was cut off with at least ")
    assert "pages_stay_on" not in purge(rig.app, ["new.localhost"], dry_run=True)


def test_a_start_whose_destination_was_deleted_says_so(rig, web):
    redirect(web, "old", "new")
    web.route("new", "/", "A page")
    rig.crawl(web.url("old"))
    purge(rig.app, ["new.localhost"])
    assert state_of(rig, "old") == ("done", "its pages on new.localhost have been deleted")


def test_a_crawl_that_was_removed_midway_is_unfinished_until_more_is_asked_for(rig, web):
    crawl_slowly(rig, web, "site", "site")
    manage(rig.app, "remove", web.url("site"))
    rig.wait_until_done()
    assert state_of(rig, "site")[0] == "unfinished"
    rig.crawl(web.url("site"), max_pages=1, robots="none")
    manage(rig.app, "remove", web.url("site"))
    rig.wait_until_done()
    assert state_of(rig, "site") == ("done", None)


def paused_urls(rig):
    rig.wait_until_done()
    return {each["url"] for each in list_targets(rig.app) if each["state"] == "paused"}


@pytest.mark.parametrize("settings", [{}, {"every": "1d"}], ids=["crawl", "watch"])
def test_resuming_a_domain_undoes_its_pause_and_no_other(rig, web, settings):
    web.route("site", "*", "A page")
    before, during, other = urls = [web.url("site", path) for path in ("/before", "/during", "/other")]
    rig.crawl(*urls, **settings)
    for what in (before, "site.localhost", "site.localhost", during):
        manage(rig.app, "pause", what)
    assert paused_urls(rig) == {before, during, other}
    assert manage(rig.app, "resume", "site.localhost") == {
        "targets": 1,
        "by_domain": {"site.localhost": 1},
        "paused": 2,
    }
    manage(rig.app, "resume", "site.localhost", keep_paused=True)
    assert paused_urls(rig) == {before, during}
    manage(rig.app, "pause", "site.localhost")
    assert manage(rig.app, "resume", "site.localhost", during)["paused"] == 1
    assert paused_urls(rig) == {before}
    assert manage(rig.app, "resume", "site.localhost")["targets"] == 3  # with no pause of the whole to undo
    assert paused_urls(rig) == set()


@pytest.mark.parametrize("first", ["old", "new"])
def test_a_redirects_two_ends_each_undo_only_their_own_pause(rig, web, first):
    redirect(web, "old", "new")
    web.route("new", "/", "A page")
    rig.crawl(web.url("old"), every="1d")
    second = "new" if first == "old" else "old"
    for verb, host in (("pause", first), ("pause", second), ("resume", second)):
        manage(rig.app, verb, f"{host}.localhost")
        rig.wait_until_done()
    assert state_of(rig, "new")[0] == "paused"
    manage(rig.app, "resume", f"{first}.localhost")
    rig.wait_until_done()
    assert state_of(rig, "new") == state_of(rig, "old") == ("watching", None)


@pytest.mark.parametrize("settings", [{}, {"every": "1d"}], ids=["crawl", "watch"])
def test_a_robots_block_is_named_and_retry_asks_for_the_file_again(rig, web, settings):
    web.route("site", "/robots.txt", "User-agent: *\nDisallow: /")
    web.route("site", "/", "A page")
    rig.crawl(web.url("site"), **settings)
    assert rig.domain_status(web.url("site"))["reason"] == "1 target failing (disallowed by robots.txt)"
    assert retry_pages(rig.app)["pages"] == 1
    rig.wait_until_done()
    assert (len(web.hits("site", "/robots.txt")), web.hits("site", "/")) == (2, [])
    web.route("site", "/robots.txt", "")
    retry_pages(rig.app, ["site.localhost"])
    rig.wait_until_done()
    record = rig.domain_status(web.url("site"))
    assert (record["pages"], record["reason"]) == ({"visited": 1}, None)


@pytest.mark.parametrize("what", [[], ["site.localhost"], ["/"], ["/shut"]], ids=str)
def test_retry_takes_up_the_pages_of_a_crawl_that_robots_refused(rig, web, what):
    web.route("site", "/robots.txt", "User-agent: *\nDisallow: /shut")
    web.route("site", "/", links("/shut"))
    web.route("site", "/shut", links("/behind"))
    web.route("site", "/behind", "A page")
    rig.crawl(web.url("site"))
    what = [web.url("site", each) if "/" in each else each for each in what]
    assert retry_pages(rig.app, what)["pages"] == 1
    rig.wait_until_done()
    assert (len(web.hits("site", "/robots.txt")), web.hits("site", "/shut")) == (2, [])
    assert rig.domain_status(web.url("site"))["disallowed"] == 1
    web.route("site", "/robots.txt", "")
    retry_pages(rig.app, what)
    rig.wait_until_done()
    record = rig.domain_status(web.url("site"))
    assert (record["pages"], record["disallowed"]) == ({"visited": 3}, 0)


def test_refused_pages_that_are_retried_keep_to_the_page_cap(rig, web):
    web.route("site", "/robots.txt", "User-agent: *\nDisallow: /shut")
    web.route("site", "*", links(*(f"/shut{number}" for number in range(6))))
    rig.crawl(web.url("site"), max_pages=3)
    web.route("site", "/robots.txt", "")
    assert retry_pages(rig.app)["pages"] == 6
    rig.wait_until_done()
    record = rig.domain_status(web.url("site"))
    assert (record["pages"]["visited"], record["capped"]) == (3, True)


@pytest.mark.parametrize("directive", ["noindex", "nofollow"])
def test_a_crawl_that_a_directive_left_with_little_says_so_until_it_is_overruled(rig, web, directive):
    web.route("site", "*", f'<meta name="robots" content="{directive}"><a href="/next">next</a>')
    rig.crawl(web.url("site"))
    assert f"since {directive} is on" in rig.domain_status(web.url("site"))["reason"]
    rig.crawl(web.url("site"), robots="txt")
    record = rig.domain_status(web.url("site"))
    assert (record["pages"], record["reason"]) == ({"visited": 2}, None)


def test_pages_that_say_noindex_count_as_fetched(rig, web):
    web.route("site", "/", "<meta name=robots content=noindex>" + links("/gone"))
    rig.crawl(web.url("site"))
    state, reason = state_of(rig, "site")
    assert (state, reason.partition(";")[0]) == ("done", "1 of 2 pages failed (1 HTTP 404)")


def test_a_finished_domain_with_failed_pages_is_found_and_not_hidden(rig, web):
    web.route("worn", "/", links("/gone"))
    rig.crawl(web.url("worn"))
    register_domains(rig.app, DOMAINS_SHOWN + 2, owners=["one"])
    (troubled,) = list_domains(rig.app, troubled=True, state="done")["domains"]
    first = list_domains(rig.app, sort="-failed", limit=1)
    assert first["domains"][0]["name"] == troubled["name"] == "worn.localhost"
    rest = list_domains(rig.app, sort="-failed", after=first["next"])
    assert (len(rest["domains"]), rest["next"]) == (DOMAINS_SHOWN + 2, None)
    with pytest.raises(InputError, match="same order"):
        list_domains(rig.app, sort="state", after="worn.localhost")
    (holding,) = count_domains(rig.app).summary["holdings"]
    assert holding["first"][-1] == {name: troubled[name] for name in ("name", "state", "reason")}


def test_a_page_names_the_watch_whose_redirects_end_there(rig, web):
    redirect(web, "old", "middle")
    redirect(web, "middle", "new")
    web.route("near", "/", Reply(status=301, headers={"Location": "/end"}))
    for host, path in (("new", "/"), ("near", "/end"), ("plain", "/")):
        web.route(host, path, "A page")
    rig.add(web.url("plain"))
    rig.crawl(web.url("old"), web.url("near"), every="1d")
    assert rig.story(web.url("new"))["watch"] == web.url("old")
    assert rig.story(web.url("near", "/end"))["watch"] == web.url("near")
    assert rig.story(web.url("plain"))["watch"] is None
