"""Opening an account, with only the imports that its store needs."""

from pathlib import Path

from pilotfish.runtime.meter import Meter
from pilotfish.storage.account import Account
from pilotfish.storage.azure.connection import Connection

Location = Connection | Path  # an account in Azure or Azurite, or a data folder


def open_account(location: Location, meter: Meter | None = None) -> Account:
    if isinstance(location, Path):
        from pilotfish.storage.sqlite.account import SqliteAccount

        return SqliteAccount(location, meter)
    from pilotfish.storage.azure.account import AzureAccount

    return AzureAccount(location, meter)
