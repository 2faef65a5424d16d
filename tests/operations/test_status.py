"""The status records are exactly what `model/status.py` declares, and stored summaries keep their names."""

import json
import time

import msgspec
import pytest

from pilotfish.fleet.crawl_ends import counts_of
from pilotfish.model import status as model
from pilotfish.operations.status import count_domains, fleet_status, health, overview
from pilotfish.operations.targets import list_targets
from pilotfish.operations.watches import Watches
from pilotfish.storage.records.alerts import Alert, Hold
from pilotfish.storage.records.registry import DomainSummary, domain_key
from pilotfish.storage.tables import Write
from tests.support.rig import tree

SUMMARY = {
    "pages": {"visited": 3, "failed": 1},
    "waiting": 2,
    "capped": True,
    "limit": "max_bytes",
    "paused": 0,
    "failing": 1,
    "problem": "HTTP 500",
    "idle": False,
    "skipped_links": {"too deep": 4},
    "totals": {"requests": 5, "seconds": 0.5},
    "failed_reasons": {"HTTP 500": 1},
    "outage": {"reason": "the site is down", "since": 1.5, "probe_at": 2.5},
    "next_check": None,
    "late": 0.5,
    "delay": 1,
    "last_error": "half of a pair: \ud83d",
    "journal": ["epoch", 3],
    "reach": ["crawl"],
    "moved_to": ["b.test"],
    "shares": {
        "b.test": {
            "paused": True,
            "working": True,
            "watched": True,
            "next_check": 5.0,
            "failing": 1,
            "problem": "HTTP 500",
            "visited": 2,
            "failed_reasons": {"HTTP 500": 1},
            "noindex": 3,
            "nofollow": 4,
            "moved_to": ["c.test"],
        }
    },
    "cut_off": 7,
    "paused_whole": True,
    "reached_from": [{"by": "crawl", "url": "https://c.test"}],
    "warnings": ["slow"],
    "tags": ["x"],
    "inbox_token": "token",
}


def assert_exact(record, kind):
    """Converting checks types and required members, and drops any member that is not declared."""
    assert msgspec.convert(record, kind) == record == json.loads(json.dumps(record))


def test_every_record_has_just_its_declared_members(idle_rig, web):
    rig, app, now = idle_rig, idle_rig.app, time.time()
    with rig.start():
        rig.crawl(tree(web, "a", 3), every="1d", name="A", tags="x")
        rig.wait_for_ticks(1)
    login = {"url": "http://b.test/login", "fields": {"user": "me"}}
    rig.add("http://b.test/", login=login, headers={"X-Key": "k"}, notify="queue:out", sitemap=True)
    rig.add("http://b.test/form", body={"a": 1}, cron="0 9 * * *", digest="1h", ignore="x+")
    app.registry.rows.write(Write("amend", domain_key("b.test"), {"Summary": json.dumps(SUMMARY)}))
    rig.add("http://never-run.test/")
    rig.add_proxies("http://127.0.0.1:9")
    app.rejects.keep("targets", "1", now, b"?", "not JSON")
    fields = {"price": 1.5, "sizes": [{"name": "S"}], "note": None}
    item = Alert("1", "item_added", "u", "", "", "", now, fields, key="k", listing="l", name="n", tags=["x"])
    app.alerts.post([item], ["queue:now"])
    app.alerts.post(
        [Alert("2", "feed_entry", "u", "", "", "", now)], ["queue:later"], (), Hold(digest=604800)
    )

    status = fleet_status(app)
    assert all(status[name] for name in status), "an empty list would hide the type of its records"
    assert {name for event in status["events"] for name in event} == set(model.Event.__annotations__)
    assert_exact(status, model.Status)
    assert_exact(overview(app), model.Overview)
    assert_exact(health(app), model.Health)
    assert_exact(count_domains(app).summary, model.Census)
    assert_exact(counts_of(rig.domains()), model.CrawlCounts)
    watches, targets = Watches.read(app).part("", "", "", "name", 0, 1), list(list_targets(app))
    assert (watches["total"], len(targets)) == (2, 4)
    assert_exact(watches, model.WatchList)
    assert_exact(targets, list[model.TargetRecord])


@pytest.mark.parametrize(
    "kind", [model.Status, model.Overview, model.Health, model.Census, model.WatchList, model.TargetRecord]
)
def test_a_record_has_a_json_schema_that_requires_every_member(kind):
    _, schemas = msgspec.json.schema_components([kind])
    assert set(schemas[kind.__name__]["required"]) == set(kind.__annotations__)


def test_a_stored_summary_keeps_its_names():
    assert json.loads(DomainSummary.load(json.dumps(SUMMARY)).dump()) == SUMMARY
