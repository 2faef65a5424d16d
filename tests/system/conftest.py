import pytest


@pytest.fixture
def rig(idle_rig):
    """Instances are `serve` processes here, with a short lease."""
    idle_rig.settings |= {"tick_seconds": 1, "lease_seconds": 5}
    return idle_rig
