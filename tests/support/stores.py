"""A test's storage: a data folder (a Path), or the connection string of an account in the strict Azurite."""

from pathlib import Path

import pytest

from pilotfish.storage.azure.connection import Connection

KINDS = ("sqlite", "azurite")
on_both_stores = pytest.mark.parametrize("storage", KINDS, indirect=True)


def new_storage(request, kind=None):
    """An empty one for a fixture of any scope: of the given kind, else its parameter's, else as marked."""
    is_marked = request.node.get_closest_marker("azurite") or request.config.getoption("--azurite")
    kind = kind or getattr(request, "param", "azurite" if is_marked else "sqlite")
    if kind == "azurite":
        return request.getfixturevalue("emulator").fresh_connection()
    return request.getfixturevalue("tmp_path_factory").mktemp("data")


def kind_of(storage):
    return "sqlite" if isinstance(storage, Path) else "azurite"


def location_of(storage):
    """What `AppContext` and `open_account` take."""
    return storage if isinstance(storage, Path) else Connection.from_string(storage)


def settings_for(storage):
    """The environment that leads a command to it."""
    return {"PILOTFISH_DATA" if isinstance(storage, Path) else "AzureWebJobsStorage": str(storage)}


def configure(monkeypatch, storage):
    """Leads this process to it."""
    for name, value in settings_for(storage).items():
        monkeypatch.setenv(name, value)
