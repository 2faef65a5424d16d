"""Comparing prices: the time, storage calls and memory of a search, a page and the daily table."""

import random
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.commands import pilotfish
from benchmarks.measure import TrialFailed
from benchmarks.rounds import new_parser, run_rounds
from benchmarks.stage import Figures, new_stage
from pilotfish.context import AppContext
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.crawl.offers.changes import take_page
from pilotfish.crawl.outbox import carry_out
from pilotfish.model.validate import validate_target
from pilotfish.monitor.prices import DAY
from pilotfish.operations.adding import add_targets
from pilotfish.operations.prices import PriceQuery, PriceReader, list_prices
from pilotfish.storage.records.lease import Lease
from pilotfish.storage.records.pages import CrawlVisit, PageRow
from pilotfish.storage.records.versions import Version
from pilotfish.urls.url import parse_url

SHOPS, DAYS, PAGES_PER_CHECKPOINT = 4, 7, 50


def stock_shop(app: AppContext, domain: str, products: int) -> None:
    """Store a week of each product's prices, as a crawl would, and send them to the index."""
    add_targets(app, [validate_target({"url": f"https://{domain}/", "product": True})])
    store, chance, now = app.domain_store(domain), random.Random(domain), time.time()
    lease = Lease(store.rows, "benchmark", 600)
    state = DomainState(store, lease.rows, lease.state, app.settings)
    DomainTargets(state).read_inbox(lease.rows, now)
    (target,) = state.targets.values()
    for number in range(products):
        url = parse_url(f"https://{domain}/products/{number}")
        row = PageRow(url.key, url.href, url.href, status="visited", visited_count=DAYS, visited_at=now)
        row.crawl_visits["benchmark"] = CrawlVisit(target.key, 1, DAYS, "", counted=True)
        for days_ago in (DAYS - 1, chance.randrange(DAYS - 1)):
            fields = {"name": f"Kettle no{number}x", "brand": "Acme", "mpn": f"K-{number}", "in_stock": True}
            fields |= {"price": chance.randrange(1000, 9999) / 100, "price_currency": "EUR"}
            row.add_version(
                Version(now - days_ago * DAY, "0" * 64, "text/html", 20_000, "page", fields=fields)
            )
        state.outbox.offer(*filter(None, [take_page(domain, row, [target], now)]))
        state.put_page(row)
        if state.new_pages == PAGES_PER_CHECKPOINT or number == products - 1:
            state.take_checkpoint().commit(store, lease)
            state.on_committed()
            for key, items in list(state.outbox.committed.items()):
                carry_out(items, app, store)
                state.outbox.on_carried_out([key])
    state.take_checkpoint().commit(store, lease, release=True)


def run(options: Namespace, offers: int) -> Figures:
    with new_stage(options, 1, 1) as stage:
        app = AppContext(stage.location, {}, local=True, app_folder=Path(stage.folder))
        app.upgrade_store()
        started = time.monotonic()
        for shop in range(SHOPS):
            stock_shop(app, f"shop{shop}.example", offers // SHOPS)
        figures: Figures = {"stored and indexed, offers/s": offers / (time.monotonic() - started)}

        def read(query: PriceQuery) -> int:
            return sum(1 for _ in PriceReader(app, query))

        readings: dict[str, tuple[Callable[[], int], int]] = {
            "page of 100": (lambda: len(list_prices(app)["prices"]), 100),
            "search": (partial(read, PriceQuery(search="no77x")), SHOPS),
            "daily": (partial(read, PriceQuery(daily=True)), offers * DAYS),
        }
        for name, (reading, expected) in readings.items():
            app.meter.drain()
            started = time.monotonic()
            if (found := reading()) != expected:
                raise TrialFailed(f"the {name} gave {found:,} records, not {expected:,}")
            figures[f"{name}, s"] = time.monotonic() - started
            figures[f"{name}, calls"] = sum(
                amount for kind, amount in app.meter.drain().items() if kind.startswith("calls")
            )
        for name, flag in (("search", "--search=no77x"), ("daily", "--daily")):
            figures[f"{name}, peak MB"] = stage.run(pilotfish("prices", flag, "--format=csv")).peak_mb
        return figures


def main() -> None:
    parser = new_parser(__doc__, rounds=1)
    parser.add_argument("--offers", type=int, default=100_000, help="It also runs with a fifth as many.")
    options = parser.parse_args()
    trials = {
        "small": partial(run, options, options.offers // 5),
        "large": partial(run, options, options.offers),
    }
    run_rounds(options, trials, [(f"{name}, peak MB", "large", "small") for name in ("search", "daily")])


if __name__ == "__main__":
    main()
