import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from pilotfish.fetch.proxies.pool import ProxyPool
from pilotfish.model.proxy import Proxy
from tests.fleet.conftest import clock
from tests.storage.conftest import app_on, faults, short_retries

__all__ = ["clock", "faults", "short_retries"]


def proxies(count, limit=None):
    """Only ever listed and picked: nothing connects to them."""
    return [Proxy("http", f"proxy{number}.test", 8080, "user", "s3cret", limit) for number in range(count)]


def pool_on(storage, tell=lambda alert: None, **settings):
    app = app_on(storage, **settings)
    return ProxyPool(app.proxies, app.settings, tell)


def process_context():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")  # spares each process its imports
    context.set_forkserver_preload(
        ["pytest", "azure.data.tables", "azure.storage.queue", "tests.fetch.proxies.conftest"]
    )
    return context


def in_processes(task, arguments, at_once):
    """Runs the task once for each tuple of arguments, each time in a new process."""
    with ProcessPoolExecutor(at_once, process_context(), max_tasks_per_child=1) as pool:
        return list(pool.map(task, *zip(*arguments, strict=True)))
