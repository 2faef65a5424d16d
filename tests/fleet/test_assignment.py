import random
from collections import Counter

import pytest

from pilotfish.fleet.assignment import assign, check_assignment
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.records.registry import Domain


def random_fleet(seed):
    """Any state at all: uneven, with owners that are gone and domains that have none."""
    rng = random.Random(seed)
    alive = [f"i{number}" for number in range(rng.randint(1, 9))]
    owners = [*alive, "gone", ""]
    weights = [rng.random() ** 3 for _ in owners]
    domains = [
        Domain(f"d{number}", rng.choices(owners, weights)[0], targets=rng.choice([0, 1, 5, 500]))
        for number in range(rng.randint(0, 60))
    ]
    return domains, alive


def settle(domains, alive):
    """Applies an assignment, and returns how many domains it moved."""
    owners = assign(domains, alive)
    moved = sum(domain.owner != owners[domain.name] for domain in domains)
    for domain in domains:
        domain.owner = owners[domain.name]
    return moved


def loads(domains):
    return sorted(
        sum(domain.targets for domain in domains if domain.owner == owner)
        for owner in {domain.owner for domain in domains}
    )


def test_every_domain_has_one_live_owner_and_counts_differ_by_at_most_one():
    for seed in range(500):
        domains, alive = random_fleet(seed)
        owners = assign(domains, alive)
        counts = [list(owners.values()).count(name) for name in alive]
        assert owners.keys() == {domain.name for domain in domains}, seed
        assert sum(counts) == len(domains), seed
        assert max(counts) - min(counts) <= 1, seed


def test_no_more_domains_move_than_must():
    for seed in range(500):
        domains, alive = random_fleet(seed)
        held = Counter(domain.owner for domain in domains)
        share, extras = divmod(len(domains), len(alive))
        quotas = [share + 1] * extras + [share] * (len(alive) - extras)
        can_stay = sum(map(min, sorted((held[name] for name in alive), reverse=True), quotas))
        assert settle(domains, alive) == len(domains) - can_stay, seed
        assert settle(domains, alive) == 0, seed


def test_the_death_of_one_in_ten_moves_50_of_500():
    domains, alive = [Domain(f"d{number}") for number in range(500)], list("abcdefghij")
    settle(domains, alive)
    assert settle(domains, alive[1:]) == 50
    assert settle(domains, alive) == 50


def test_large_domains_are_dealt_apart():
    domains = [Domain(f"d{number}", targets=1 if number % 10 else 1000) for number in range(30)]
    settle(domains, "abc")
    assert loads(domains) == [1009] * 3


def test_a_newcomer_takes_its_share_of_the_targets():
    domains = [Domain(f"d{number}", "a", targets=100 if number < 4 else 1) for number in range(8)]
    settle(domains, "ab")
    assert loads(domains) == [202, 202]


def test_the_load_of_targets_stays_even_through_joins_and_deaths():
    for seed in range(20):
        rng = random.Random(seed)
        domains = [Domain(f"d{number}", targets=rng.randint(1, 100)) for number in range(300)]
        for alive in ("abc", "abcd", "bcd", "bcdef"):
            settle(domains, alive)
            lightest, *_, heaviest = loads(domains)
            assert heaviest <= 1.05 * lightest, (seed, alive)


@pytest.mark.parametrize("hands", [{"a": [0], "b": []}, {"a": [0, 1], "b": [1]}, {"a": [0], "b": [0]}])
def test_a_deal_without_exactly_one_owner_for_each_is_refused(hands):
    domains = [Domain("one"), Domain("two")]
    with pytest.raises(PilotfishError, match="exactly one owner"):
        check_assignment(domains, {name: [domains[at] for at in hand] for name, hand in hands.items()})
