import pytest

from pilotfish.fleet.poison import TICKS_PER_SWEEP, sweep, sweep_when_due
from pilotfish.storage.errors import StorageError
from tests.fleet.conftest import TICK
from tests.support.fault_proxy import Fail


def rejected(fleet):
    return sorted(each["queue"] for each in fleet.rejects.recent(100))


def test_a_few_ticks_empty_every_poison_queue_at_the_price_of_one_look_each(instances, faults):
    fleet = instances["a"]
    for queue in ["alerts"] + ["crawl-a"] * 40:
        fleet.queues.send(f"{queue}-poison", "{}")
    fleet.queues.send("targets-poison", "https://a.test/")

    def run_ticks():
        for number in range(TICKS_PER_SWEEP):
            sweep_when_due(fleet, (1001 + number) * TICK + (-1) ** number)  # a second early or late

    run_ticks()
    assert rejected(fleet) == ["alerts"] + ["crawl-a"] * 40
    assert [message.text for message in fleet.queues.receive("targets", 32, 60)] == ["https://a.test/"]
    assert [fleet.queues.length(f"{queue}-poison") for queue in ("targets", "alerts", "crawl-a")] == [0, 0, 0]
    faults.log.clear()
    run_ticks()
    assert len(faults.log) == 3


def test_targets_that_fail_a_second_round_are_kept_and_not_sent_for_ever(instances, clock):
    fleet = instances["a"]

    def poison():
        fleet.queues.send("targets-poison", "https://a.test/")
        sweep(fleet, "targets")
        return fleet.queues.length("targets"), rejected(fleet)

    assert poison() == (1, [])
    assert poison() == (1, ["targets"])
    clock.skip(86400)  # the same text, in another outage
    assert poison() == (2, ["targets"])


def test_a_message_that_cannot_be_kept_stays_on_the_poison_queue(instances, faults, short_retries):
    fleet = instances["a"]
    fleet.queues.send("alerts-poison", "{}")
    faults.rule = lambda call: Fail() if "PilotfishLog" in call.path else None
    with pytest.raises(StorageError):
        sweep(fleet, "alerts")
    assert fleet.queues.length("alerts-poison") == 1
