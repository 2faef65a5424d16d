import pytest

from pilotfish.storage.azure.account import AzureAccount
from pilotfish.storage.azure.connection import Connection
from tests.storage.conftest import faults, short_retries
from tests.support.azurite import running_azurite
from tests.support.rig import Rig
from tests.support.stores import wants_azurite
from tests.support.web import Web

__all__ = ["faults", "short_retries"]


def pytest_addoption(parser):
    parser.addoption(
        "--azurite", action="store_true", help="use Azurite where a test would use a data folder"
    )


@pytest.fixture(scope="session")
def emulator():
    with running_azurite() as running:
        yield running


@pytest.fixture
def connection_string(emulator):
    return emulator.fresh_connection()


@pytest.fixture
def storage(request, tmp_path_factory):
    """A data folder, unless the test is marked `azurite` or uses a fixture that only Azurite has."""
    chosen = getattr(request, "param", None)  # by `on_both_stores`
    if chosen == "azurite" or (not chosen and wants_azurite(request)):
        return request.getfixturevalue("connection_string")
    return tmp_path_factory.mktemp("data")


@pytest.fixture
def queues(connection_string):
    return AzureAccount(Connection.from_string(connection_string)).queues


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def idle_rig(connection_string, tmp_path, web):
    """No instance runs yet. It needs `web`, so that instances stop before the web does."""
    with Rig(connection_string, tmp_path) as rig:
        yield rig


@pytest.fixture
def rig(idle_rig):
    idle_rig.start()
    return idle_rig
