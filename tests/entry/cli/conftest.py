import pytest

from pilotfish.context import Fleet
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
def fleet(storage):
    """The same storage, for looking at it without starting another process."""
    return Fleet(location_of(storage), {}, local=True)
