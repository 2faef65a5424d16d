from tests.monitor.conftest import hook

__all__ = ["hook"]
