"""Finds Node, and installs Azurite once into a per-user cache folder."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pilotfish.runtime.errors import PilotfishError

OLDEST_NODE = 18
_INSTALL_SECONDS = 600
_GET_NODE = f"install Node.js {OLDEST_NODE} or later from https://nodejs.org"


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
