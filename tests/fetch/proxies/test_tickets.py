import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pilotfish.fetch.proxies.tickets import COUNTER_KEY, WRAP, Tickets
from pilotfish.storage.errors import Unavailable
from pilotfish.storage.tables import Write
from tests.fetch.proxies.conftest import in_processes, pool_on, process_context, proxies
from tests.storage.conftest import app_on, first, is_write
from tests.support.fault_proxy import Fail, LoseReply
from tests.support.stores import on_both_stores


def draw_on_eight_threads(storage, count, block, start_together):
    tickets = Tickets(app_on(storage).proxies.rows, block)
    start_together.wait(30)
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: tickets.draw(), range(count)))


def draw_in_four_processes(storage, count, block):
    with process_context().Manager() as manager:
        arguments = [(storage, count // 4, block, manager.Barrier(4))] * 4
        return [ticket for drawn in in_processes(draw_on_eight_threads, arguments, 4) for ticket in drawn]


def pick_hosts(storage, count, threads):
    pool = pool_on(storage)
    with ThreadPoolExecutor(threads) as running:
        return list(running.map(lambda _: pool.pick(refused={}).proxy.host, range(count)))


def test_four_processes_of_eight_threads_draw_10000_distinct_tickets_across_the_wrap(storage):
    app_on(storage).proxies.rows.write(Write("put", COUNTER_KEY, {"Next": WRAP - 5000}))
    tickets = draw_in_four_processes(storage, 10_000, 1000)
    assert len(set(tickets)) == 10_000
    assert 0 <= min(tickets) < 5000 < WRAP - 5000 <= max(tickets) < WRAP


@on_both_stores
def test_with_block_size_1_racing_processes_skip_no_ticket(storage):
    assert sorted(draw_in_four_processes(storage, 120, 1)) == list(range(120))


def test_with_block_size_1_the_order_is_strict_across_the_wrap(storage):
    rows = app_on(storage).proxies.rows
    rows.write(Write("put", COUNTER_KEY, {"Next": WRAP - 20}))
    drawers = [Tickets(rows, 1), Tickets(rows, 1)]
    drawn = [drawers[turn % 3 == 0].draw() for turn in range(40)]
    assert drawn == [*range(WRAP - 20, WRAP), *range(20)]


def test_over_1000_picks_ten_proxies_each_carry_100_give_or_take_10(storage):
    app_on(storage).proxies.add(proxies(10))
    picked = in_processes(pick_hosts, [(storage, 250, 8)] * 4, 4)
    loads = Counter(host for hosts in picked for host in hosts)
    assert len(loads) == 10
    assert all(90 <= load <= 110 for load in loads.values())


def test_fifty_fresh_processes_of_six_requests_use_100_proxies_evenly(storage):
    app_on(storage).proxies.add(proxies(100))
    picked = in_processes(pick_hosts, [(storage, 6, threads) for threads in (1, 6) * 25], 2)
    loads = Counter(host for hosts in picked for host in hosts)
    assert list(loads.values()) == [3] * 100


class PreemptedLock:
    """The first thread to release it gets no further until `meanwhile` has run."""

    def __init__(self, meanwhile):
        self._lock, self._waiting = threading.Lock(), [meanwhile]
        self.acquire = self._lock.acquire

    def release(self):
        self._lock.release()
        if self._waiting:
            self._waiting.pop()()


def test_no_ticket_is_reserved_for_a_thread_that_has_had_its_own(storage):
    rows = app_on(storage).proxies.rows
    tickets, drawn = Tickets(rows, 1000), []
    tickets._lock = PreemptedLock(lambda: drawn.append(tickets.draw(100)))
    drawn.append(tickets.draw(100))
    drawn.append(Tickets(rows, 1000).draw(100))
    assert sorted(drawn) == [0, 1, 2]


def test_a_proxy_without_a_limit_costs_no_storage_call_per_request(faults):
    app_on(faults.connection).proxies.add(proxies(10))
    pool = pool_on(faults.connection)
    faults.log.clear()
    for _ in range(10_000):
        pool.report_success(pool.pick(refused={}), "page")
    assert len(faults.log) < 100


def test_lost_replies_and_an_outage_give_no_ticket_twice(faults, short_retries):
    rows = app_on(faults.connection).proxies.rows
    tickets = Tickets(rows, 1)
    drawn = [tickets.draw()]
    faults.rule = first(LoseReply(500), is_write, times=5)
    with pytest.raises(Unavailable):
        tickets.draw()
    drawn.append(Tickets(rows, 1).draw())
    for fault in (LoseReply(), Fail(503)):
        faults.rule = first(fault, is_write)
        drawn.append(tickets.draw())
    assert drawn == [0, 2, 3, 4]
