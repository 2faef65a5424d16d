"""The folder that commands use when no storage is configured, and the Azurite files that it may hold."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.locations import open_account
from pilotfish.storage.migrations.azurite_files import AZURITE_FILES, copy_azurite_files, has_azurite_files
from pilotfish.storage.sqlite.faults import DiskFull
from pilotfish.storage.sqlite.folder import create_store, store_in

USE_AZURITE = "set AzureWebJobsStorage=UseDevelopmentStorage=true"
_PROGRESS_SECONDS = 2


def data_folder() -> Path:
    return Path(os.environ.get("PILOTFISH_DATA") or ".pilotfish").expanduser()


def has_data() -> bool:
    folder = data_folder()
    return os.path.lexists(store_in(folder)) or has_azurite_files(folder) or not _is_readable(folder)


def ready_folder(say: Callable[[str], None]) -> Path:
    """The first command that finds only Azurite's files there copies them into the built-in store."""
    folder = data_folder()
    if not has_azurite_files(folder):
        return folder
    if create_store(folder, lambda draft: _copy(folder, draft, say)):
        say(
            f"Copied. The old files ({AZURITE_FILES}) stay in {folder}, and `pilotfish storage` still "
            "serves them, but they get no further changes. Delete them once you need them no more."
        )
    elif _is_served(folder):
        say(f"Azurite is running, but this command uses the built-in store. To use Azurite, {USE_AZURITE}.")
    return folder


def _copy(folder: Path, draft: Path, say: Callable[[str], None]) -> None:
    said_at = time.monotonic()

    def on_progress(share: float) -> None:
        nonlocal said_at
        if time.monotonic() > said_at + _PROGRESS_SECONDS:
            said_at = time.monotonic()
            say(f"Copying: {share:.0%}")

    _refuse_if_served(folder)
    say(f"Copying Azurite's data in {folder} into the built-in store (once)")
    try:
        with closing(open_account(draft)) as account:
            copy_azurite_files(folder, account, on_progress)
    except DiskFull:
        raise DiskFull(folder) from None  # the draft is about to go
    _refuse_if_served(folder)


def _refuse_if_served(folder: Path) -> None:
    if _is_served(folder):
        raise PilotfishError(
            f"Azurite is serving {folder}. To use it, {USE_AZURITE}. To copy its data into the built-in "
            "store, stop `pilotfish storage` or the older Pilotfish that runs there, and try again"
        )


def _is_served(folder: Path) -> bool:
    from pilotfish.entry.host.azurite import is_served  # few folders need what it imports

    return is_served(folder)


def _is_readable(folder: Path) -> bool:
    """One that cannot be looked into must not pass for an empty one."""
    return not os.path.exists(folder) or os.access(folder, os.R_OK | os.X_OK)
