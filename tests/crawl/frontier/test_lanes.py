import random
from collections import defaultdict, deque

import pytest

from pilotfish.crawl.frontier.dupefilter import Dupefilter
from pilotfish.crawl.frontier.lanes import Frontier
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.targets import CRAWL, Crawl
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import Row
from pilotfish.urls.url import parse_url


class Rows(dict):
    """What the frontier has written, by key."""

    def apply(self, writes):
        for write in writes:
            if write.action == "delete":
                del self[write.key]
            else:
                self[write.key] = Row(write.values)
                self[write.key].key = write.key

    def read(self, start, end, size):
        return [self[key] for key in sorted(self) if start <= key < end]


def visit(number):
    return Visit(parse_url(f"http://a.test/{number}"), "target")


def test_each_lane_is_first_in_first_out_and_leaves_no_row_behind():
    for seed in range(8):
        chance, rows, model = random.Random(seed), Rows(), defaultdict(deque)
        crawl, frontier, numbers = Crawl("c"), Frontier(rows.read), iter(range(10**6))

        for step in [*range(40), "drain", "drain"]:
            lane = chance.randrange(2) if step != "drain" else max(model, key=lambda name: len(model[name]))
            for _ in range(chance.choice([0, 1, 150, 1100]) if step != "drain" else 0):
                model[lane].append(visit(next(numbers)))
                frontier.push(crawl, lane, model[lane][-1])
            for _ in range(
                min(len(model[lane]), chance.choice([0, 1, 101, 700]) if step != "drain" else 10**6)
            ):
                if not frontier.can_pop(crawl, lane):
                    frontier.load(crawl, lane)
                assert frontier.pop(crawl, lane) == model[lane].popleft(), seed
            assert frontier.lengths(crawl) == {name: len(each) for name, each in model.items() if each}
            if chance.random() < 0.6 or step == "drain":
                rows.apply(frontier.take_writes()[0])
                if chance.random() < 0.3:  # another process takes over
                    crawl, frontier = CRAWL.load(CRAWL.dump(crawl)), Frontier(rows.read)
        assert rows == {}, seed


def test_a_missing_row_is_an_error_and_not_the_end_of_the_crawl():
    crawl, frontier = Crawl("c"), Frontier(Rows().read)
    frontier.push(crawl, 0, visit(1))
    frontier.take_writes()
    with pytest.raises(StorageError, match="missing"):
        Frontier(Rows().read).load(crawl, 0)


def test_the_dupefilter_knows_a_url_by_family_and_depth_after_a_restart():
    urls, rows, dupefilter = [visit(number).url for number in range(9000)], Rows(), Dupefilter([])
    for number, url in enumerate(urls[:8500]):
        dupefilter.add(url.key, "family", depth=number % 2)
        if number % 3000 == 0:
            rows.apply(dupefilter.take_writes())
    rows.apply(dupefilter.take_writes())
    restarted = Dupefilter(rows.read("~", "~~", 1000))
    assert restarted.lacking(urls, "family", within_depth=1) == urls[8500:]
    assert restarted.lacking(urls[:6], "family") == urls[1:6:2]
    assert restarted.lacking(urls, "another") == urls
