"""`pilotfish prices`."""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice

import click

from pilotfish.entry.cli.storage import account_option, open_app
from pilotfish.entry.cli.targets import tag_option
from pilotfish.entry.cli.terminal import say, table, warn, with_flags
from pilotfish.model.labels import wanted_tags
from pilotfish.monitor.offers import shown_amount
from pilotfish.operations.export.formats import write_json_lines
from pilotfish.operations.export.records import Columns
from pilotfish.operations.export.selection import read_since
from pilotfish.operations.export.spreadsheet import write_csv
from pilotfish.operations.prices import PriceQuery, PriceReader, PriceRecord

_COLUMNS: Columns = {
    "group": "text",
    "name": "text",
    "domain": "text",
    "url": "text",
    "price": "number",
    "price_currency": "text",
    "in_stock": "flag",
    "checked_at": "time",
    "matched_by": "text",
    "changed_at": "time",
    "cheapest_since": "time",
    "product": "text",
    "problem": "text",
    "listing": "text",
}
_HEADER = (
    "DATE",
    "GROUP",
    "NAME",
    "DOMAIN",
    "PRICE",
    "CURRENCY",
    "STOCK",
    "CHEAPEST SINCE",
    "MATCHED BY",
    "CHECKED",
    "LAST CHECK FAILED",
    "URL",
    "LISTING",
)
_STOCK = {True: "in stock", False: "sold out", None: ""}
_ROWS_PER_TABLE = 2_000  # a table must see all its rows to align them


@click.command()
@click.option(
    "--search", default="", metavar="TEXT", help="Only products with these words in a name or code."
)
@tag_option
@click.option("--domain", "domains", multiple=True, metavar="DOMAIN", help="Only this domain. Repeatable.")
@click.option(
    "--cheapest", is_flag=True, help="Only each product's lowest offer in stock, for each currency."
)
@click.option("--daily", is_flag=True, help="A row for each offer and day, in UTC.")
@click.option(
    "--since", metavar="TIME", help="Only the days, or else the changes, since 2026-03-01 or in the last 30d."
)
@click.option(
    "--format", "form", type=click.Choice(("table", "csv", "jsonl"), case_sensitive=False), default="table"
)
@account_option
def prices(
    search: str,
    tags: tuple[str, ...],
    domains: tuple[str, ...],
    cheapest: bool,
    daily: bool,
    since: str | None,
    form: str,
    account: str | None,
) -> None:
    """Compare each product's price across shops."""
    start = 0 if since is None else read_since(since, time.time())
    query = PriceQuery(search, wanted_tags(tags), domains, cheapest, daily, start)
    with open_app(account) as app:
        reader = PriceReader(app, query)
        if form == "table":
            count = _print_tables(reader)
        elif form == "csv":
            columns: Columns = {"date": "text", **_COLUMNS} if daily else _COLUMNS
            count = write_csv(({**record, "fields": {}} for record in reader), columns, sys.stdout.buffer)
        else:
            count = write_json_lines(map(dict, reader), sys.stdout.buffer)
    for warning in reader.warnings:
        warn(warning)
    if not count:
        say("No offers." + " They come from --product, or a template with a price." * (query == PriceQuery()))


def _print_tables(records: Iterable[PriceRecord]) -> int:
    rows: Iterator[tuple[object, ...]] = map(_row, records)
    count = 0
    while part := list(islice(rows, _ROWS_PER_TABLE)):
        table(_HEADER, part)
        count += len(part)
    return count


def _row(record: PriceRecord) -> tuple[object, ...]:
    is_daily = "date" in record
    return (
        record.get("date"),
        record["group"],
        record["name"],
        record["domain"],
        shown_amount(record["price"]),
        record["price_currency"],
        _STOCK[record["in_stock"]],
        None if is_daily else _minute(record["cheapest_since"]),
        record["matched_by"],
        None if is_daily else _minute(record["checked_at"]),
        None if is_daily else with_flags(record["problem"] or ""),
        record["url"],
        record["listing"],
    )


def _minute(moment: str | None) -> str | None:
    return moment and f"{moment[:16]}Z"
