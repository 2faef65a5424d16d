"""`pilotfish search`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from pilotfish.entry.cli.progress import progress
from pilotfish.entry.cli.storage import account_option, open_app
from pilotfish.entry.cli.terminal import counted, out, say
from pilotfish.operations import search as service
from pilotfish.runtime.workers import use_all_cores


@contextmanager
def indexing() -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how many more pages are indexed."""
    done = 0
    with progress() as show:

        def advance(pages: int) -> None:
            nonlocal done
            if pages:
                done += pages
                show([f"Indexing: {counted(done, 'page')} so far"])

        yield advance


@click.command()
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--domain", default="", metavar="DOMAIN", help="Only this domain's pages.")
@click.option(
    "--limit", type=click.IntRange(1, service.MOST_RESULTS), default=10, metavar="N", help="Results [10]."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@account_option
def search(words: tuple[str, ...], domain: str, limit: int, as_json: bool, account: str | None) -> None:
    """Search the stored pages' text, and print the best passage of each page that matches.

    It first indexes what has changed. If that is stopped, the next search goes on with it.
    """
    use_all_cores()
    with open_app(account) as app, indexing() as advance:
        found = service.search(app, " ".join(words), domain, limit, seconds=None, on_progress=advance)
    for result in found["results"]:
        if as_json:
            click.echo(json.dumps(result))
            continue
        out(result["heading"] or result["title"] or result["url"], bold=True)
        out(result["url"], colour="cyan")
        if result["snippet"]:
            out(result["snippet"])
        out()
    if not found["results"]:
        say("No stored page matches.")
        say("Menus and footers are not searched, nor are pages that say noindex, even watched ones.")
