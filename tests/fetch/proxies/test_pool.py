"""Health, and changes to the list, as several processes see them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pilotfish.fetch.proxies.catalog import MAX_REST_SECONDS, STRIKES_TO_REST, Rest, SiteResults
from pilotfish.fetch.proxies.pool import NoProxy, Pick
from tests.fetch.proxies.conftest import pool_on, proxies
from tests.storage.conftest import app_on, is_write
from tests.support.fault_proxy import Fail

TEN = proxies(10)
STALE = 31  # seconds after which a pool must read the list again


@pytest.fixture
def catalog(storage):
    return app_on(storage).proxies


@pytest.fixture
def pool(storage, catalog, clock, short_retries):
    catalog.add(TEN)
    pool = pool_on(storage)
    pool.refresh()
    return pool


def loads(pool, count, refused=()):
    return Counter(pool.pick(refused=dict(refused)).proxy for _ in range(count))


def test_a_dead_proxy_rests_for_the_whole_fleet_and_the_load_stays_even(pool, storage, caplog):
    for proxy in TEN[:3]:
        pool.report_down(Pick(proxy), "refused")
    for process in (pool, pool_on(storage)):
        carried = loads(process, 700)
        assert carried.keys() == set(TEN[3:])
        assert all(95 <= load <= 105 for load in carried.values())
    assert "proxy_down" in caplog.text
    assert "s3cret" not in caplog.text


def test_the_rest_grows_until_a_probe_succeeds(pool, catalog, clock):
    pick, rests = Pick(TEN[0]), []
    for _ in range(7):
        pool.report_down(pick, "refused")
        rests.append(round(catalog.read().resting[TEN[0].id].until - clock(), -1))
        assert TEN[0] not in loads(pool, 10)
        clock.skip(rests[-1] + 1)
        pick = pool.pick(refused={})
        assert pick.proxy == TEN[0]
    assert rests == [30, 60, 120, 240, 480, MAX_REST_SECONDS, MAX_REST_SECONDS]
    pool.report_success(pick, "page")
    assert catalog.read().resting == {}
    assert TEN[0] in loads(pool, 30)


def test_failures_that_come_together_count_once(pool, catalog, storage):
    with ThreadPoolExecutor(4) as running:
        list(running.map(lambda _: pool_on(storage).report_down(Pick(TEN[0]), "refused"), range(4)))
    assert catalog.read().resting[TEN[0].id].failures == 1


def test_one_request_in_the_fleet_probes_and_a_lost_probe_is_repeated(pool, storage, clock):
    pool.report_down(Pick(TEN[0]), "refused")
    pools = [pool_on(storage) for _ in range(3)]
    for _ in range(2):
        clock.skip(71)
        for process in pools:
            process.refresh()
        with ThreadPoolExecutor(9) as running:
            picks = list(running.map(lambda process: process.pick(refused={}), pools * 3))
        assert [bool(pick.probing) for pick in picks if pick.proxy == TEN[0]] == [True]


def test_a_probe_that_was_not_used_is_offered_again(pool, clock):
    pool.report_down(Pick(TEN[0]), "refused")
    clock.skip(STALE)
    probe = pool.pick(refused={})
    pool.report_unused(probe)
    assert pool.pick(refused={}) == probe


def test_a_sites_refusal_rests_a_proxy_for_that_site_only(pool, clock):
    refused = {TEN[0].id: clock() + 10}
    assert loads(pool, 40, refused).keys() == set(TEN[1:])
    assert TEN[0] in loads(pool, 30)
    clock.skip(10)
    assert TEN[0] in loads(pool, 30, refused)


def test_a_retry_goes_through_another_proxy_while_there_is_one(pool):
    ids = [proxy.id for proxy in TEN]
    assert {pool.pick(refused={}, tried=ids[1:]).proxy for _ in range(12)} == {TEN[0]}
    assert pool.pick(refused={}, tried=ids).proxy in TEN
    assert pool.pick(refused={}, tried=ids[:1], preferred=["gone", ids[0], ids[5]]).proxy == TEN[5]


def test_a_dead_site_does_not_empty_the_pool(pool, catalog):
    for number in range(200):
        pool.report_doubt(pool.pick(refused={}), f"http://dead.test/{number % 7}")
        pool.report_success(pool.pick(refused={}), f"http://live.test/{number}")
    assert catalog.read().resting == {}


def test_a_proxy_that_fails_where_others_succeed_rests_until_it_fetches_a_page(pool, catalog, clock):
    for page in range(STRIKES_TO_REST):
        assert catalog.read().resting == {}
        pool.report_doubt(Pick(TEN[0]), str(page))
        pool.report_success(Pick(TEN[1]), str(page))
    clock.skip(STALE)
    pool.report_doubt(pool.pick(refused={}), "page")
    assert catalog.read().resting[TEN[0].id].failures == 2


def test_with_none_healthy_work_waits_and_is_told_why(pool, clock):
    for proxy in TEN[1:]:
        pool.report_down(Pick(proxy), "refused")
    with pytest.raises(NoProxy, match="9 down, 1 refused by this site") as raised:
        pool.pick(refused={TEN[0].id: clock() + 600})
    assert 20 < raised.value.until - clock() <= 30


def test_a_report_outlives_a_storage_outage(pool, faults):
    faults.rule = lambda call: Fail(503) if is_write(call) else None
    pool.report_down(Pick(TEN[0]), "refused")
    faults.rule = None
    assert TEN[0] not in loads(pool, 30)


def test_the_list_can_change_while_the_fleet_runs(pool, catalog, clock):
    pool.report_down(Pick(TEN[9]), "refused")
    *_, newcomer = proxies(11)
    limited = replace(TEN[9], limit=2)
    catalog.remove(TEN[:8])
    catalog.add([newcomer, limited])
    assert (catalog.read().proxies, catalog.read().resting) == ((TEN[8], limited, newcomer), {})
    clock.skip(STALE)
    assert loads(pool, 30).keys() == {TEN[8], limited, newcomer}


def test_racing_changes_to_the_list_are_all_kept(storage, catalog):
    with ThreadPoolExecutor(5) as running:
        list(running.map(lambda proxy: app_on(storage).proxies.add([proxy]), TEN))
    assert set(catalog.read().proxies) == set(TEN)


def test_an_emptied_list_means_waiting_until_proxies_are_turned_off(pool, catalog, clock):
    catalog.remove(TEN)
    clock.skip(STALE)
    with pytest.raises(NoProxy, match="proxies off"):
        pool.pick(refused={})
    catalog.turn_off()
    clock.skip(STALE)
    assert pool.pick(refused={}) is None


def test_an_unreadable_list_means_waiting_and_is_not_read_by_every_thread(pool, storage, faults, clock):
    clock.skip(STALE)
    faults.rule = lambda call: Fail(503)
    for process in (pool, pool_on(storage)):
        faults.log.clear()
        with ThreadPoolExecutor(8) as running:
            picks = [running.submit(process.pick, refused={}) for _ in range(8)]
        assert all(isinstance(pick.exception(), NoProxy) for pick in picks)
        assert len(faults.log) <= 10
    faults.rule = None
    clock.skip(1)
    assert pool.pick(refused={}).proxy in TEN


def test_where_no_list_was_ever_given_requests_go_direct(storage, catalog):
    catalog.remove(TEN)
    assert pool_on(storage).pick(refused={}) is None


def test_a_site_that_died_long_ago_does_not_help_to_convict_the_proxies():
    sites = SiteResults()
    sites.failed("dead", 2)
    assert sites.at_fault("dead", 2, used_to_work=True) == "unknown"
    sites.served("other", 300)
    sites.failed("other", 600)
    assert sites.at_fault("other", 600, used_to_work=True) == "unknown"
    sites.failed("third", 601)
    assert sites.at_fault("third", 601, used_to_work=True) == "proxies"


def test_a_proxy_that_hangs_rests_after_two_pages(pool, catalog):
    for page in range(2):
        assert catalog.read().resting == {}
        pool.report_doubt(Pick(TEN[0]), str(page), hung=True)
        pool.report_success(Pick(TEN[1]), str(page))
    assert list(catalog.read().resting) == [TEN[0].id]


def in_an_outage(storage, catalog, count):
    """Two processes that both know that all of so many proxies rest, and what either has told."""
    catalog.add(TEN[:count])
    told = []
    pools = [pool_on(storage, tell=lambda alert: told.append(alert.type)) for _ in range(2)]
    pools[0].refresh()
    for proxy in TEN[:count]:
        pools[0].report_down(Pick(proxy), "refused")
    pools[1].refresh()
    return pools, told


def come_back(pool, catalog, proxy):
    pool.report_success(Pick(proxy, catalog.read().resting.get(proxy.id, Rest(0, 1, ""))), "probe")


@pytest.mark.parametrize("ender", [0, 1])
def test_what_failed_while_all_were_down_counts_against_none(storage, catalog, ender):
    pools, _ = in_an_outage(storage, catalog, 2)
    pages = [str(page) for page in range(STRIKES_TO_REST)]
    for page in pages:
        pools[0].report_doubt(Pick(TEN[0]), page)
    for proxy in TEN[:2]:
        come_back(pools[ender], catalog, proxy)
    pools[0].refresh()
    for page in pages:
        pools[0].report_success(Pick(TEN[1]), page)
    assert catalog.read().resting == {}


def test_the_end_of_an_outage_rests_no_proxy_that_is_back_already(storage, catalog, clock):
    (pool, _), _ = in_an_outage(storage, catalog, 3)
    catalog.restore(TEN[1])
    come_back(pool, catalog, TEN[0])
    resting = catalog.read().resting
    assert resting.keys() == {TEN[2].id} and resting[TEN[2].id].until <= clock()


def test_an_outdated_list_of_rests_is_no_new_outage(storage, catalog):
    (first, second), told = in_an_outage(storage, catalog, 2)
    come_back(first, catalog, TEN[0])
    come_back(second, catalog, TEN[1])
    first.report_down(Pick(TEN[0]), "refused")
    assert told == ["proxies_down", "proxies_returned"]
