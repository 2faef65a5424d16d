"""`pilotfish retry`."""

import time
from contextlib import closing

import click

from pilotfish.cli.additions import Additions
from pilotfish.cli.crawl import run_options
from pilotfish.cli.crawl_run import run_crawl
from pilotfish.cli.local_instances import OtherInstances
from pilotfish.cli.log_lines import show_logs
from pilotfish.cli.storage import account_flag, account_option, open_fleet
from pilotfish.cli.terminal import counted, out
from pilotfish.service import retry as service


@click.command()
@click.argument("which", metavar="[URL|DOMAIN]...", nargs=-1)
@run_options
@account_option
def retry(which: tuple[str, ...], outage_wait: float, verbose: bool, account: str | None) -> None:
    """Fetch failed pages again and follow their links: those of a domain or a target, one page, or all.

    A running fleet does the fetching. On local storage with no instance, this command does, as `crawl` would.
    """
    show_logs(verbose)
    command = f"pilotfish{account_flag(account)}"
    with open_fleet(account) as fleet:
        if not (counts := service.retry(fleet, which)):
            out("There is no failed page to fetch again. Those of paused or removed targets are left alone.")
            return
        pages = counted(sum(counts.values()), "failed page")
        out(f"Fetching {pages} again, on {counted(len(counts), 'domain')}.")
        if fleet.registry.control().alive(time.time()):
            out(f"The running fleet does that, and `{command} status` shows how it goes.")
        elif not fleet.storage.is_local:
            out(f"No instance is alive, so that waits for one. `{command} crawl` does it from this machine.")
        else:
            with closing(OtherInstances(0, account, verbose)) as others:
                if not run_crawl(fleet, Additions([], None), others, account, outage_wait):
                    click.get_current_context().exit(1)
