"""Installing and running Azurite, the emulator of Azure's storage, for `func start` and for tests."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from filelock import FileLock

from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import EMULATOR_ACCOUNT, EMULATOR_PORTS, emulator_string

OLDEST_NODE = 18
_INSTALL_SECONDS = 600
_GET_NODE = f"install Node.js {OLDEST_NODE} or later from https://nodejs.org"

FREE_PORTS = dict.fromkeys(EMULATOR_PORTS, 0)

_RUNNER = Path(__file__).with_name("azurite_runner.cjs")
_PROCESS_FILE = "azurite.pid"
_LOG_FILE = "azurite.log"
_LISTENING = re.compile(r"^Azurite (\w+) service is successfully listening at (\S+)\n", re.MULTILINE)
_PATIENCE_SECONDS = 120  # loading or saving a large store takes a while


@dataclass(frozen=True)
class Installation:
    node: str
    folder: Path

    @property
    def script(self) -> Path:
        return self.folder / "node_modules" / "azurite" / "dist" / "src" / "azurite.js"


def cache_folder() -> Path:
    if chosen := os.environ.get("PILOTFISH_CACHE"):
        return Path(chosen).expanduser().resolve()
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
    elif sys.platform == "darwin":
        base = Path.home() / "Library" / "Caches"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "pilotfish").resolve()


def azurite_version(node_major: int) -> str:
    return "3.37.0" if node_major >= 22 else "3.35.0"


def install_azurite(say: Callable[[str], None]) -> Installation:
    """Returns at once when it is there. Commands that race wait for the first one's install."""
    node, major = _find_node()
    version = azurite_version(major)
    installation = Installation(node, cache_folder() / f"azurite-{version}")
    finished = installation.folder / "installed"
    if finished.exists() and installation.script.exists():
        return installation
    say(f"Installing Azurite {version}, the storage emulator, into {installation.folder} (once)")
    try:
        installation.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{installation.folder}.lock"):
            if not (finished.exists() and installation.script.exists()):
                _npm_install(installation.folder, version)
                finished.touch()
    except OSError as error:
        raise PilotfishError(
            f"cannot install Azurite into {installation.folder}: {error.strerror}; "
            "set PILOTFISH_CACHE to a folder that you can write to"
        ) from error
    return installation


def _find_node() -> tuple[str, int]:
    node = shutil.which("node")
    if node is None:
        raise PilotfishError(f"Azurite needs Node.js, and `node` is not on the PATH: {_GET_NODE}")
    try:
        printed = subprocess.run([node, "--version"], capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        printed = ""
    match = re.match(r"v(\d+)\.", printed)
    if match is None:
        raise PilotfishError(f"{node} does not run: {_GET_NODE}")
    if int(match[1]) < OLDEST_NODE:
        raise PilotfishError(f"Node.js {printed.strip()} is too old for Azurite: {_GET_NODE}")
    return node, int(match[1])


def _npm_install(folder: Path, version: str) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise PilotfishError(f"installing Azurite needs `npm`, which is not on the PATH: {_GET_NODE}")
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted install left
    folder.mkdir(exist_ok=True)
    (folder / "package.json").write_text('{"private": true}\n')  # or npm installs into a parent folder
    log = folder / "npm.log"
    command = [npm, "install", f"azurite@{version}", "--ignore-scripts", "--no-audit", "--no-fund"]
    with log.open("wb") as output:
        try:
            subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=_INSTALL_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError as error:
            raise PilotfishError(f"npm could not install Azurite {version}: see {log}") from error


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
