import gc
from contextlib import closing

import pytest

from pilotfish.runtime.tuning import collect_garbage_less_often
from pilotfish.storage.locations import open_account
from pilotfish.storage.sqlite.account import SqliteAccount
from tests.storage.conftest import faults, short_retries
from tests.support.azurite import running_azurite
from tests.support.order import long_ones_first
from tests.support.rig import Rig
from tests.support.stores import location_of, new_storage
from tests.support.web import Web

__all__ = ["faults", "short_retries"]


def pytest_addoption(parser):
    parser.addoption(
        "--azurite", action="store_true", help="use Azurite where a test would use a data folder"
    )


def pytest_collection_finish():
    """Or each collection of garbage walks all the tests and their modules."""
    gc.freeze()
    collect_garbage_less_often()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if worker := getattr(config, "workerinput", None):
        items[:] = long_ones_first(items, worker["workercount"])


@pytest.fixture(autouse=True)
def closing_stores():
    """A function app keeps its fleet for good, so a worker would run out of the files that `select` takes."""
    opened, initialise = [], SqliteAccount.__init__

    def noting(account, *arguments):
        initialise(account, *arguments)
        opened.append(account)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteAccount, "__init__", noting)
        yield
    for account in opened:
        account.close()


@pytest.fixture(scope="session")
def emulator():
    with running_azurite() as running:
        yield running


@pytest.fixture
def connection_string(emulator):
    return emulator.fresh_connection()


@pytest.fixture
def storage(request):
    """A data folder, unless the test is marked `azurite` or uses a fixture that only Azurite has.

    With `faults`, it leads through that proxy.
    """
    if "faults" in request.fixturenames:
        return request.getfixturevalue("faults").connection
    if "emulator" in request.fixturenames:
        return request.getfixturevalue("connection_string")
    return new_storage(request)


@pytest.fixture
def queues(storage):
    with closing(open_account(location_of(storage))) as account:
        yield account.queues


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def idle_rig(storage, tmp_path, web):
    """No instance runs yet. It needs `web`, so that instances stop before the web does."""
    with Rig(storage, tmp_path) as rig:
        yield rig


@pytest.fixture
def rig(idle_rig):
    idle_rig.start()
    return idle_rig
