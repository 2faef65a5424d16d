"""The other instances of a crawl, each in a child process that runs this module.

A child loads its code while the parent opens the storage. The first line on its standard input is its name,
with which it starts. It looks at its queue at each later one. It stops when that input ends, which also
happens if the parent is killed.
"""

import io
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pilotfish.entry.cli.progress import show_logs
from pilotfish.entry.cli.stopping import Stop, stop_on_signals
from pilotfish.entry.cli.storage import open_app
from pilotfish.entry.cli.terminal import complain, say
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.tuning import collect_garbage_less_often, keep_to_own_core, share_one_heap

_CHECKPOINT_SECONDS = 60


class _Child:
    def __init__(self, arguments: Sequence[str]) -> None:
        self.name = ""  # until it starts
        # Out of the terminal's reach: Ctrl-C is the parent's to pass on, even while a child still loads.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env={**os.environ, "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
            creationflags=flags,
        )
        assert self.process.stdin is not None
        self.input = self.process.stdin
        self.relay = threading.Thread(target=self._relay, daemon=True)
        self.relay.start()

    def tell(self, line: str) -> None:
        with suppress(OSError):  # `lost` reports it
            self.input.write(f"{line}\n".encode())

    def _relay(self) -> None:
        for line in self.process.stdout or ():
            with suppress(OSError):
                say(f"{self.name or 'instance'}: {line.decode(errors='replace').rstrip()}")


class OtherInstances:
    def __init__(self, count: int, account: str | None, verbose: bool) -> None:
        options = [account or "", "verbose" if verbose else "", str(count + 1)]
        self._children = [_Child([*options, str(number + 1)]) for number in range(count)]

    def __len__(self) -> int:
        return len(self._children)

    def start(self, names: Sequence[str]) -> None:
        keep_to_own_core(0, len(self) + 1)
        for child, name in zip(self._children, names, strict=True):
            child.name = name
            child.tell(name)

    def wake(self) -> None:
        for child in self._children:
            child.tell("")

    def lost(self) -> list[str]:
        return [child.name for child in self._children if child.process.poll() is not None]

    def stop(self) -> None:
        for child in self._children:
            child.input.close()
            if not child.name:
                child.process.kill()

    def close(self) -> None:
        self.stop()
        for child in self._children:
            try:
                child.process.wait(_CHECKPOINT_SECONDS)
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.wait()
            child.relay.join(1)


def _work(account: str, verbose: str, instances: str, number: str) -> None:
    collect_garbage_less_often()
    share_one_heap()
    from pilotfish.entry.host.instance import load_crawler, running_instance
    from pilotfish.storage.records.crawl_messages import crawl_queue

    load_crawler()
    if not (name := io.FileIO(0, closefd=False).readline().decode().strip()):
        return
    keep_to_own_core(int(number), int(instances))
    show_logs(bool(verbose))
    with (
        open_app(account or None, runs_here=True, quiet=True) as app,
        stop_on_signals() as stop,
        running_instance(app, name) as host,
    ):
        wake = partial(host.wake, crawl_queue(name))
        threading.Thread(target=_follow_input, args=(wake, stop), daemon=True).start()
        stop.wait_until_asked()


def _follow_input(wake: Callable[[], None], stop: Stop) -> None:
    while os.read(0, 1):
        wake()
    stop.ask()


if __name__ == "__main__":
    try:
        _work(*sys.argv[1:])
    except PilotfishError as error:
        complain(str(error))
        sys.exit(1)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)  # the parent waits, and all is stored
