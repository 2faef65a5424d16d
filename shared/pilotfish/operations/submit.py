"""Handing commands to their domains. Every operation that changes targets ends here."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from pilotfish.context import AppContext
from pilotfish.model.labels import merge_tags
from pilotfish.storage.records.commands import Add, Command
from pilotfish.storage.records.finishes import Finish
from pilotfish.storage.records.watch_index import WatchSummary, watch_key
from pilotfish.urls.url import parse_address


def submit(
    app: AppContext,
    by_domain: Mapping[str, Sequence[Command]],
    on_progress: Callable[[int], None] = lambda count: None,
) -> None:
    """Stores the commands, lists the new watches, and asks for the `on_finish` alerts."""
    app.inboxes.post(by_domain, on_progress)
    adds = [(name, each) for name, posted in by_domain.items() for each in posted if isinstance(each, Add)]
    _announce_watches(app, adds)
    _expect_ends(app, adds)


def _announce_watches(app: AppContext, adds: Sequence[tuple[str, Add]]) -> None:
    """So that they are listed before any instance has taken them up."""
    watch_summaries = {
        watch_key(domain, add.key): WatchSummary(
            add.url, add.given.get("name") or "", tags="\n".join(add.given.get("tags") or ())
        )
        for domain, add in adds
        if add.is_watch
    }
    app.watches.announce(watch_summaries)


def _expect_ends(app: AppContext, adds: Sequence[tuple[str, Add]]) -> None:
    """The targets that are added together, with the same addresses, end together."""
    groups: defaultdict[tuple[str, ...], list[Add]] = defaultdict(list)
    for _, add in adds:
        if to := add.given.get("on_finish"):
            groups[tuple(to)].append(add)
    for to, group in groups.items():
        urls = [parse_address(add.url) for add in group]
        domains = sorted({url.domain for url in urls})
        trusted = {url.host for url, add in zip(urls, group, strict=True) if add.trusted}
        hosts = sorted(trusted) if app.settings.local else []
        name = (group[0].given.get("name") or "") if len(group) == 1 else ""
        tags = merge_tags(tag for add in group for tag in add.given.get("tags", ()))
        app.finishes.expect(Finish(urls[0].href, domains, list(to), hosts, time.time(), name, tags))
