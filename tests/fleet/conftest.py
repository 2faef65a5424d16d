import time

import pytest

from pilotfish.fleet.tick import tick
from pilotfish.storage.names import place_for
from pilotfish.storage.records.crawl_messages import CrawlMessage, crawl_queue
from pilotfish.storage.records.registry import domain_key, new_domain, served
from pilotfish.storage.tables import Write
from tests.storage.conftest import app_on, faults, short_retries

__all__ = ["faults", "short_retries"]

TICK, LEASE = 60, 180


class Clock:
    """The real time, plus what a test has skipped."""

    def __init__(self):
        self._real, self._skipped = time.time, 0

    def __call__(self):
        return self._real() + self._skipped

    def skip(self, seconds):
        self._skipped += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("time.time", clock)
    return clock


class Instances:
    """Each instance has its own clients, as another process would."""

    def __init__(self, storage, clock):
        self._storage, self._clock, self._fleets = storage, clock, {}
        self.settings = {}
        self.user = app_on(storage)

    def __getitem__(self, name):
        if name not in self._fleets:
            self._fleets[name] = app_on(self._storage, instance=name, **self.settings)
        return self._fleets[name]

    def tick(self, names):
        for name in names:
            tick(self[name])

    def run(self, names, ticks, serving=None):
        """Returns the orders that each serving instance found on its queue."""
        found = {name: [] for name in (names if serving is None else serving)}
        for _ in range(ticks):
            self._clock.skip(TICK)
            self.tick(names)
            for name, orders in found.items():
                orders += self.serve(name)
        return found

    def serve(self, name):
        orders = []
        while messages := self.user.queues.receive(crawl_queue(name), 32, 600):
            orders += [CrawlMessage.decode(message.text.encode()) for message in messages]
        if orders:
            self.user.registry.rows.write(served(name))
        return orders

    def register(self, count, **columns):
        """Registry rows alone, which is all that a tick reads."""
        names = [f"site{number}.test" for number in range(count)]
        rows = (new_domain(name, place_for(name), "") for name in names)
        self.user.registry.rows.write_all(Write("put", row.key, {**row.values, **columns}) for row in rows)
        return names

    def amend(self, domain, **columns):
        self.user.registry.rows.write(Write("amend", domain_key(domain), columns))

    def owners(self):
        return {domain.name: domain.owner for domain in self.user.registry.domains()}

    def counts(self):
        owners = list(self.owners().values())
        return {name: owners.count(name) for name in owners}

    def events(self, prefix=""):
        recorded = reversed(self.user.events.recent(100))
        return [(event["type"], event["title"]) for event in recorded if event["type"].startswith(prefix)]


@pytest.fixture
def instances(storage, clock):
    return Instances(storage, clock)


def listed(orders):
    return sorted(name for order in orders for name in order.domains)
