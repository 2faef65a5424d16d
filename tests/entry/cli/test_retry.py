"""Failed pages and outages, from the command line to the pages."""

import re
from collections import Counter

import pytest

import pilotfish
from pilotfish.entry.client import Client
from tests.entry.cli.running import closed_port, page_hits, site
from tests.entry.http.hosting import HttpHost
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply


def refuse(web, host, *paths):
    for path in paths:
        web.route(host, path, Reply(status=403))


@on_both_stores
def test_retry_fetches_only_the_failed_pages_and_their_links(cli, web):
    url = site(web, "a", 4)
    refuse(web, "a", "/0", "/1")
    assert "Failed: 2 HTTP 403\n" in cli("crawl", url, "--delay", 0).stdout
    before = len(page_hits(web))
    web.route("a", "/0", '<a href="/behind">on</a><a href="/2">known</a>')
    web.route("a", "/1", "mended")
    web.route("a", "/behind", "found")
    said = cli("retry").stdout
    assert re.match(
        r"Fetching 2 failed pages again, on 1 domain\.\nFinished after [^,]*, on 1 domain\.\n", said
    )
    assert "Pages: 6 visited\n" in said
    assert Counter(hit.path for hit in page_hits(web)[before:]) == {"/0": 1, "/1": 1, "/behind": 1}
    assert cli("retry").stdout.startswith("There is no failed page")


def test_a_running_fleet_retries_what_is_named_and_no_more(cli, web, app):
    def retried(ask):
        before = len(page_hits(web))
        answer = ask()
        wait_until(lambda: not any(domain.working for domain in app.registry.domains()))
        return answer, sorted(hit.host[0] + hit.path for hit in page_hits(web)[before:])

    a, b, client = site(web, "a", 3), site(web, "b", 1), Client(app)
    refuse(web, "a", "/0", "/1", "/other")
    refuse(web, "b", "/0")
    cli.start("serve").wait_for("is running")
    retried(lambda: cli("add", a, b, a + "other", "--delay", 0))

    said, fetched = retried(lambda: cli("retry", a + "1").stdout)
    assert said.startswith("Fetching 1 failed page again, on 1 domain.\nThe running fleet does that")
    assert fetched == ["a/1"]
    assert retried(lambda: client.retry(a)) == (2, ["a/0", "a/1"])
    assert retried(lambda: client.retry(a + "2")) == (0, [])
    with HttpHost(app) as host:
        reply, fetched = retried(lambda: host.call("POST", "pages/retry?target=a.localhost"))
        assert (reply.json(), fetched) == (
            {"pages": 3, "domains": ["a.localhost"]},
            ["a/0", "a/1", "a/other"],
        )
        retried(lambda: host.call("POST", "targets/pause", params={"target": b}))
    assert retried(client.retry) == (3, ["a/0", "a/1", "a/other"])
    for unknown in ("c.localhost", a + "never"):
        with pytest.raises(pilotfish.InputError, match=unknown):
            client.retry(b, unknown)


def test_a_failed_target_is_retried_after_another_of_its_crawl_was_paused(cli, web):
    url = site(web, "a", 0)
    refuse(web, "a", "/other")
    cli("crawl", url, url + "other", "--delay", 0)
    cli("pause", url)
    web.route("a", "/other", "mended")
    assert "Pages: 2 visited\n" in cli("retry").stdout


def test_a_crawl_gives_up_on_a_site_that_stays_down_and_loses_no_page(cli, web):
    url, down = web.url("a"), [True]
    web.route("a", "/", "".join(f'<a href="/{number}">link</a>' for number in range(30)))
    web.route("a", "*", lambda hit: Reply(status=503) if down and len(web.log) > 6 else "fine")
    stopped = cli("crawl", url, "--delay", 0, "--outage-wait", "2s", status=1)
    assert re.search(r"a\.localhost waits: .*\nError: the outage has lasted", stopped.stderr, re.DOTALL)
    assert re.match(r"Stopped after .*, but 1 domain is waiting\.", stopped.stdout)
    assert "To resume, run" in stopped.stdout
    down.clear()
    assert "Pages: 31 visited\n" in cli("crawl").stdout


def test_a_crawl_gives_up_on_dead_proxies_and_each_shows_its_reason(cli, web):
    proxies = cli.write("proxies.txt", f"127.0.0.1:{closed_port()} tier=2")
    stopped = cli("crawl", site(web, "a", 1), "--proxies", proxies, "--outage-wait", "1s", status=1)
    assert "Error: the outage has lasted" in stopped.stderr
    (proxy,) = cli.json("proxies", "list")
    assert (proxy["tier"], proxy["healthy"]) == (2, False)
    assert re.search(rf"Tier.*\n.* 2 .*down \({proxy['reason']}\)", cli("status").stdout)
