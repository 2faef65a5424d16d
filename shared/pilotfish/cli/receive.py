"""`pilotfish receive`."""

import json
import sys

import click

from pilotfish.cli.storage import account_option, open_fleet
from pilotfish.cli.terminal import warn
from pilotfish.service import receiving


@click.command()
@click.argument("name")
@click.option("--max", "most", type=click.IntRange(1), metavar="N", help="Take no more than so many.")
@account_option
def receive(name: str, most: int | None, account: str | None) -> None:
    """Print the alerts that wait at the address queue:NAME as JSON lines, and take them off the queue."""
    with open_fleet(account) as fleet:
        for alert in receiving.receive(fleet, name, most):
            sys.stdout.write(json.dumps(alert) + "\n")
            sys.stdout.flush()  # before the alert is deleted
        if fleet.queues.length(queue := receiving.queue_named(name)) is None:
            warn(f"no alert has ever been sent to queue:{queue}")
