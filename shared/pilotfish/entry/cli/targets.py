"""Listing and managing targets."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import click

from pilotfish.entry.cli.storage import account_option, open_app
from pilotfish.entry.cli.terminal import (
    clean,
    counted,
    json_option,
    out,
    relative,
    table,
    upcoming,
    warn,
    with_flags,
)
from pilotfish.entry.host.data_folder import data_folder
from pilotfish.entry.host.storage import named_storage
from pilotfish.model.labels import LABELS
from pilotfish.model.settings import TargetSettings
from pilotfish.operations import targets as service
from pilotfish.operations.choice import no_such_tag
from pilotfish.operations.health import ON_TIME_SECONDS
from pilotfish.operations.purge import Purged, purge_pages
from pilotfish.operations.purge import purge as purge_domains
from pilotfish.runtime.errors import InputError
from pilotfish.runtime.words import first_few
from pilotfish.storage.migrations.azurite_files import AZURITE_FILES, has_azurite_files
from pilotfish.storage.records.commands import Verb

_HOLDERS_NAMED = 5
_DEFAULTS = TargetSettings().public()
_COLUMNS = ("URL", "Name", "Tags", "State", "Last check", "Last change", "Next check", "Problem", "Settings")

which_argument = click.argument("which", metavar="[URL|DOMAIN|TAG]...", nargs=-1)
tag_option = click.option(
    "--tag",
    "tags",
    metavar="TAG",
    multiple=True,
    help="Only targets with this tag. Repeatable, for any of them.",
)


@click.command()
@json_option
@click.option("--domain", metavar="D", help="Only this domain's.")
@tag_option
@account_option
def targets(as_json: bool, domain: str | None, tags: tuple[str, ...], account: str | None) -> None:
    """List the targets and their settings. Header values and alert addresses are masked."""
    with open_app(account, gives_up=True) as app:
        records = service.list_targets(app, domain, tags)
        if as_json:
            _stream(records)
        elif rows := [_row(record) for record in records]:
            table(_COLUMNS, rows)
        elif tags:
            out(f"N{no_such_tag(', '.join(tags), bool(domain))[1:]}.")
        else:
            out("There are no targets. Add one with `pilotfish add URL`.")


def _stream(records: Iterable[Mapping[str, Any]]) -> None:
    """One JSON array, a target a line."""
    before = "["
    for record in records:
        print(before, json.dumps(record), sep="\n", end="")
        before = ","
    print("[]" if before == "[" else "\n]")


def _row(record: Mapping[str, Any]) -> tuple[str, ...]:
    changed = (
        f"{name}={json.dumps(record[name], ensure_ascii=False).removesuffix('.0')}"
        for name, default in _DEFAULTS.items()
        if record[name] != default and name not in LABELS
    )
    return (
        record["url"],
        record["name"],
        ", ".join(record["tags"]),
        record["state"],
        relative(record["last_check"]),
        relative(record["last_change"]),
        upcoming(record["next_check"], ON_TIME_SECONDS),
        with_flags(record["reason"] or record["notice"] or ""),
        " ".join(changed),
    )


def _managing(verb: Verb, done: str, text: str) -> click.Command:
    @click.command(verb, help=text)
    @which_argument
    @tag_option
    @account_option
    def command(which: tuple[str, ...], tags: tuple[str, ...], account: str | None) -> None:
        with open_app(account) as app:
            managed = service.manage(app, verb, *which, tags=tags)
        for domain, count in managed["by_domain"].items():
            out(f"{done} {counted(count, 'target')} on {domain}.")
        if left := managed.get("paused"):
            out(f"Left {counted(left, 'target')} paused, as before the domain was. Resume again for all.")

    return command


pause = _managing("pause", "Paused", "Stop fetching for targets, named by URL, domain or tag.")
resume = _managing("resume", "Resumed", "Undo a pause, for targets named by URL, domain or tag.")
remove = _managing("remove", "Removed", "Remove targets, named by URL, domain or tag. Their pages stay.")


@click.command()
@click.argument("which", metavar="DOMAIN...|URL...", nargs=-1, required=True)
@click.option(
    "--older-than", metavar="TIME", help="Only the domains' pages and versions of this age, such as 90d."
)
@click.option("--dry-run", is_flag=True, help="Say what would be deleted.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@account_option
def purge(
    which: tuple[str, ...], older_than: str | None, dry_run: bool, yes: bool, account: str | None
) -> None:
    """Delete a domain's targets, pages, blobs and alerts for good, or single pages with their versions."""
    urls = [text for text in which if re.search(r"[/?#].", text)]
    if urls and (older_than is not None or len(urls) < len(which)):
        raise InputError(
            f"{urls[0]} is one page: purge pages apart from whole domains, and without --older-than"
        )
    with open_app(account) as app:
        run = (
            partial(purge_pages, app, urls)
            if urls
            else partial(purge_domains, app, which, older_than=older_than)
        )
        if dry_run:
            doomed = run(dry_run=True)
            out(f"Would delete {_in_words(doomed)}. {_what_stays(doomed)}".strip())
            return
        if not yes:
            doomed = run(dry_run=True)
            question = f"{_what_stays(doomed)} Delete {_in_words(doomed)}?".strip()
            click.confirm(clean(question), abort=True, err=True)
        done = run()
        for what in [_in_words(done)] if "versions" in done else done["domains"]:
            out(f"Purged {what}.")
        if staying := _what_stays(done):
            out(staying)
    if named_storage(account)[0] is None and has_azurite_files(data_folder()):
        warn(f"Azurite's files in {data_folder()} may still hold a copy: delete {AZURITE_FILES}")


def _what_stays(purged: Purged) -> str:
    if not (holders := purged.get("pages_stay_on")):
        return ""
    return f"The pages on {first_few(holders, _HOLDERS_NAMED)} stay, but the work sent there ends."


def _in_words(purged: Purged) -> str:
    domains, pages = ", ".join(purged["domains"]), counted(purged["pages"], "stored page")
    if "versions" in purged:
        return f"{pages} and {counted(purged['versions'], 'version')} of {domains}"
    return f"{domains}: every target and alert, and {pages}"
