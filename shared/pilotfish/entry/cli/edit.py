"""`pilotfish edit`, `check`, `sync`, `retry` and `wait`."""

import json
import time
from contextlib import closing
from typing import Any

import click

from pilotfish.context import AppContext
from pilotfish.entry.cli.add import (
    Additions,
    prepare_templates,
    print_changes,
    read_additions,
    refused_alerts,
)
from pilotfish.entry.cli.crawl import run_crawl, run_options
from pilotfish.entry.cli.files import template_file
from pilotfish.entry.cli.local_instances import OtherInstances
from pilotfish.entry.cli.options import GroupedCommand, given_settings, target_options
from pilotfish.entry.cli.progress import show_logs
from pilotfish.entry.cli.storage import account_flag, account_option, open_app
from pilotfish.entry.cli.targets import tag_option, which_argument
from pilotfish.entry.cli.terminal import counted, json_option, out, out_json, say, warn
from pilotfish.entry.cli.zones import with_zones, zone_for_edit
from pilotfish.fleet.crawl_ends import in_words
from pilotfish.model.given_url import read_url
from pilotfish.model.labels import wanted_tags
from pilotfish.model.schedules import uses_clock
from pilotfish.model.validate import TargetRequest, setting_name
from pilotfish.model.values import seconds
from pilotfish.operations import waiting
from pilotfish.operations.editing import check_targets, edit_targets
from pilotfish.operations.retry import retry_pages
from pilotfish.operations.sync import Synced, sync_targets
from pilotfish.runtime.errors import InputError, PilotfishError


@click.command(cls=GroupedCommand)
@which_argument
@click.option("--clear", metavar="SETTING", multiple=True, help="Return it to its default. Repeatable.")
@click.option("--add-tag", "add_tags", metavar="TAG", multiple=True, help="Beside its others. Repeatable.")
@click.option("--remove-tag", "remove_tags", metavar="TAG", multiple=True, help="Take it off. Repeatable.")
@target_options()
@account_option
def edit(
    which: tuple[str, ...],
    clear: tuple[str, ...],
    add_tags: tuple[str, ...],
    remove_tags: tuple[str, ...],
    account: str | None,
    **options: Any,
) -> None:
    """Change or clear the settings of targets, named by URL, domain or tag. A paused one stays paused.

    After a URL, --tag sets its tags. With nothing named, it selects the targets that have the tag.
    """
    tags = () if which else options.pop("tags")
    if template := template_file(options["template"]):
        options["template"] = template.setting
    values = given_settings(options)
    names = [name.strip() for text in clear for name in text.split(",")]
    names += [name for name, value in options.items() if value == "" and name not in values]
    if "tags" in values and (len(values) > 1 or names) and any("/" not in what for what in which):
        raise InputError(
            "here --tag could select targets or replace their tags: "
            "write tag:NAME to select, or --add-tag NAME to give a tag"
        )
    with open_app(account) as app:
        prepare_templates(app, Additions([], template))
        needs_zone = uses_clock(values) and "timezone" not in (*values, *map(setting_name, names))
        zone = zone_for_edit(app, which, tags) if needs_zone else None
        done = edit_targets(app, which, tags, values, names, add_tags, remove_tags, trusted=True, zone=zone)
        print_changes(done["changed"])
        out(f"Changed {len(done['changed']):,} of {counted(done['targets'], 'target')}.")
        changed = [TargetRequest(read_url(each["url"]).url, "", values) for each in done["changed"]]
        for warning in (*done["warnings"], *refused_alerts(app, changed)):
            warn(warning)


@click.command()
@which_argument
@tag_option
@account_option
def check(which: tuple[str, ...], tags: tuple[str, ...], account: str | None) -> None:
    """Have the fleet check targets now, named by URL, domain or tag. A crawl is revisited."""
    with open_app(account) as app:
        done = check_targets(app, which, tags)
        out(f"Checking {counted(done['targets'], 'target')}.")
        if done["paused"]:
            warn(f"left out {counted(done['paused'], 'paused target')}; see `pilotfish resume`")
        if done["targets"]:
            _say_if_it_waits(app)


