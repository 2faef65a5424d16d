import pytest

from pilotfish.context import AppContext
from tests.support.fault_proxy import FaultProxy
from tests.support.stores import location_of


def app_on(storage, **settings):
    """A fleet as one more process would see it. `layout="single"` sets PILOTFISH_LAYOUT."""
    environ = {f"PILOTFISH_{name.upper()}": str(value) for name, value in settings.items()}
    return AppContext(location_of(storage), environ)


def first(action, matches=lambda call: True, times=1):
    """A fault proxy rule for the first few calls that match."""
    left = [action] * times
    return lambda call: left.pop() if left and matches(call) else None


def is_write(call):
    return call.method != "GET"


@pytest.fixture
def faults(connection_string):
    with FaultProxy(connection_string) as running:
        yield running


@pytest.fixture
def short_retries(monkeypatch):
    monkeypatch.setattr("pilotfish.storage.errors._WAITS", (0.001,) * 4)
    monkeypatch.setattr("pilotfish.storage.errors._BUSY_SECONDS", 0.2)
