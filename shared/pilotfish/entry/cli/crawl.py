"""`pilotfish crawl`: start local instances, add the targets, and wait until they are done."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import click

from pilotfish.context import AppContext
from pilotfish.entry.cli.add import (
    Additions,
    addition_options,
    prepare_templates,
    print_added,
    read_additions,
    send_additions,
)
from pilotfish.entry.cli.crawl_progress import CrawlProgress, print_summary, why_none_fetched
from pilotfish.entry.cli.files import read_proxies
from pilotfish.entry.cli.local_instances import OtherInstances
from pilotfish.entry.cli.options import GroupedCommand
from pilotfish.entry.cli.progress import adding, show_logs
from pilotfish.entry.cli.stopping import Stop, stop_on_signals
from pilotfish.entry.cli.storage import Function, account_flag, account_option, open_app
from pilotfish.entry.cli.terminal import complain, counted, duration, out, say, warn
from pilotfish.entry.host.instance import claimed_names, load_crawler, running_instance
from pilotfish.model.values import outage_seconds
from pilotfish.runtime.errors import InputError


class _AddingStopped(Exception):
    pass


@contextmanager
def running_instances(app: AppContext, others: OtherInstances, *, one_here: bool = True) -> Iterator[None]:
    """Runs the others, and one in this process too. Leaving has them all checkpoint and end."""
    holder = None if one_here else others.first_pid
    # The others end before their names are given up.
    with claimed_names(app, len(others) + one_here, pid=holder) as names, closing(others):
        others.start(app, names[one_here:], one_here=one_here)
        with running_instance(app, names[0]) if one_here else nullcontext():
            try:
                yield
            finally:
                others.stop()  # so that they all checkpoint at once


def run_crawl(
    app: AppContext, additions: Additions, others: OtherInstances, account: str | None, outage_wait: float
) -> bool:
    """Whether it succeeded."""
    started, flags = time.monotonic(), account_flag(account)
    watch = CrawlProgress(app, {target.url.domain for target in additions.targets}, outage_wait)
    if not additions.targets and not watch.unfinished:
        out("Nothing is unfinished. To crawl, give a URL or --from FILE.")
        return True
    watch.refuse_if_full()
    prepare_templates(app, additions)
    if watch.resumes or not additions.targets:
        say(f"Resuming the work on {counted(len(watch.unfinished), 'domain')}.")

    with stop_on_signals() as stop, ThreadPoolExecutor(1) as loader:
        loader.submit(load_crawler)  # during the storage calls that follow
        with running_instances(app, others):
            all_added = _add(app, additions, watch.resumes, stop)
            others.wake()
            finished = all_added and watch.until_done(stop, others)
            if stop.asked and not finished:
                say("Stopping: saving a checkpoint.")
            elif watch.out_of_budget:
                complain(f"{watch.out_of_budget}. The work is kept")
            elif not finished and watch.has_waited_enough:
                complain(f"the outage has lasted {duration(outage_wait)} (--outage-wait); the work is kept")

        domains = watch.involved()
        print_summary(app, domains, "Finished" if finished else "Stopped", time.monotonic() - started, flags)
    if not finished and watch.is_full:
        return False
    if not finished:
        again = (
            "the same command again" if not all_added else f"the same command, or `pilotfish{flags} crawl`"
        )
        out(f"To resume, run {again}.")
        return False
    for channel in watch.undelivered():
        then = "" if channel["stopped"] else f" `pilotfish{flags} serve` keeps trying."
        warn(
            f"{counted(channel['count'], 'alert')} to {channel['to']} not delivered yet: "
            f"{channel['error'] or 'it is slow to accept them'}.{then}"
        )
    for each in watch.held():
        held, wait = counted(each["count"], "alert"), duration(max(0, each["until"] - time.time()))
        out(f"Holding {held} to {each['to']} for {wait}. Then `pilotfish{flags} serve` delivers.")
    if problems := why_none_fetched(app, additions.targets, domains):
        for problem in problems:
            warn(problem)
        complain("no target could be fetched")
        return False
    return True


def _add(app: AppContext, additions: Additions, resume: bool, stop: Stop) -> bool:
    """False if it was stopped part of the way."""
    with adding(len(additions.targets)) as advance:

        def on_progress(count: int) -> None:
            advance(count)
            if stop.asked:
                raise _AddingStopped

        try:
            done = send_additions(app, additions, on_progress, resume=resume, revisit=not resume)
        except _AddingStopped:
            return False
    if done["changed"]:
        print_added(done, additions.targets)
    return True


def run_options(command: Function) -> Function:
    """For the commands that run instances until the work is done."""

    def read(_context: click.Context, _option: click.Parameter, value: str) -> float:
        try:
            return outage_seconds(value)
        except InputError as error:
            raise click.BadParameter(str(error)) from None

    text = "Log each tick and run, and tracebacks."
    command = click.option("--verbose", "-v", is_flag=True, help=text)(command)
    text = "Stop, with the work kept, when all that is left has waited this long for a site or proxies [10m]."
    return click.option("--outage-wait", metavar="TIME", default="10m", callback=read, help=text)(command)


@click.command(cls=GroupedCommand)
@click.option("--instances", type=click.IntRange(1, 64), default=1, metavar="N", help="Processes to run [1].")
@click.option("--proxies", metavar="FILE", help="Add these to the shared proxy list first.")
@addition_options
@run_options
@account_option
def crawl(
    urls: tuple[str, ...],
    lists: tuple[str, ...],
    skip_invalid: bool,
    instances: int,
    proxies: str | None,
    outage_wait: float,
    verbose: bool,
    account: str | None,
    **options: Any,
) -> None:
    """Add targets, and run local instances until they are done.

    Run again, it resumes an unfinished pass or revisits a finished one. With no URL, it resumes whatever
    is unfinished.
    """
    additions = read_additions(urls, lists, skip_invalid, options)
    new_proxies = read_proxies([proxies], skip_invalid) if proxies is not None else []
    show_logs(verbose)
    with (
        closing(OtherInstances(instances - 1, verbose)) as others,
        open_app(account, runs_here=True) as app,
    ):
        if new_proxies:  # before any instance starts, or a request could go out directly
            app.proxies.add(new_proxies)
            say(f"Added {counted(len(new_proxies), 'proxy', 'proxies')} to the shared list.")
        succeeded = run_crawl(app, additions, others, account, outage_wait)
    if not succeeded:
        click.get_current_context().exit(1)
