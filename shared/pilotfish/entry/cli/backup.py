"""`pilotfish backup` and `pilotfish restore`."""

import time
from pathlib import Path

import click

from pilotfish.entry.cli.progress import progress_bar
from pilotfish.entry.cli.storage import account_flag, account_option, open_app
from pilotfish.entry.cli.terminal import counted, out, relative, say, size, warn
from pilotfish.entry.host.storage import has_storage
from pilotfish.operations.backup.file import reading
from pilotfish.operations.backup.restore import restore as restore_file
from pilotfish.operations.backup.save import Contents, back_up
from pilotfish.runtime.errors import InputError


def _file(context: click.Context, parameter: click.Parameter, name: str) -> Path:
    if name == "-":
        raise InputError("a backup is read twice as it is made and restored, so give a file and not a pipe")
    return Path(name)


_file_argument = click.argument("file", type=click.Path(dir_okay=False), callback=_file)


@click.command()
@_file_argument
@account_option
def backup(file: Path, account: str | None) -> None:
    """Copy all that the fleet has stored to FILE. Instances may go on running.

    The file holds proxy passwords, header values and alert addresses, so only you can read it.
    """
    if not has_storage(account):
        raise InputError("nothing is stored here: run it in the fleet's folder, or give --account")
    with open_app(account) as app, progress_bar() as show:
        contents = back_up(app, file, show)
    out(f"Backed up {_described(contents)} to {file} ({size(file.stat().st_size)}).")
    say("It holds any proxy passwords, header values and alert addresses, so it is private to its owner.")
    for warning in contents.warnings:
        warn(warning)


@click.command()
@_file_argument
@account_option
def restore(file: Path, account: str | None) -> None:
    """Put a backup into empty storage. If it is stopped, run it again."""
    with (
        progress_bar() as show,
        reading(file, lambda share: show("Checking the file", share)) as opened,
        open_app(account) as app,
    ):
        contents = restore_file(app, opened, show)
        is_served = app.registry.control().alive(time.time())
    out(f"Restored {_described(contents)}, as they were {relative(contents.taken_at)}.")
    say("If the old fleet still runs, stop it, or both will crawl and alert.")
    if not is_served:
        say(f"No instance is alive here. Start one with `pilotfish{account_flag(account)} serve`.")


def _described(contents: Contents) -> str:
    return (
        f"{counted(contents.targets, 'target')}, {counted(contents.pages, 'page')} and "
        f"{counted(contents.blobs, 'blob')} of {counted(contents.domains, 'domain')}"
    )
