"""Ctrl-C and SIGTERM as a request to stop, which a command answers when it is ready."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

# `timeout` and other wrappers send one stop to both the process and its group.
_SAME_REQUEST_SECONDS = 2


class Stop:
    def __init__(self) -> None:
        self._asked_at: float | None = None
        self._bell: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe in a signal handler

    @property
    def asked(self) -> bool:
        return self._asked_at is not None

    def ask(self) -> None:
        self._asked_at = self._asked_at or time.monotonic()
        self._bell.put(None)

    def wait(self, seconds: float) -> bool:
        if not self.asked:
            with suppress(Empty):
                self._bell.get(timeout=seconds)
        return self.asked

    def wait_until_asked(self) -> None:
        while not self.wait(0.5):  # on Windows, Ctrl-C cannot break an endless wait
            pass

    def on_signal(self, *_: object) -> None:
        if self._asked_at and time.monotonic() - self._asked_at > _SAME_REQUEST_SECONDS:
            os._exit(1)  # as after any crash, the work since the last checkpoint is done again
        self.ask()


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """After a stop the handlers stay, so that its echo cannot interrupt the rest of the clean-up."""
    stop = Stop()
    earlier = {number: signal.signal(number, stop.on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        if not stop.asked:
            for number, handler in earlier.items():
                signal.signal(number, handler)
