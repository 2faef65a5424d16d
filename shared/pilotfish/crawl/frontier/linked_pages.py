"""Which of a watched crawl's pages are still linked to, so that the others can leave its rounds.

Every third pass begins a tally. Each page adds its links once, from the stored copy after a 304, and again
whenever it changes. A page stays while this tally or the one before has it.
"""

from collections import defaultdict
from collections.abc import Iterable

from pilotfish.crawl.frontier.dupefilter import Dupefilter
from pilotfish.storage.records.packed import with_prefix
from pilotfish.storage.records.targets import Crawl
from pilotfish.storage.tables import Row, Write

PASSES_PER_TALLY = 3
_PREFIX = "~linked-"


class LinkedPages:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._tallies: defaultdict[str, dict[int, Dupefilter]] = defaultdict(
            dict
        )  # by generation and first pass
        self._spent: list[str] = []
        own = with_prefix(rows, _PREFIX)
        for generation, number in sorted({tuple(row.key.split("-")[1:3]) for row in own}):
            self._tallies[generation][int(number)] = Dupefilter(own, f"{_PREFIX}{generation}-{number}-")

    def begin_pass(self, crawl: Crawl) -> None:
        tallies, number = self._tallies[crawl.generation], crawl.pass_number
        if not tallies or number >= max(tallies) + PASSES_PER_TALLY:
            self._drop(crawl, sorted(tallies)[:-1])
            tallies[number] = Dupefilter((), f"{_PREFIX}{crawl.generation}-{number}-")

    def tally_since(self, crawl: Crawl) -> int:
        """The first pass of the tally in progress, or 0 if there is none."""
        return max(self._tallies.get(crawl.generation, ()), default=0)

    def note(self, crawl: Crawl, keys: Iterable[str]) -> None:
        if tallies := self._tallies.get(crawl.generation):
            latest = tallies[max(tallies)]
            for key in keys:
                latest.add(key, crawl.generation)

    def is_linked(self, crawl: Crawl, key: str) -> bool:
        """True until a whole tally says otherwise."""
        tallies = self._tallies.get(crawl.generation, {})
        return len(tallies) < 2 or any(tally.has(key, crawl.generation) for tally in tallies.values())

    def forget(self, crawl: Crawl) -> None:
        self._drop(crawl, list(self._tallies.get(crawl.generation, ())))

    def take_writes(self) -> list[Write]:
        spent, self._spent = self._spent, []
        tallies = (tally for generation in self._tallies.values() for tally in generation.values())
        return [
            *(Write("delete", key) for key in spent),
            *(w for tally in tallies for w in tally.take_writes()),
        ]

    def _drop(self, crawl: Crawl, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._spent += self._tallies[crawl.generation].pop(number).stored_keys
