"""Instances that join, leave and die, judged from the registry and the web's own log."""

import time

import pytest

from pilotfish.storage.records.lease import LEASE_KEY, state_in
from tests.support.judge import most_at_once, shortest_gap
from tests.support.rig import fetched, tree
from tests.support.waiting import wait_until
from tests.support.web import Reply
from tests.system.timed_web import TimedWeb

HOSTS = "abcdef"
INSTANCES = ("one", "two", "three")
# Requests do not all take equally long to arrive.
CLOCK_SLACK = 0.05
# Its import of the crawler starts, and never ends.
SLOW_IMPORT = """
import pathlib, sys, threading

class Finder:
    def find_spec(self, name, *_):
        if name == "pilotfish.crawl.crawler":
            pathlib.Path("importing").touch()
            threading.Event().wait()

sys.meta_path.insert(0, Finder())
"""


@pytest.fixture
def web():
    with TimedWeb() as server:
        yield server


def serve_by_name(rig, *names):
    """Each names itself in its User-Agent, so the web knows who asks."""
    for name in names:
        rig.settings["user_agent"] = f"Pilotfish/{name}"
        rig.serve(name)
    wait_until(lambda: set(names) <= set(rig.alive()), 60)


def owners(rig):
    return {domain.name: domain.owner for domain in rig.domains()}


def all_are_fetched_by_their_owners(rig, web):
    latest = {hit.host: hit.headers["user-agent"].partition("/")[2] for hit in list(web.log)}
    return latest == owners(rig)


@pytest.mark.parametrize(
    ("storage", "holds_the_pilot"),
    [("sqlite", False), ("sqlite", True), ("azurite", True)],
    indirect=["storage"],
)
def test_a_killed_instances_domains_go_on_and_come_back(rig, web, holds_the_pilot):
    serve_by_name(rig, *INSTANCES)
    rig.add(*(tree(web, host, 10_000) for host in HOSTS), delay=0.2, blobs="warc")
    wait_until(lambda: all_are_fetched_by_their_owners(rig, web))
    before = owners(rig)
    assert rig.holdings() == dict.fromkeys(INSTANCES, 2)
    assert all(hit.headers["user-agent"].endswith(before[hit.host]) for hit in list(web.log))

    pilot = rig.status()["pilot"]["holder"]
    victim = next(name for name in INSTANCES if (name == pilot) == holds_the_pilot)
    rig.processes[victim].kill()
    killed_at = time.time()
    wait_until(lambda: victim not in rig.holdings() and all_are_fetched_by_their_owners(rig, web))
    assert sorted(rig.holdings().values()) == [3, 3]
    moved = [host for host, owner in owners(rig).items() if owner != before[host]]
    assert [before[host] for host in moved] == [victim] * 2
    for host in moved:
        resumed = next(hit for hit in web.hits(host) if not hit.headers["user-agent"].endswith(victim))
        assert resumed.started - killed_at <= rig.settings["lease_seconds"] + 3 * rig.settings["tick_seconds"]

    serve_by_name(rig, victim)
    wait_until(
        lambda: rig.holdings() == dict.fromkeys(INSTANCES, 2) and all_are_fetched_by_their_owners(rig, web)
    )
    assert {"instance_died", "instance_returned", "domains_moved"} <= {
        e["type"] for e in rig.status()["events"]
    }


def test_a_clean_stop_hands_over_without_waiting_for_the_lease(rig, web):
    rig.settings["lease_seconds"] = 600
    serve_by_name(rig, "one", "two")
    rig.add(*(tree(web, host, 10_000) for host in "ab"), delay=0.1)
    wait_until(lambda: all_are_fetched_by_their_owners(rig, web))
    pilot = rig.status()["pilot"]["holder"]
    rig.processes[pilot].terminate()
    wait_until(lambda: pilot not in rig.holdings() and all_are_fetched_by_their_owners(rig, web))
    assert rig.processes[pilot].wait(30) == 0
    assert all(set(fetched(web, host).values()) == {1} for host in "ab")


def test_heartbeats_go_on_while_the_first_message_loads_the_crawler(rig, web):
    rig.serve_all("one", prelude=SLOW_IMPORT)
    rig.add(tree(web, "a", 1))
    wait_until((rig.folder / "importing").exists)
    since = time.time()
    wait_until(lambda: rig.app.registry.control().instances["one"].beat_at > since + 1)


def test_pace_holds_across_a_failover(rig, web):
    rig.serve_all(*INSTANCES)
    wait = rig.settings["lease_seconds"] + 3
    hosts = {
        f"{kind}{number}": kind for kind in ("quick", "slow", "stated", "limited") for number in range(3)
    }
    for host, kind in hosts.items():
        url = tree(web, host, 10_000, delay=0.7 if kind == "slow" else 0, children=10)
        if kind == "stated":
            web.route(host, "/robots.txt", f"User-agent: *\nCrawl-delay: {wait}")
        if kind == "limited":
            web.route(host, "/3", Reply(status=429, headers={"Retry-After": wait + 4}))
        rig.add(url, delay=0.2, concurrency=2, blobs="warc")
    wait_until(lambda: len(web.hits(path="/3")) == 9)
    for host in (host for host, kind in hosts.items() if kind == "limited"):
        rows = rig.store(web.url(host)).rows
        wait_until(lambda rows=rows: state_in([rows.get(LEASE_KEY)]).get("pace", {}).get("blocked_until"))
    lost = {host for host, owner in owners(rig).items() if owner == "two"}
    assert {hosts[host.removesuffix(".localhost")] for host in lost} == set(hosts.values())
    rig.processes["two"].kill()
    killed_at = time.time()
    wait_until(lambda: all(sum(hit.started > killed_at for hit in web.hits(host)) >= 2 for host in hosts), 60)

    for host, kind in hosts.items():
        hits = web.hits(host)
        assert shortest_gap(hits) >= (wait if kind == "stated" else 0.2) - CLOCK_SLACK, host
        assert most_at_once(hits) <= 2
        if kind == "limited":
            refusal = web.hits(host, "/3")[0]
            assert not [hit for hit in hits if CLOCK_SLACK < hit.started - refusal.started < wait + 4]
    assert most_at_once(web.hits("slow0")) == 2
