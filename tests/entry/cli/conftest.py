import pytest

from pilotfish.context import AppContext
from tests.entry.cli.running import Cli
from tests.support.stores import location_of


@pytest.fixture
def cli(tmp_path, storage):
    with Cli(tmp_path, storage) as running:
        yield running


@pytest.fixture
def bare_cli(tmp_path):
    """With no storage configured."""
    with Cli(tmp_path) as running:
        yield running


@pytest.fixture
def app(storage):
    """The same storage, for looking at it without starting another process."""
    return AppContext(location_of(storage), {}, local=True)
