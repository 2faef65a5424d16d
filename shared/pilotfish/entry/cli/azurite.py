"""`pilotfish storage`."""

import os
from contextlib import ExitStack

import click

from pilotfish.entry.cli.stopping import stop_on_signals
from pilotfish.entry.cli.storage import account_option
from pilotfish.entry.cli.terminal import out, say, warn
from pilotfish.entry.host.azurite import install_azurite, running_azurite
from pilotfish.entry.host.data_folder import USE_AZURITE, data_folder
from pilotfish.entry.host.storage import local_settings, named_storage
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.storage.azure.connection import EMULATOR_KEY, EMULATOR_PORTS, Connection, emulator_string
from pilotfish.storage.locations import open_account
from pilotfish.storage.records.crawl_messages import create_queues
from pilotfish.storage.sqlite.faults import explained
from pilotfish.storage.sqlite.folder import make_private, store_in


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print Azurite's connection string, and end.")
@account_option
def storage(only_print: bool, account: str | None) -> None:
    """Run Azurite on its standard ports until stopped, for `func start` and the Azure SDKs."""
    if account is not None:
        raise InputError("`storage` runs the emulator, so it takes no --account")
    if only_print:
        out(_connection_string())
    else:
        _run_azurite()


def _connection_string() -> str:
    connection, source = named_storage(None)
    if connection is None:
        raise PilotfishError(
            "the built-in store has no connection string. To reach the data with an Azure SDK, run "
            f"`pilotfish storage`, and {USE_AZURITE} for every command. "
            "Alerts to queue:NAME need neither: read them with `pilotfish receive NAME`"
        )
    if connection.key != EMULATOR_KEY:
        raise PilotfishError(
            f"the commands use {connection}, {source}, whose key is a secret: take it from there"
        )
    return emulator_string(connection.endpoints, connection.account)


def _run_azurite() -> None:
    instance, folder, installation = local_settings().instance, data_folder(), install_azurite(say)
    os.umask(0o077)  # for Azurite's files
    with explained(folder), ExitStack() as stack:
        make_private(folder)
        azurite = stack.enter_context(running_azurite(installation, folder, EMULATOR_PORTS))
        stop = stack.enter_context(stop_on_signals())
        emulator = open_account(Connection.from_string(azurite.connection_string()))
        create_queues(emulator.queues, instance)
        if store_in(folder).exists():
            warn(
                "Azurite does not see the built-in store, and any data of its own is older. To move yours, "
                "`backup` it, run `storage` with PILOTFISH_DATA set to a new folder, and `restore` into that"
            )
        say(f"Storage: {emulator}, with its data in {folder}. Ctrl-C stops it.")
        out("AzureWebJobsStorage=UseDevelopmentStorage=true")
        while not stop.wait(0.5):
            if azurite.process.poll() is not None and not stop.asked:
                raise PilotfishError(f"Azurite has ended: see {azurite.log}")