@click.command(cls=GroupedCommand)
@click.argument("lists", metavar="FILE...", nargs=-1, required=True)
@click.option("--prune", is_flag=True, help="Remove the targets that are not listed. Their pages stay.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
@json_option
@target_options()
@account_option
def sync(
    lists: tuple[str, ...], prune: bool, dry_run: bool, as_json: bool, account: str | None, **options: Any
) -> None:
    """Make the targets match a list, in YAML or any other list format; - is standard input.

    A setting that neither the list nor a flag gives returns to its default. With --tag, each listed target
    gets the tag, and --prune removes only targets that have it.
    """
    listed = read_additions((), lists, None, options)
    with open_app(account) as app:
        if dry_run and listed.template and listed.template.source is not None:
            raise InputError("a dry run stores no template: run `pilotfish templates add`, and give its name")
        prepare_templates(app, listed)
        tags = wanted_tags(options["tags"])
        targets = with_zones(app, listed.targets, listed.timed_by_flags, replaces=True)
        done = sync_targets(app, targets, prune=prune, dry_run=dry_run, tags=tags, trusted=True)
        if as_json:
            out_json(done)
        else:
            _print_sync(done, dry_run)
        for warning in (*done["warnings"], *refused_alerts(app, listed.targets)):
            warn(warning)
        if (done["added"] or done["changed"]) and not dry_run:
            _say_if_it_waits(app)


def _print_sync(done: Synced, dry_run: bool) -> None:
    for url in done["added"]:
        out(f"+ {url}", colour="green")
    print_changes(done["changed"])
    for url in done["removed"]:
        out(f"- {url}", colour="red")
    words = (
        "Would add {:,}, change {:,} and remove {:,}"
        if dry_run
        else "Added {:,}, changed {:,} and removed {:,}"
    )
    counts = words.format(len(done["added"]), len(done["changed"]), len(done["removed"]))
    out(f"{counts}; {done['unchanged']:,} unchanged.")
    if done["unlisted"]:
        out(f"Kept {counted(len(done['unlisted']), 'target')} that the list lacks; --prune removes those.")


def _say_if_it_waits(app: AppContext) -> None:
    if not app.registry.control().alive(time.time()):
        say("No instance is alive, so the work waits. Start one with `pilotfish serve`.")


@click.command()
@click.argument("which", metavar="[URL|DOMAIN]...", nargs=-1)
@run_options
@account_option
def retry(which: tuple[str, ...], outage_wait: float, verbose: bool, account: str | None) -> None:
    """Fetch failed pages again and follow their links: those of a domain or a target, one page, or all.

    A page that robots.txt refused counts as failed, and that file is read again first.

    A running fleet does the fetching. On local storage with no instance, this command does, as `crawl` would.
    """
    show_logs(verbose)
    command = f"pilotfish{account_flag(account)}"
    with open_app(account) as app:
        done = retry_pages(app, which)
        if not done["pages"]:
            out("There is no failed page to fetch again. Those of paused or removed targets are left alone.")
            return
        pages = counted(done["pages"], "failed page")
        out(f"Fetching {pages} again, on {counted(len(done['domains']), 'domain')}.")
        if app.registry.control().alive(time.time()):
            out(f"The running fleet does that, and `{command} status` shows how it goes.")
        elif not app.storage.is_local:
            out(f"No instance is alive, so that waits for one. `{command} crawl` does it from this machine.")
        else:
            with closing(OtherInstances(0)) as others:
                if not run_crawl(app, Additions([], None), others, account, outage_wait):
                    click.get_current_context().exit(1)


@click.command()
@click.argument("which", metavar="[URL|DOMAIN]...", nargs=-1)
@click.option("--timeout", metavar="TIME", help="Give up after 90s, 30m or 2h, with exit status 1.")
@json_option
@account_option
def wait(which: tuple[str, ...], timeout: str | None, as_json: bool, account: str | None) -> None:
    """Wait until the crawls of these domains, or all, have ended. It runs no instance itself."""
    try:
        limit = None if timeout is None else seconds(timeout, 0, 366 * 86_400, "a time such as 90s or 2h")
    except InputError as error:
        raise InputError(f"--timeout: {error}") from None
    with open_app(account) as app:
        counts = waiting.wait(app, which, limit, warn)
    out(json.dumps(counts) if as_json else in_words(counts))
    if counts["paused"]:
        raise PilotfishError("the crawl is paused with pages left; go on with `pilotfish resume`")
    if counts["set_aside"]:
        raise PilotfishError("the crawl has not ended on every domain")
