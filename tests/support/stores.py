"""A test's storage: a data folder (a Path), or the connection string of an account in the strict Azurite."""

from pathlib import Path

import pytest

from pilotfish.storage.azure.connection import Connection

on_both_stores = pytest.mark.parametrize("storage", ["sqlite", "azurite"], indirect=True)


def wants_azurite(request):
    is_marked = request.node.get_closest_marker("azurite") is not None
    return is_marked or "emulator" in request.fixturenames or request.config.getoption("--azurite")


def location_of(storage):
    """What `Fleet` and `open_account` take."""
    return storage if isinstance(storage, Path) else Connection.from_string(storage)


def settings_for(storage):
    """The environment that leads a command to it."""
    return {"PILOTFISH_DATA" if isinstance(storage, Path) else "AzureWebJobsStorage": str(storage)}
