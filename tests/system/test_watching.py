"""Many watched pages on three instances. Set WATCH_FULL_SIZE=1 for 500 targets every 30 s."""

import json
import os
import random
import secrets
import time
from collections import Counter

import pytest

from tests.support.discord import Discord
from tests.support.waiting import wait_until
from tests.support.web import Reply

FULL = bool(os.environ.get("WATCH_FULL_SIZE"))
TARGETS, EVERY, EDITS, QUIET_ROUNDS = (500, 30, 50, 10) if FULL else (30, 4, 10, 2)


@pytest.mark.parametrize(("domains", "delay"), [(100, 1), (3, 0.1)] if FULL else [(6, 0.1)])
def test_each_edit_is_told_once_in_time_and_noise_is_not(rig, web, domains, delay):
    rig.settings["lease_seconds"] = 10
    urls = [web.url(f"d{number % domains}", f"/{number}") for number in range(TARGETS)]
    chance, edited_at, checks = random.Random(1), {}, Counter()

    def page(hit):
        if hit.path == "/robots.txt":
            return Reply(status=404)
        checks[hit.path] += 1
        if 1 < checks[hit.path] <= 1 + QUIET_ROUNDS and (checks[hit.path] + int(hit.path[1:])) % 4 == 0:
            return Reply("Bad gateway", 502)
        text = "edited" if hit.path in edited_at else "original"
        spaces = " " * chance.randrange(1, 9)
        return (
            f'<p data-token="{secrets.token_hex()}">The{spaces}{text}\ntext</p><p>{time.strftime("%X")}</p>'
        )

    def blobs():
        return set().union(*map(rig.blobs, urls[:domains]))

    web.route("*", "*", page)
    web.route("hook", "/", "ok")
    rig.serve_all("one", "two", "three")
    rig.add(*urls, every=EVERY, delay=delay, notify=web.url("hook"), ignore=r"\d\d:\d\d:\d\d")
    rig.wait_until_done(120)
    baselines = blobs()
    wait_until(lambda: min(checks.values()) > 1 + QUIET_ROUNDS, 60 + EVERY * (QUIET_ROUNDS + 1))
    assert web.hits("hook") == [] and blobs() == baselines and len(baselines) == TARGETS

    for number in chance.sample(range(TARGETS), EDITS):
        edited_at[f"/{number}"] = time.time()
        time.sleep(EVERY / EDITS)
    before = checks.copy()  # pages differ, since a first check may come before or after a grid point
    wait_until(lambda: all(checks[path] >= before[path] + 2 for path in before), 60 + 3 * EVERY)
    wait_until(lambda: len(web.hits("hook")) >= EDITS)
    told = [("/" + json.loads(hit.body)["url"].rpartition("/")[2], hit.started) for hit in web.hits("hook")]
    assert sorted(path for path, _ in told) == sorted(edited_at)
    slowest = max(at - edited_at[path] for path, at in told)
    print(f"{TARGETS} targets on {domains} domains: the slowest alert took {slowest:.1f} s")
    assert slowest <= EVERY + 10


def test_discord_gets_every_alert_within_its_limits(rig, web):
    discord, urls = Discord(web), [web.url(f"d{number % 4}", f"/{number}") for number in range(24)]
    rig.start(), rig.start("two")
    for version in ("old", "new"):
        web.route(
            "*",
            "*",
            lambda hit, version=version: f"<p>@everyone {version}{hit.path[1:]}x" + f"<p>{version}" * 900,
        )
        rig.crawl(*urls, every="1d", notify=discord.url)
    wait_until(lambda: all(f"new{number}x" in discord.text for number in range(24)), 90)
    assert discord.refused == []
