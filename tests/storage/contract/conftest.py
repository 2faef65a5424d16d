"""Every test in this folder runs on both stores."""

from contextlib import closing

import pytest

from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.locations import open_account


@pytest.fixture(params=["sqlite", "azurite"])
def account(request, tmp_path):
    is_azure = request.param == "azurite"
    location = Connection.from_string(request.getfixturevalue("connection_string")) if is_azure else tmp_path
    with closing(open_account(location)) as opened:
        yield opened


@pytest.fixture
def rows(account):
    return account.partition("Rows", "test", create_table=True)


@pytest.fixture
def queues(account):
    return account.queues
