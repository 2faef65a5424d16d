import asyncio
import functools
import os
import time

from tests.support.forked import Forked


def wait_until(condition, seconds=30):
    """A costly condition is tried less often, so that it does not starve what it waits for."""
    deadline = time.monotonic() + seconds
    while True:
        cpu_before = _cpu_seconds()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(min(0.5, 0.02 + 20 * (_cpu_seconds() - cpu_before)))


def _cpu_seconds():
    """With that of the commands that have ended."""
    return time.thread_time() + os.times().children_user + Forked.cpu_seconds


def on_a_loop(function):
    """Makes an async test, or a process's task, an ordinary function."""
    return functools.wraps(function)(lambda *args, **named: asyncio.run(function(*args, **named)))
