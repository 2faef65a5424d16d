import pytest

from pilotfish.engine.fleet import Fleet
from pilotfish.storage.azure.connection import Connection
from tests.cli.running import Cli


@pytest.fixture
def cli(tmp_path, connection_string):
    with Cli(tmp_path, connection_string) as running:
        yield running


@pytest.fixture
def bare_cli(tmp_path):
    """With no storage configured."""
    with Cli(tmp_path) as running:
        yield running


@pytest.fixture
def fleet(connection_string):
    """The same storage, for looking at it without starting another process."""
    return Fleet(Connection.from_string(connection_string), {}, local=True)
