"""`pilotfish receive`."""

import json

import click

from pilotfish.cli.storage import account_option, open_fleet
from pilotfish.service import receiving


@click.command()
@click.argument("name")
@account_option
def receive(name: str, account: str | None) -> None:
    """Print the alerts that wait at the address queue:NAME as JSON lines, and take them off the queue."""
    with open_fleet(account) as fleet:
        for alert in receiving.receive(fleet, name):
            click.echo(json.dumps(alert))  # which flushes, before the alert is deleted
