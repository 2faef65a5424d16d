import random
from itertools import pairwise

from pilotfish.crawl.frontier.throttle import MAX_SLOWDOWN_SECONDS, Throttle
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.targets import Pace


def throttle_at(delay, concurrency=1):
    throttle = Throttle(Pace())
    throttle.delay, throttle.concurrency = delay, concurrency
    return throttle


def sent(throttle, now):
    turn = throttle.take_turn()
    assert throttle.send(turn, now)
    return turn


def test_the_delay_counts_from_when_a_request_is_sent():
    throttle = throttle_at(10, concurrency=2)
    turn = throttle.take_turn()
    assert throttle.next_turn_at() == NEVER
    assert throttle.send(turn, 105)
    assert 115 <= throttle.next_turn_at() < 115.2


def test_a_connection_that_failed_counts_as_a_request():
    throttle = throttle_at(10)
    turn = throttle.take_turn()
    throttle.count_as_sent(turn, 100)
    throttle.end_turn(turn)
    assert 110 <= throttle.next_turn_at() < 110.2


def test_retry_after_stops_a_request_that_already_has_its_turn():
    throttle = throttle_at(0, concurrency=2)
    first, second = sent(throttle, 100), throttle.take_turn()
    throttle.slow_down(first, 60, 101)
    assert not throttle.send(second, 160.9)
    assert throttle.send(second, 161)


def test_refusals_that_were_out_together_slow_it_once_and_it_recovers():
    throttle = throttle_at(0, concurrency=8)
    for turn in [sent(throttle, 100) for _ in range(8)]:
        throttle.slow_down(turn, None, 101)
    assert throttle.gap == 0.25
    for now in range(200, 2200, 100):
        throttle.slow_down(sent(throttle, now), None, now + 1)
    assert throttle.gap == MAX_SLOWDOWN_SECONDS
    for _ in range(24):
        throttle.recover()
    assert throttle.gap == 0


def test_no_order_of_events_breaks_the_delay_the_concurrency_or_a_retry_after():
    for seed in range(200):
        chance = random.Random(seed)
        delay, concurrency = chance.choice([0, 0.5, 3]), chance.randint(1, 4)
        throttle, now, blocked_until = throttle_at(delay, concurrency), 1000.0, 0
        connecting, waiting, sends = [], [], []
        for _ in range(300):
            now += chance.expovariate(2)
            step = chance.randrange(3)
            if step == 0 and throttle.next_turn_at() <= now:
                connecting.append(throttle.take_turn())
            elif step == 1 and connecting:
                if throttle.send(turn := connecting.pop(), now):
                    assert now >= blocked_until, seed
                    waiting.append(turn)
                    sends.append(now)
                else:
                    throttle.end_turn(turn)
            elif step == 2 and waiting:
                turn = waiting.pop(chance.randrange(len(waiting)))
                if chance.random() < 0.1:
                    throttle.slow_down(turn, 5, now)
                    blocked_until = now + 5
                else:
                    throttle.recover()
                throttle.end_turn(turn)
            assert len(connecting) + len(waiting) <= concurrency, seed
        assert len(sends) > 2 and all(later - at >= delay for at, later in pairwise(sends)), seed


def test_a_spell_of_503s_too_short_for_the_breaker_is_over_within_a_minute():
    throttle, now = throttle_at(0.6), 1000.0
    while now < 1025:
        throttle.slow_down(sent(throttle, now), None, now)
        now = throttle.ready_at
    while throttle.gap > 0.6:
        sent(throttle, now)
        throttle.recover()
        now = throttle.ready_at
    assert now < 1025 + 60


def test_a_site_that_limits_its_rate_still_answers_most_requests():
    throttle, now, served_at, served = throttle_at(0), 1000.0, 0.0, 0
    for _ in range(300):
        turn = sent(throttle, now)
        if now - served_at >= 5:
            served_at, served = now, served + 1
            throttle.recover()
        else:
            throttle.slow_down(turn, None, now)
        now = throttle.ready_at
    assert served > 180
