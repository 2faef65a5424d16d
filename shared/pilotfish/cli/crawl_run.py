"""A crawl from start to end: its instances join, its targets are added, and the registry is watched."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pilotfish.cli.additions import Additions, prepare_templates, submit
from pilotfish.cli.crawl_summary import any_fetched, print_summary
from pilotfish.cli.crawl_watch import Watch
from pilotfish.cli.local_instances import OtherInstances
from pilotfish.cli.progress import adding
from pilotfish.cli.stopping import Stop, stop_on_signals
from pilotfish.cli.storage import account_flag
from pilotfish.cli.terminal import complain, counted, duration, out, say, warn
from pilotfish.engine.fleet import Fleet
from pilotfish.local.instance import load_crawler, running_instance
from pilotfish.local.instance_names import claimed_names
from pilotfish.service.status import fleet_warnings


class _AddingStopped(Exception):
    pass


def run_crawl(
    fleet: Fleet, additions: Additions, others: OtherInstances, account: str | None, outage_wait: float
) -> bool:
    """Whether it succeeded."""
    started, flags = time.monotonic(), account_flag(account)
    watch = Watch(fleet, {target.url.domain for target in additions.targets}, outage_wait)
    if not additions.targets and not watch.unfinished:
        out("Nothing is unfinished. To crawl, give a URL or --from FILE.")
        return True
    if watch.is_full:
        complain(fleet_warnings(fleet, fleet.registry.control(), watch.domains, time.time())[0])
        return False
    prepare_templates(fleet, additions)
    # A second run of an interrupted command must not start its finished domains over.
    resume = not watch.unfinished.isdisjoint(watch.given)
    if resume or not additions.targets:
        say(f"Resuming {counted(len(watch.unfinished), 'unfinished domain')}.")

    with stop_on_signals() as stop, ThreadPoolExecutor(1) as loader:
        loader.submit(load_crawler)  # during the storage calls that follow
        # The others end before their names are given up.
        with claimed_names(fleet, len(others) + 1) as names, closing(others):
            others.start(names[1:])
            with running_instance(fleet, names[0]):
                try:
                    all_added = _add(fleet, additions, resume, stop)
                    others.wake()
                    finished = all_added and watch.until_done(stop, others)
                    if stop.asked and not finished:
                        say("Stopping: saving a checkpoint.")
                    elif not finished and watch.has_waited_enough:
                        complain(
                            f"the outage has lasted {duration(outage_wait)} (--outage-wait); the work is kept"
                        )
                finally:
                    others.stop()  # so that they all checkpoint at once

        domains = watch.involved()
        print_summary(
            fleet, domains, "Finished" if finished else "Stopped", time.monotonic() - started, flags
        )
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
    for channel in watch.held():
        held, wait = counted(channel["count"], "alert"), duration(max(0, channel["until"] - time.time()))
        out(f"Holding {held} to {channel['to']} for {wait}. Then `pilotfish{flags} serve` delivers.")
    if not any_fetched(fleet, additions.targets, domains):
        complain("no target could be fetched")
        return False
    return True


def _add(fleet: Fleet, additions: Additions, resume: bool, stop: Stop) -> bool:
    """False if it was stopped part of the way."""
    with adding(len(additions.targets)) as advance:

        def on_progress(count: int) -> None:
            advance(count)
            if stop.asked:
                raise _AddingStopped

        try:
            submit(fleet, additions, on_progress, resume=resume)
        except _AddingStopped:
            return False
    return True
