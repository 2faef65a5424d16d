"""Every test in this folder runs on both stores."""

from contextlib import closing

import pytest

from pilotfish.storage.locations import open_account
from tests.support.stores import KINDS, location_of, new_storage


@pytest.fixture(params=KINDS)
def account(request):
    with closing(open_account(location_of(new_storage(request)))) as opened:
        yield opened


@pytest.fixture
def rows(account):
    return account.partition("Rows", "test", create_table=True)


@pytest.fixture
def queues(account):
    return account.queues
