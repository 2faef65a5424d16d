import asyncio
import json
import random
import threading
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from pilotfish.fetch.proxies.permits import PERMIT_PREFIX, Claim, NoPermit, Permits, share_out
from tests.fetch.proxies.conftest import in_processes, process_context, proxies
from tests.storage.conftest import app_on, is_write
from tests.support.fault_proxy import Fail, Hold, LoseReply
from tests.support.stores import on_both_stores
from tests.support.waiting import on_a_loop, wait_until
from tests.support.web import Reply, Web

[ONE], [TWO] = proxies(1, limit=1), proxies(1, limit=2)


def permits_on(storage, lease=10):
    """Each stands for one process."""
    return Permits(app_on(storage).proxies.rows, lease)


async def can_borrow(permits, proxy, patience=10):
    with suppress(NoPermit):
        async with permits.borrowed(proxy, patience):
            return True
    return False


async def hold(permits, proxy):
    """Returns a task that keeps a permit until it is cancelled."""
    holding = asyncio.Event()

    async def keep():
        async with permits.borrowed(proxy, 10):
            holding.set()
            await asyncio.Future()

    task = asyncio.create_task(keep())
    await asyncio.wait_for(holding.wait(), 15)
    return task


def claims(storage, proxy):
    return json.loads(app_on(storage).proxies.rows.get(PERMIT_PREFIX + proxy.id)["Claims"])


@on_a_loop
async def make_requests(storage, port, name, start_together):
    permits = permits_on(storage, lease=4)

    def get():
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"/{name}")
        connection.getresponse().read()
        connection.close()

    async def ten_requests():
        for _ in range(10):
            async with permits.borrowed(TWO, 20):
                await asyncio.to_thread(get)

    start_together.wait(30)
    await asyncio.gather(*(ten_requests() for _ in range(4)))
    await permits.close()


@on_a_loop
async def hold_for_good(storage, holding):
    task = await hold(permits_on(storage, lease=2), ONE)
    holding.set()
    await asyncio.wait_for(task, 60)


def test_a_limit_of_2_holds_over_three_processes_which_take_turns(faults):
    rng = random.Random(1)
    faults.rule = lambda call: LoseReply(500) if is_write(call) and rng.random() < 0.1 else None
    with Web() as web, process_context().Manager() as manager:
        web.route("*", "*", Reply(delay=0.08))
        barrier = manager.Barrier(3)
        in_processes(make_requests, [(faults.connection, web.port, name, barrier) for name in "abc"], 3)
    hits = web.hits()
    assert len(hits) == 120
    assert max(sum(other.started <= hit.started < other.ended for other in hits) for hit in hits) == 2
    turns = [[hit.started for hit in hits if hit.path == f"/{name}"] for name in "abc"]
    assert sorted(map(min, turns))[1] < min(map(max, turns))


@on_a_loop
async def test_a_holder_keeps_its_permit_while_it_lives_and_no_longer(storage):
    context = process_context()
    holding, permits = context.Event(), permits_on(storage, lease=2)
    holder = context.Process(target=hold_for_good, args=(storage, holding))
    holder.start()
    try:
        assert holding.wait(30)
        assert not await can_borrow(permits, ONE, patience=2.5)
    finally:
        holder.kill()
        holder.join()
    assert await can_borrow(permits, ONE)
    await permits.close()
    assert claims(storage, ONE) == []


@on_a_loop
async def test_an_idle_process_gives_its_slots_up_and_a_waiter_its_place(storage):
    holder, waiter = permits_on(storage), permits_on(storage)
    request = await hold(holder, ONE)
    assert not await can_borrow(waiter, ONE, patience=0.3)
    await asyncio.to_thread(wait_until, lambda: len(claims(storage, ONE)) == 1, 2)

    request.cancel()
    await asyncio.to_thread(wait_until, lambda: claims(storage, ONE) == [], 5)


@on_a_loop
async def test_a_slot_is_lent_again_without_a_storage_call(faults):
    permits = permits_on(faults.connection)
    assert await can_borrow(permits, ONE)
    faults.log.clear()
    for _ in range(500):
        assert await can_borrow(permits, ONE)
    assert len(faults.log) < 10


@pytest.mark.parametrize("hangs", [False, True])
@on_a_loop
async def test_a_holder_that_cannot_renew_cancels_its_request_before_another_gets_the_permit(
    connection_string, faults, short_retries, hangs
):
    cut_off, rival = permits_on(faults.connection, lease=2), permits_on(connection_string)
    go_on, request = threading.Event(), await hold(cut_off, ONE)
    faults.rule = lambda call: Hold(go_on) if hangs else Fail(503)
    assert not request.done()

    async with rival.borrowed(ONE, 10):
        assert isinstance(request.exception(), NoPermit)
        faults.rule = None
        go_on.set()
        assert not await can_borrow(cut_off, ONE, patience=0.5)


@on_both_stores
@on_a_loop
async def test_a_lowered_limit_holds_across_the_fleet(storage):
    processes, proxy = [permits_on(storage, lease=4) for _ in range(2)], [replace(TWO, limit=4)]
    requests = [await hold(permits, proxy[0]) for permits in processes * 2]

    def slots_held():
        return sum(slots for _, slots, *_ in claims(storage, TWO))

    async def keep_busy(permits):
        while True:
            with suppress(NoPermit):
                async with permits.borrowed(proxy[0], 0.2):
                    await asyncio.sleep(0.02)

    assert slots_held() == 4
    proxy[0] = TWO
    busy = [asyncio.create_task(keep_busy(permits)) for permits in processes * 2]
    for request in requests:
        request.cancel()
    await asyncio.to_thread(wait_until, lambda: slots_held() <= 2, 10)
    assert not any(task.done() for task in busy)


def test_slots_never_exceed_the_limit_and_go_to_the_first_in_line():
    for seed in range(200):
        rng, row = random.Random(seed), []
        limit = rng.randint(1, 5)
        for now in range(50):
            holder = rng.choice("abcd")
            live = [claim for claim in row if claim.until > now or claim.holder == holder]
            place = next((at for at, claim in enumerate(live) if claim.holder == holder), len(live))
            kept = rng.randint(0, sum(claim.slots for claim in live[place : place + 1]))
            mine = Claim(holder, kept, now + rng.randint(1, 9), False)
            row = share_out(row, mine, rng.randint(kept, 6), limit, now)
            assert sum(claim.slots for claim in row) <= limit, seed
            if any(not claim.slots for claim in live[:place]):
                assert mine.slots == kept, seed
