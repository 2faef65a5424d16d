"""A domain's targets, and what the commands in its inbox do to them."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from msgspec import structs

from pilotfish.crawl.frontier.crawls import Crawls, seed_of
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.page_owners import PageOwners
from pilotfish.model.conditions import group_verbs
from pilotfish.model.labels import merge_tags, without_tags
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import Given, differences, edited, effect_of
from pilotfish.monitor.schedule import WARN_AFTER_FAILURES, next_check
from pilotfish.storage.records import commands
from pilotfish.storage.records.alerts import Alert, Hold, by_hold
from pilotfish.storage.records.commands import (
    Add,
    AddTags,
    Check,
    Command,
    EditSettings,
    FollowLinks,
    Pause,
    Remove,
    RemoveTags,
    Resume,
    Retry,
    TargetCommand,
)
from pilotfish.storage.records.finishes import Finish
from pilotfish.storage.records.inbox import INBOX_PREFIX
from pilotfish.storage.records.outbox import Outbox
from pilotfish.storage.records.packed import with_prefix
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.targets import ALONE, Role, Target
from pilotfish.storage.records.visit import SINGLE_PAGE, Visit
from pilotfish.storage.tables import Row
from pilotfish.storage.values import unpack

_REQUESTS_KEPT = 8
_USUAL_PACE = TargetSettings().delay, TargetSettings().concurrency


class DomainTargets:
    def __init__(self, state: DomainState) -> None:
        self._state = state
        self.crawls = Crawls(state)
        self.pages = PageOwners(state)
        self.trusted_hosts: frozenset[str] = frozenset()
        self.has_user = False  # some target is logged in
        self._trusted_origins: set[str] = set()
        self._read: set[str] = set()
        # Heaps of due times and keys, for watched (True) and other targets. Entries may be outdated.
        self._due: dict[bool, list[tuple[float, str]]] = {}
        self._paces: dict[tuple[bool, str], tuple[float, int]] = {}
        self._may_have_backoffs = True
        self._index()

    def read_inbox(self, rows: Iterable[Row], now: float) -> list[Command]:
        """Apply and return the commands not yet read.

        Their rows are deleted by the checkpoint with their effects.
        """
        new = [row for row in with_prefix(rows, INBOX_PREFIX) if row.key not in self._read]
        self._read.update(row.key for row in new)
        self._state.spent_inbox += [row.key for row in new]
        received = commands.load(stored for row in new for stored in unpack("Commands", row))
        self.apply(received, now)
        return received

    def apply(self, received: Iterable[Command], now: float) -> None:
        changed = False
        # Consecutive adds and edits are applied together, so that a crawl's members change as one.
        for kind, run in groupby(received, lambda each: isinstance(each, TargetCommand) or type(each)):
            group, is_asked = list(run), kind is Retry
            if for_targets := [each for each in group if isinstance(each, TargetCommand)]:
                is_asked = self._add_all(for_targets, now)
                if is_asked:
                    self._state.stats.cut_off = 0
            for command in group:
                if isinstance(command, Retry):
                    self._retry(command.key, now)
                elif isinstance(command, FollowLinks):
                    changed |= self._take_links(command)
                elif isinstance(command, Pause | Resume | Remove):
                    self._manage(command, now)
            if kind is Retry or any(isinstance(each, Check) for each in group):
                self._state.logins.try_again(now)
                if self._may_be_blocked():
                    self._state.robots.expire()
            changed |= kind is not FollowLinks
            if is_asked:
                self._state.breakers.start_afresh(now)
                self._state.robots.forget_failures()
        if changed:
            self.crawls.tidy()
            self._state.step_cookies.keep_only_those_of(self._state.targets)
            self._state.logins.keep_only_those_of(self._state.targets.values(), now)
            self._index()

    @property
    def is_paused_whole(self) -> bool:
        """Whether a pause of the whole domain still holds any target."""
        return any(self._state.domain in target.paused_by for target in self._state.targets.values())

    def pace(self) -> tuple[float, int]:
        """The longest delay and lowest concurrency of the active targets.

        Bare URLs count only if all are bare.
        """
        crawls = self._state.crawls
        paces = [
            (pace, bare)
            for (bare, remote_crawl), pace in self._paces.items()
            if not remote_crawl or (remote_crawl in crawls and crawls[remote_crawl].running)
        ]
        stated = [pace for pace, bare in paces if not bare] or [_USUAL_PACE]
        if len(stated) == 1:
            return stated[0]
        return max(delay for delay, _ in stated), min(concurrency for _, concurrency in stated)

    def target_for(self, visit: Visit) -> Target | None:
        """The visit's target. None if that has been removed, or has left the visit's crawl."""
        target = self._state.targets.get(visit.target)
        return target if target and visit.crawl in (SINGLE_PAGE, target.crawl) else None

    def hosts_trusted_for(self, visit: Visit) -> frozenset[str]:
        """Naming one service of a private host must not open its other ports to every way in."""
        if visit.url.origin in self._trusted_origins or not self.trusted_hosts:
            return self.trusted_hosts
        target = self._state.targets.get(visit.target)
        return self.trusted_hosts if target and target.trusted else frozenset()

    def send_alert(
        self, alert: Alert, addresses: Collection[str], about: Sequence[Target], outbox: Outbox | None = None
    ) -> None:
        """Send an alert, with the name of the first of the targets that it is about, and the tags of all."""
        name = (about[0].settings.name or "") if about else ""
        tags = merge_tags(tag for target in about for tag in target.settings.tags)
        alert = replace(alert, name=name, tags=tags, target=about[0].url if about else "")
        for hold, those in by_hold(
            alert.at, addresses, [each.settings for each in about if not each.is_idle]
        ):
            (outbox or self._state.outbox).alert(alert, those, self.trusted_hosts, hold)

    def expect_end(self, targets: Iterable[Target], now: float) -> None:
        """Have their `on_finish` addresses told once the domain's work is done."""
        for to, target in {
            each.settings.on_finish: each for each in targets if each.settings.on_finish
        }.items():
            hosts, name, tags = sorted(self.trusted_hosts), target.settings.name or "", target.settings.tags
            self._state.outbox.expect(Finish(target.url, [self._state.domain], [*to], hosts, now, name, tags))

    def schedule(self, target: Target, due: float) -> None:
        target.due = due
        self._state.targets.save(target)
        if due < NEVER:
            self._may_have_backoffs |= target.failures > WARN_AFTER_FAILURES
            heapq.heappush(self._due[target.is_scheduled(SINGLE_PAGE)], (due, target.key))

    def end_backoffs(self, now: float) -> None:
        """Check the unreachable watches at their next interval, so that they recover with the first."""
        for target in list(self._state.targets.values()) if self._may_have_backoffs else ():
            if target.warned == "unreachable" and target.due < NEVER:
                due = next_check(target.settings, now, failures=1) or NEVER
                if due < target.due and not target.is_idle:
                    self.schedule(target, due)
        self._may_have_backoffs = False

    def next_due(self, *, watched: bool) -> Target | None:
        """The target whose visit outside any crawl comes first."""
        while heap := self._due[watched]:
            due, key = heap[0]
            target = self._state.targets.get(key)
            if target is not None and target.due == due and not target.is_idle:
                return target
            heapq.heappop(heap)
        return None

    def waiting(self) -> Iterator[Visit]:
        state = self._state
        yield from (visit for visit in state.pending if not visit.origin)
        yield from (seed_of(target) for target in state.targets.values() if target.due < NEVER)
        for crawl in state.crawls.values():
            yield from (visit for visit in state.frontier.waiting(crawl) if visit.url.domain == state.domain)

    def _add_all(self, adds: Sequence[TargetCommand], now: float) -> bool:
        """Apply adds, edits and checks. Returns whether any of them calls for a fetch."""
        state, is_asked = self._state, False
        under_way = {
            visit.target for visit in (*state.pending, *state.active.values()) if visit.crawl == SINGLE_PAGE
        }
        crawling: dict[str, Target] = {}
        unfetched: dict[str, Target] = {}
        for command in adds:
            target = state.targets.get(command.key)
            if target is not None and command.request in target.requests:
                continue
            add = command if isinstance(command, Add) else None
            if add is not None and (target is None or not _is_only_an_edit(add, target)):
                target, changed = self._record(add, target)
            elif target is None:
                continue
            elif self._edit(command, target, now):
                changed = not isinstance(command, Check)
            else:
                unfetched[target.key] = target
                continue
            if add and add.trusted and target.settings.login:  # not a program, which may add again and again
                state.logins.try_again(add.at)
            is_asked = True
            if add and add.resume and not changed:
                unfetched[target.key] = target
                continue
            if (add.role if add else target.role) != "page" and target.follows_links:
                if target.crawl or not target.paused:  # or else it joins one when it is resumed
                    crawling[target.key] = target
                    is_expected = add is not None and "on_finish" in add.given  # by its sender
                    self.expect_end([] if is_expected or target.role != "own" else [target], now)
                target.due, target.requested = NEVER, False
                continue
            if not target.follows_links:
                self.crawls.leave(target)
                crawling.pop(target.key, None)
            target.requested = True
            if changed or target.key not in under_way:
                self.schedule(target, min(target.due, now))
        crawling |= {target.key: target for target in self.crawls.regroup(unfetched.values())}
        # A moved target belongs to a pass that began in another domain.
        moved_at = [each.at for each in adds if isinstance(each, Add) and each.role == "moved"]
        self.crawls.add(crawling.values(), min([now, *moved_at]))
        return is_asked

    def _record(self, command: Add, target: Target | None) -> tuple[Target, bool]:
        """Create or update the target of an add.

        Returns it, and whether it is new or changed enough to fetch.
        """
        given, role = command.given, command.role
        changed = target is None or target.paused
        if target is None:
            target = Target(command.key, command.url, command.original, given, command.at, role)
            target.via, target.father = command.via, command.father
            target.page = target.spec.url.key
        elif role != "page":
            given = edited({} if role == "moved" else target.given, given)
            changed = changed or role != target.role or effect_of(target.given, given) != "none"
            self._change(target, given, role)
        if role != "page" or target.role == "page":
            target.resume()
        target.trusted = target.trusted or command.trusted
        target.requests = [*target.requests[1 - _REQUESTS_KEPT :], command.request]
        self._state.targets.save(target)
        return target, changed

    def _edit(self, command: TargetCommand, target: Target, now: float) -> bool:
        """Apply an edit or a check to an existing target.

        Returns whether the target is to be fetched again.
        """
        if isinstance(command, Check):
            fetches = not target.paused
        else:
            given = _settings_after(command, target)
            differing = differences(target.stated, given)
            fetches = effect_of(target.stated, given) != "none"
            self._change(target, given, "own" if target.role == "page" else target.role)
            crawl = self._state.crawls.get(target.crawl)
            is_about_to_start = target.follows_links and not target.paused
            is_under_way = crawl.running if crawl else is_about_to_start
            if "on_finish" in differing and not fetches and is_under_way and target.role == "own":
                self.expect_end([target], now)
            if target.moved_to and not fetches:  # otherwise its next visit passes the change on
                values = {name: getattr(target.settings, name) for name in differing}
                onward = EditSettings(target.moved_to[1], command.request, now, values)
                self._state.outbox.command(target.moved_to[0], onward)
        # A redirect to another domain passes on the last request id, and a new id makes that domain fetch.
        target.requests = target.requests[-_REQUESTS_KEPT:]
        target.requests.insert(len(target.requests) if fetches else -1, command.request)
        self._state.targets.save(target)
        return fetches

    def _change(self, target: Target, given: Given, role: Role) -> None:
        old, was_logged_in = target.settings, target.spec.is_logged_in
        target.change(given, role)
        if target.spec.is_logged_in and not was_logged_in:
            self.crawls.note_login(target)
        self._state.outbox.change_hold(target.url, old.notify, Hold.of(old), Hold.of(target.settings))

    def _manage(self, command: Pause | Resume | Remove, now: float) -> None:
        state, key = self._state, command.key
        targets = [state.targets[each] for each in ([key] if key else state.targets) if each in state.targets]
        if isinstance(command, Pause) and key is None:
            command = Pause(None, whole=state.domain)
        rejoining = []
        for target in targets:
            if target.moved_to:
                state.outbox.command(target.moved_to[0], structs.replace(command, key=target.moved_to[1]))
                # Its next check adds the copy again, if that was purged.
                target.moved_to = [*target.moved_to[:2], ""]
            was_paused = target.paused
            if isinstance(command, Resume):
                target.resume(command.whole)
            else:  # a removed remote crawl may come back
                target.pause(command.whole if isinstance(command, Pause) else ALONE)
            if was_paused and not target.paused and group_verbs(target.settings.when):
                target.resumed_at = now
            state.targets.save(target)
            if isinstance(command, Remove):
                self._remove(target)
            elif (
                was_paused
                and not target.paused
                and target.follows_links
                and not (target.crawl or target.cross_domain_scope)
            ):
                rejoining.append(target)
        self.crawls.add(rejoining, now)

    def _retry(self, key: str | None, now: float) -> None:
        state = self._state
        for target in state.targets.values():
            if target.is_idle or key not in (None, target.key, target.page):
                continue
            if target.moved_to:
                state.outbox.command(target.moved_to[0], Retry(target.moved_to[1]))
            elif target.problem and not target.crawl:
                target.requested = True
                self.schedule(target, min(target.due, now))
        if state.stats.pages.get("failed") or self._may_be_blocked():
            for crawl in state.crawls.values():
                self.crawls.retry(crawl, key, now)

    def _may_be_blocked(self) -> bool:
        """Whether robots.txt may have refused a page. The first release did not count those it had."""
        return bool(self._state.stats.pages.get("skipped"))

    def _remove(self, target: Target) -> None:
        if (crawl := self._state.crawls.get(target.crawl)) and len(self.crawls.members(crawl)) == 1:
            self._state.stats.cut_off += self.crawls.urls_left(crawl)
        self.crawls.leave(target)
        if target.is_remote_crawl:  # it stays, to turn away links that are still on their way
            target.cross_domain_scope = {**target.cross_domain_scope, "removed": True}
            self._state.targets.save(target)
        else:
            self._state.targets.discard(target)

    def _take_links(self, command: FollowLinks) -> bool:
        """Queue links from another domain. Returns whether a remote crawl was added or changed."""
        state, scope = self._state, command.scope
        key, remote_crawl = scope["key"], state.targets.get(scope["key"])
        is_news = scope["home"] != state.domain and (
            remote_crawl is None or remote_crawl.cross_domain_scope["revision"] < scope["revision"]
        )
        if is_news:
            remote_crawl = remote_crawl or Target(key, scope["url"], "", {}, 0)
            remote_crawl.cross_domain_scope = scope
            remote_crawl.change(scope["given"], "guest")
            state.targets.save(remote_crawl)
            if scope["removed"]:
                self._remove(remote_crawl)
            else:
                self.crawls.follow_remote(remote_crawl)
        crawl = state.crawls.get(key)
        if crawl is not None and command.generation == (
            remote_crawl.cross_domain_scope["family"] if remote_crawl else crawl.generation
        ):
            first_target = self.crawls.first_target(crawl)
            for stored in command.visits:
                self.crawls.offer(crawl, replace(Visit.load(stored), target=first_target.key, crawl=key))
            self.crawls.wake(crawl, requested=True)
        return is_news

    def _index(self) -> None:
        """Rebuild what is derived from the targets: due times, readers, paces and trusted hosts."""
        targets = self._state.targets.values()
        self._due = {True: [], False: []}
        for target in sorted(
            (each for each in targets if each.due < NEVER), key=lambda each: (each.due, each.key)
        ):
            self._due[target.is_scheduled(SINGLE_PAGE)].append((target.due, target.key))
        self.pages.index()
        self.has_user = any(each.spec.is_logged_in for each in targets)
        self._paces = {}
        self._state.robots.is_ignored = all(
            each.settings.robots == "none" for each in targets if not each.is_idle
        )
        for target in targets:
            if not target.is_idle:
                group = target.role == "page", target.key if target.is_remote_crawl else ""
                own = target.settings.delay, target.settings.concurrency
                others = self._paces.get(group, own)
                self._paces[group] = max(own[0], others[0]), min(own[1], others[1])
        if self._state.settings.local:
            self.trusted_hosts = frozenset(target.spec.url.host for target in targets if target.trusted)
            self._trusted_origins = {target.spec.url.origin for target in targets if target.trusted}


def _settings_after(command: TargetCommand, target: Target) -> Given:
    match command:
        case AddTags():
            return edited(target.stated, {"tags": merge_tags([*target.settings.tags, *command.tags])})
        case RemoveTags():
            return edited(target.stated, {"tags": without_tags(target.settings.tags, command.tags)})
        case EditSettings():
            return edited(target.stated, command.given, command.clear)
        case Add():
            return edited(target.stated, command.given)
    return target.stated


def _is_only_an_edit(add: Add, target: Target) -> bool:
    """Whether the add only changes settings that need no fetch. Any other add revisits its target."""
    if target.paused or add.revisit or not add.role == target.role == "own":
        return False
    if add.trusted and not target.trusted:  # the guard may have refused it so far
        return False
    if add.given.get("on_finish"):  # its sender waits for a crawl to end
        return False
    given = edited(target.given, add.given)
    return bool(differences(target.given, given)) and effect_of(target.given, given) == "none"
