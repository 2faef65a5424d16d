"""The time, CPU and memory of a command and all the processes that it starts."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.1


class TrialFailed(Exception):
    """The run gives no figures."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # resident in all processes at once
    largest_mb: float  # the peak of the largest one


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


class Running:
    """A command that has not ended yet."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)

    def processes(self) -> list[psutil.Process]:
        if self._root.status() == psutil.STATUS_ZOMBIE:
            raise TrialFailed("it ended before the measurement did")
        return [self._root, *self._root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """With that of the processes that have ended."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def own_mb(self) -> float:
        return self.processes()[0].memory_info().rss / 2**20

    def resident_mb(self) -> float:
        return self._total(lambda process: process.memory_info().rss) / 2**20

    def _total(self, amount: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += amount(process)
        return total

    def sleep_until(self, moment: float) -> None:
        while self.processes() and (left := moment - time.time()) > 0:
            time.sleep(min(left, 1))

    def wait_for(self, what: str, is_so: Callable[[], bool], seconds: float) -> None:
        deadline = time.time() + seconds
        while not is_so():
            if time.time() > deadline:
                raise TrialFailed(f"waited {seconds:g} s for {what}")
            self.sleep_until(time.time() + 1)


def measure(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    timeout: float,
    meanwhile: Callable[[Running], None] | None = None,
) -> Cost:
    """Runs the command in the folder, and leaves what it printed in the files stdout and stderr there.

    The command is stopped, as by Ctrl-C, when `meanwhile` returns.
    """
    with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
        began = time.monotonic()
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        )
    sampler = _Sampler(child.pid, began + timeout)
    sampler.start()
    try:
        if meanwhile:
            meanwhile(Running(child.pid))
            os.kill(child.pid, signal.SIGINT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - began
        child.returncode = os.waitstatus_to_exitcode(status)
    except TrialFailed as failure:
        raise TrialFailed(f"`{' '.join(command)}`: {failure}\n{_last_words(folder)}") from None
    finally:
        sampler.done.set()
        sampler.join()
        _kill_group(child.pid)
    if child.returncode not in ((0, 1) if meanwhile else (0,)):  # a stopped crawl ends with 1
        ending = f"took over {timeout:g} s" if seconds > timeout else f"ended with status {child.returncode}"
        raise TrialFailed(f"`{' '.join(command)}` {ending}\n{_last_words(folder)}")
    # The kernel's total is exact, but leaves out any process that its parent did not wait for.
    cpu = max(usage.ru_utime + usage.ru_stime, sum(sampler.cpu.values()))
    return Cost(seconds, cpu, max(sampler.peak_kb, sampler.largest_kb) / 1024, sampler.largest_kb / 1024)


class _Sampler(threading.Thread):
    """Reads memory from /proc, because a child's ru_maxrss starts at the size of its parent."""

    def __init__(self, pid: int, deadline: float) -> None:
        super().__init__()
        self._root, self._deadline = psutil.Process(pid), deadline
        self.done = threading.Event()
        self.cpu: dict[int, float] = {}
        self.peak_kb = self.largest_kb = 0

    def run(self) -> None:
        while not self.done.wait(_SAMPLE_SECONDS):
            if time.monotonic() > self._deadline:
                _kill_group(self._root.pid)
            with suppress(psutil.Error):
                tree = [self._root, *self._root.children(recursive=True)]
                self.peak_kb = max(self.peak_kb, sum(map(self._sample, tree)))

    def _sample(self, process: psutil.Process) -> int:
        try:
            self.cpu[process.pid] = cpu_seconds(process)
            status = Path(f"/proc/{process.pid}/status").read_text()
        except (OSError, psutil.Error):
            return 0
        sizes = {name: int(kb) for name, kb in re.findall(r"Vm(HWM|RSS):\s+(\d+)", status)}
        self.largest_kb = max([self.largest_kb, *sizes.values()])
        return sizes.get("RSS", 0)


def _last_words(folder: Path) -> str:
    return (folder / "stderr").read_text(errors="replace")[-2000:]


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
