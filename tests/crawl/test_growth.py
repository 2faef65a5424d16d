"""Watches that would grow for ever level off. GROWTH_FULL_SIZE=1 runs 300 rounds of each."""

import itertools
import os

import pytest

from pilotfish.monitor import schedule
from tests.support.rig import fetched, links
from tests.support.waiting import wait_until
from tests.support.web import Reply

ROUNDS = 300 if os.environ.get("GROWTH_FULL_SIZE") else 20


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(schedule, "next_due", lambda anchor, every, now, failures: now + 0.02)


def unchanging(body):
    return lambda hit: Reply(body, 304 if hit.headers.get("if-none-match") else 200, {"ETag": '"same"'})


def test_pages_that_nothing_links_to_leave_the_rounds_and_those_behind_a_304_stay(rig, web):
    numbers, extra = itertools.count(), []
    web.route("a", "/", lambda hit: links(f"/story/{next(numbers)}", "/hub", "/sick", *extra))
    web.route("a", "/hub", unchanging(links("/behind-304")))
    web.route(
        "a", "/sick", lambda hit: Reply(status=403) if web.hits("a", "/sick")[1:] else links("/behind-403")
    )
    web.route("a", "*", lambda hit: unchanging(links(hit.path, title=hit.path))(hit))
    rig.add(web.url("a"), every=5, depth=5, max_pages=14)
    wait_until(lambda: len(web.hits("a", "/")) > ROUNDS, 5 * ROUNDS)

    starts = [place for place, hit in enumerate(list(web.log)) if hit.path == "/"]
    rounds = [{hit.path for hit in web.log[start:end]} for start, end in itertools.pairwise(starts)]
    print(f"requests in the last six of {len(rounds)} rounds: {[len(each) for each in rounds[-6:]]}")
    assert max(map(len, rounds)) <= 12
    assert all(
        {"/behind-304", "/behind-403", f"/story/{number}"} <= each for number, each in enumerate(rounds)
    )
    assert sum("if-none-match" not in hit.headers for hit in web.hits("a", "/hub")) == 1
    assert b"/story/0" in rig.body(web.url("a", "/story/0"))
    tallies = list(rig.store(web.url("a")).rows.starting_with("~linked-"))
    assert len(tallies) == 2

    visits = fetched(web)["/story/0"]
    extra.append("/story/0")
    wait_until(lambda: fetched(web)["/story/0"] > visits + 8)


@pytest.mark.parametrize("hops", [1, 2])
def test_a_redirect_to_a_fresh_address_stores_only_what_is_new(rig, web, hops):
    tokens, text = itertools.count(), ["In stock"]

    def to(path):
        return lambda hit: Reply(status=302, headers={"Location": f"{path}?token={next(tokens)}"})

    web.route("a", "/", to("/page" if hops == 1 else "/sign"))
    web.route("a", "/sign", to("/page"))
    web.route("a", "/page", lambda hit: f"<p>{text[0]}<!-- {hit.path} -->")
    url = web.url("a")
    rig.add(url, every=5)
    wait_until(lambda: len(web.hits("a", "/")) > ROUNDS, 5 * ROUNDS)
    assert (len(rig.rows(url)), len(rig.blobs(url)), rig.status()["events"][0]["url"]) == (hops + 1, 1, "")

    text[0], checks = "Sold out", len(web.hits("a", "/"))
    wait_until(lambda: len(web.hits("a", "/")) > checks + 6)
    changes = wait_until(lambda: [each for each in rig.status()["events"] if each["type"] == "page_changed"])
    assert [each["diff"] for each in changes] == ["- In stock\n+ Sold out"]
    assert (len(rig.rows(url)), len(rig.blobs(url))) == (hops + 2, 2)


def test_one_pass_in_which_every_page_redirects_drops_none_from_the_rounds(rig, web):
    def page(hit):
        if len(web.hits("a", "/")) == 5:  # the pass that begins a tally
            return Reply(status=302, headers={"Location": "/maintenance"})
        return unchanging(links(f"/{min(int(hit.path[1:] or 0) + 1, 4)}"))(hit)

    web.route("a", "*", page)
    web.route("a", "/robots.txt", "")
    web.route("a", "/maintenance", "Back soon")
    rig.add(web.url("a"), every=5, depth=9)
    wait_until(lambda: len(web.hits("a", "/")) > 12, 60)
    assert len(web.hits("a", "/4")) >= 12
