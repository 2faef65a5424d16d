"""A store that the first release wrote opens whole, goes on working, and sends no false alert."""

import json
from pathlib import Path

import pytest

import pilotfish
from tests.entry.cli.running import Cli
from tests.release import sites
from tests.release.answers import as_released
from tests.release.dump import load
from tests.release.sites import FEEDS, PAGES, QUEUED, SHOP, TREE_PAGES, UNFINISHED, WARC, WATCHES, url
from tests.support.rig import fetched
from tests.support.stores import configure, on_both_stores
from tests.support.waiting import wait_until

STORE = json.loads(Path(__file__).with_name("store.json").read_text())
ANSWERS = STORE["answers"]


pytestmark = on_both_stores


@pytest.fixture
def cli(storage, tmp_path):
    load(storage, STORE)
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "jobs.py").write_text(sites.PYTHON_TEMPLATE)
    with Cli(tmp_path, storage) as running:
        yield running


@pytest.fixture
def client(cli, storage, monkeypatch):
    monkeypatch.chdir(cli.folder)
    configure(monkeypatch, storage)
    with pilotfish.connect() as connected:
        yield connected


@pytest.fixture
def world():
    with sites.Sites() as running:
        yield running


def test_everything_reads_as_it_did(cli, client):
    answers = {
        "pages": [json.loads(line) for line in cli("export").stdout.splitlines()],
        "versions": [json.loads(line) for line in cli("export", "--history").stdout.splitlines()],
        "targets": cli.json("targets"),
        "proxies": cli.json("proxies", "list"),
        "templates": cli.json("templates", "list"),
        "key": cli("notify", "key").stdout,
    }
    for name, answer in answers.items():
        assert as_released(answer, ANSWERS[name]) == ANSWERS[name], name
    for host in (PAGES, WARC):
        for number in range(TREE_PAGES[host]):
            assert client.page(url(host, f"/{number or ''}")).read().source == sites.tree_page(host, number)
    for address, (_, reply) in WATCHES.items():
        assert client.page(address).read().body == sites.body_of(reply(3))
    diffs = [each["diff"] for each in cli.json("show", url(SHOP, "/notice"))["versions"]]
    assert diffs == [
        "- Edition 2\n+ Edition 3",
        "- Edition 1\n+ Edition 2",
        None,
    ]
    assert len(cli.json("status")["domains"]) == 6


def test_the_work_goes_on_and_only_real_edits_alert(cli, client, world, idle_rig):
    rig, web = idle_rig, world.web
    before = {address: rig.row(address).visited_count for address in WATCHES}

    def settle(visits):
        wait_until(lambda: all(len(web.hits(*parts(address))) >= visits for address in WATCHES), 60)
        # An add that meets a check under way asks for no other.
        wait_until(lambda: all(rig.row(each).visited_count >= before[each] + visits for each in WATCHES), 60)
        rig.wait_until_done()
        wait_until(lambda: not rig.app.registry.control().channels)

    def parts(address):
        return address.removeprefix("http://").split(f":{sites.PORT}")

    instance = rig.start("one")
    wait_until(lambda: fetched(web, QUEUED).keys() == {"/plain", "/json"}, 60)
    settle(visits=1)
    assert fetched(web, UNFINISHED) == {f"/{number}": 1 for number in range(6, 13)}
    assert len(list(client.pages(domain=UNFINISHED, status="visited"))) == 13
    assert not web.hits(PAGES) and not web.hits(WARC) and not web.hits(SHOP, "/private")
    assert as_released(world.alerts("/late"), [ANSWERS["undelivered"]]) == [ANSWERS["undelivered"]]
    checks = [hit for address in WATCHES for hit in web.hits(*parts(address))]
    assert all("if-none-match" in hit.headers for hit in checks)
    assert {hit.headers["via"] for hit in checks} == {"p1", "p2"}
    assert all(hit.headers["cookie"] == f"basket={hit.headers['via']}" for hit in checks if hit.host == SHOP)
    assert world.alerts("/watch") == []

    world.validators = False
    client.add(*WATCHES)
    settle(visits=2)
    assert world.alerts("/watch") == []

    # Other bytes that say the same, so that an equal hash of the body cannot hide a different reading.
    world.padded = True
    client.add(*WATCHES)
    settle(visits=3)
    assert world.alerts("/watch") == []

    # Entries that had left the feeds come back.
    world.editions = {FEEDS: 1}
    client.add(*WATCHES)
    settle(visits=4)
    assert world.alerts("/watch") == []

    world.edition, world.editions = 4, {}
    client.add(*WATCHES)
    settle(visits=5)
    instance.close()
    alerts = world.alerts("/watch")
    entries = [alert["title"] for alert in alerts if alert["type"] == "feed_entry"]
    assert entries == ["Post 5"] * sum(FEEDS in address for address in WATCHES)
    diffs = {alert["url"]: alert["diff"] for alert in alerts if alert["type"] == "page_changed"}
    assert len(alerts) == len(WATCHES) == len(entries) + len(diffs)
    assert diffs[url(SHOP, "/notice")] == "- Edition 3\n+ Edition 4"
    assert diffs[url(SHOP, "/kettle")] == "- price: 1297\n+ price: 1296"
    for address, diff in diffs.items():
        assert [line[0] for line in diff.splitlines()] == ["-", "+"], address
