"""Running Azurite, the emulator of Azure's storage, for `func start` and for tests."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from pilotfish.local.azurite_install import Installation
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import EMULATOR_ACCOUNT, EMULATOR_PORTS, emulator_string

FREE_PORTS = dict.fromkeys(EMULATOR_PORTS, 0)

_RUNNER = Path(__file__).with_name("azurite_runner.cjs")
_PROCESS_FILE = "azurite.pid"
_LOG_FILE = "azurite.log"
_LISTENING = re.compile(r"^Azurite (\w+) service is successfully listening at (\S+)\n", re.MULTILINE)
_PATIENCE_SECONDS = 120  # loading or saving a large store takes a while


@dataclass(frozen=True)
class Azurite:
    endpoints: Mapping[str, str]
    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def ports(self) -> dict[str, int]:
        return {service: urlsplit(url).port or 0 for service, url in self.endpoints.items()}

    def connection_string(self, account: str = EMULATOR_ACCOUNT) -> str:
        return emulator_string(
            {service: f"{url}/{account}" for service, url in self.endpoints.items()}, account
        )


@contextmanager
def running_azurite(
    installation: Installation,
    folder: Path,
    ports: Mapping[str, int],
    options: Sequence[str] = (),
    environment: Mapping[str, str] = {},
) -> Iterator[Azurite]:
    """It saves and stops after the block, or when this process dies. `options` replace its location."""
    if is_served(folder):
        raise PilotfishError(f"another Azurite is serving {folder}: stop it first")
    log = folder / _LOG_FILE
    command = [installation.node, str(_RUNNER), str(installation.script)]
    command += [*(options or ["--location", str(folder.resolve())])]
    command += ["--silent", "--disableTelemetry", "--skipApiVersionCheck"]
    for service, port in ports.items():
        command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", str(port)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AZURITE_")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**inherited, **environment},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    with process:  # leaving closes its input, and waits for it
        (folder / _PROCESS_FILE).write_text(str(process.pid))
        yield Azurite(_endpoints(process, log), process, log)


def is_served(folder: Path) -> bool:
    """Whether an Azurite has the folder's data in memory, which may be newer than its files."""
    with suppress(OSError, ValueError, psutil.Error):
        words = psutil.Process(int((folder / _PROCESS_FILE).read_text())).cmdline()
        return folder.samefile(words[words.index("--location") + 1])  # the number may be another's by now
    return False


def _endpoints(process: "subprocess.Popen[bytes]", log: Path) -> dict[str, str]:
    """Azurite tells its ports only in what it prints."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        has_ended, printed = process.poll() is not None, log.read_text(errors="replace")
        if len(found := _LISTENING.findall(printed)) == len(EMULATOR_PORTS):
            return {service.lower(): url for service, url in found}
        if has_ended and (taken := re.search(r"EADDRINUSE.*:(\d+)", printed)):
            raise PilotfishError(
                f"port {taken[1]} is in use, perhaps by another Azurite: stop that program first"
            )
        if has_ended or time.monotonic() > deadline:
            process.kill()
            raise PilotfishError(f"Azurite did not start: see {log}")
        time.sleep(0.02)
