"""A domain's crawls: which targets share one, and how its passes start and end."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from pilotfish.crawl.frontier import limits, links
from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.model.labels import LABELS
from pilotfish.model.settings import SETTING_NAMES
from pilotfish.monitor.schedule import next_check, updated_history
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.targets import Crawl, Target, TargetSpec
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import new_token
from pilotfish.urls.url import parse_url

_LINK_RULES = (
    "robots",
    "include",
    "exclude",
    "scope",
    "sitemap",
    "template",
    "product",
    "max_domains",
    "render",
    "files",
)
_MAY_DIFFER = (
    "on_finish",
    "max_pages",
    "max_bytes",
    "max_time",
    "delay",
    "concurrency",
    "blobs",
    "history",
    "ban_pattern",
    "method",
    "body",
)
_RULES = tuple(name for name in SETTING_NAMES if name not in {*_MAY_DIFFER, *LABELS})


def _digest(target: Target, names: Sequence[str]) -> str:
    """A hash of the named settings. Defaults are left out, so that adding a setting changes no digest."""
    settings, usual = target.settings, type(target.settings)()
    values = {name: value for name in names if (value := getattr(settings, name)) != getattr(usual, name)}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _reach(crawl: Crawl) -> tuple[object, ...]:
    return crawl.depth, crawl.max_pages, crawl.max_bytes, crawl.max_time, crawl.generation


class Crawls:
    def __init__(self, state: DomainState) -> None:
        self._state = state
        self._members: defaultdict[str, dict[str, Target]] = defaultdict(dict)
        self._by_rules = {crawl.rules: crawl for crawl in state.crawls.values()}
        self._readers: dict[str, tuple[TargetSpec, bool]] | None = None
        self._newly_logged_in: set[str] = set()  # targets, until they are added again
        for target in state.targets.values():
            if target.crawl:
                self._members[target.crawl][target.key] = target

    def members(self, crawl: Crawl) -> Collection[Target]:
        return self._members[crawl.key].values()

    def first_target(self, crawl: Crawl) -> Target:
        """A member that stands for the crawl. All members have the same rules, and are paused together."""
        return next(iter(self.members(crawl)))

    def readers(self) -> dict[str, tuple[TargetSpec, bool]]:
        """The spec of each crawl that watches or extracts, and whether it is paused, by generation."""
        if self._readers is None:
            # Another crawl may reach a changed page first, and must then alert for this one too.
            first_targets = (
                (generation, self.first_target(crawl))
                for crawl in self._state.crawls.values()
                for generation in filter(None, (crawl.generation, crawl.former_generation))
            )
            self._readers = {
                generation: (first_target.spec, first_target.is_idle)
                for generation, first_target in first_targets
                if first_target.spec.reads
            }
        return self._readers

    def is_too_deep(self, visit: Visit) -> bool:
        crawl = self._state.crawls.get(visit.crawl)
        return crawl is not None and links.is_too_deep(crawl, visit.depth)

    def urls_left(self, crawl: Crawl) -> int:
        """How many the pass under way still has to fetch, at least."""
        state = self._state
        visits = (*state.pending, *state.active.values())
        begun = sum(visit.crawl == crawl.key and not visit.origin for visit in visits)
        left = begun + sum(links.open_lanes(state, crawl).values())
        return max(left, crawl.revisit_after is not None) if crawl.running else 0

    def note_login(self, target: Target) -> None:
        """Before `add`. As a stranger it followed the links that act, so it must find its pages anew."""
        self._newly_logged_in.add(target.key)

    def add(self, targets: Iterable[Target], at: float) -> None:
        """Start each target, continue it or revisit it, whichever its crawl's state calls for."""
        groups: defaultdict[str, list[Target]] = defaultdict(list)
        for target in targets:
            groups[_digest(target, _RULES)].append(target)
        for rules, group in groups.items():
            crawl = self._crawl_for(rules, group, at)
            known = [target for target in group if target.crawl == crawl.key]
            newcomers = [target for target in group if target.crawl != crawl.key]
            for target in newcomers:
                self._join(crawl, target)
            was_running, reach = crawl.running, _reach(crawl)
            if not self._newly_logged_in.isdisjoint(target.key for target in known):
                crawl.link_rules, crawl.lost_member = "", False  # no page of its last generation is its own
            if self._take_rules(crawl, group[0], _digest(group[0], _LINK_RULES)):
                self.restart(crawl, self.members(crawl), at)
            elif was_running or self._can_go_on(crawl):
                for target in known:
                    target.again = was_running and target.finish_count != crawl.finish_count
                self._seed(crawl, newcomers)
            elif known:
                self.restart(crawl, group, at)
            else:
                crawl.started_at = at
                self._seed(crawl, newcomers)
            if reach != _reach(crawl):  # pages that only the new limits reach must not alert as new
                for target in self.members(crawl):
                    target.first_pass = target.first_pass and crawl.pass_number
                    self._state.targets.save(target)
            self.wake(crawl, requested=True)
        self._newly_logged_in.clear()

    def regroup(self, targets: Iterable[Target]) -> list[Target]:
        """Apply a change of settings that needs no fetch.

        Returns the targets that must move to another crawl.

        A crawl alerts for all of its members alike, so its rules change only if they changed for every
        member.
        """
        by_crawl: defaultdict[str, list[Target]] = defaultdict(list)
        for target in targets:
            if target.crawl:
                by_crawl[target.crawl].append(target)
        leaving = []
        for key, group in by_crawl.items():
            crawl = self._state.crawls[key]
            if not (differing := [each for each in group if _digest(each, _RULES) != crawl.rules]):
                continue
            rules, *others = {_digest(member, _RULES) for member in self.members(crawl)}
            if others:
                leaving += differing
                continue
            if self._by_rules.get(crawl.rules) is crawl:
                del self._by_rules[crawl.rules]
            crawl.rules = rules
            self._by_rules.setdefault(rules, crawl)
            self._state.crawls.save(crawl)
        return leaving

    def tidy(self) -> None:
        """Bring the crawls up to date after commands.

        A paused target leaves a crawl whose other members go on, and those members find their pages anew.
        """
        self._readers = None
        for crawl in list(self._state.crawls.values()):
            members = self.members(crawl)
            if not all(target.is_idle for target in members):
                for target in [target for target in members if target.is_idle]:
                    self.leave(target)
            if crawl.lost_member and crawl.running:  # what this pass has fetched is read from storage
                self._forget_urls(crawl)
                self._seed(crawl, members)
            links.announce(self._state, crawl, self.first_target(crawl))

    def adopt(self, target: Target, at: float) -> Crawl:
        """Give a crawl to a target at depth 0 whose template has added URLs.

        Its own page is already fetched.
        """
        target.adds_urls = True
        crawl = self._crawl_for(_digest(target, _RULES), [target], at)
        self._join(crawl, target)
        self._take_rules(crawl, target, _digest(target, _LINK_RULES))
        links.note_seen(self._state, crawl, Visit(target.spec.url, target.key))
        if not crawl.running:
            crawl.started_at = at
        self.wake(crawl, requested=target.requested)
        self.tidy()
        return crawl

    def follow_remote(self, remote_crawl: Target) -> None:
        """Start or update this domain's part of another domain's crawl, from its newest scope."""
        scope, crawl = remote_crawl.cross_domain_scope, self._state.crawls.get(remote_crawl.key)
        if crawl is None:
            crawl = Crawl(remote_crawl.key, pass_number=scope["pass"], since=scope["pass"])
            self._join(crawl, remote_crawl)
            self._state.stats.cut_off = 0
        self._take_rules(crawl, remote_crawl, scope["family"])
        if scope["pass"] > crawl.pass_number:
            crawl.pass_number = crawl.since = scope["pass"]
            crawl.revisit_after = ""
            links.restart_count(self._state, crawl)
        crawl.started_at, remote_crawl.first_pass = (
            scope["started_at"],
            scope["first_pass"],
        )
        self.wake(crawl, requested=True)

    def leave(self, target: Target) -> None:
        state = self._state
        if (crawl := state.crawls.get(target.crawl)) is None:
            return
        if len(self.members(crawl)) > 1:
            crawl.lost_member = True
            state.crawls.save(crawl)
        else:
            links.announce(state, crawl, target, removed=True)
            self._forget_urls(crawl)
            self._by_rules.pop(crawl.rules, None)
            state.crawls.discard(crawl)
        del self._members[crawl.key][target.key]
        target.crawl = ""
        state.targets.save(target)

    def restart(self, crawl: Crawl, targets: Collection[Target], at: float) -> None:
        """Begin a new pass from these targets."""
        if crawl.capped and limits.used_up(crawl):  # what a first pass did not reach must not alert as new
            for target in self.members(crawl):
                target.first_pass += target.first_pass == crawl.pass_number
                self._state.targets.save(target)
        crawl.pass_number += 1
        links.restart_count(self._state, crawl)
        crawl.started_at = at
        if crawl.lost_member:
            self._forget_urls(crawl)
            targets = self.members(crawl)
        if len(targets) == len(self.members(crawl)):
            crawl.since = crawl.pass_number
        crawl.revisit_after = "" if crawl.visited_rows else None
        # A crawl that reaches other domains never hears again of the links that they have to it.
        if not self.first_target(crawl).settings.is_watched or crawl.cross_domain_scope:
            self._state.linked.forget(crawl)
        elif crawl.since == crawl.pass_number:
            self._state.linked.begin_pass(crawl)
        for target in targets:
            target.since, target.again = crawl.pass_number, False
        self._seed(crawl, targets)
        self.wake(crawl, requested=False)
        links.announce(self._state, crawl, self.first_target(crawl))

    def finish(self, crawl: Crawl, now: float) -> None:
        """Mark the crawl as finished, and schedule its next pass if it is watched."""
        requested, members = crawl.requested, self.members(crawl)
        crawl.running = crawl.requested = False
        crawl.finish_count += 1
        if crawl.former_generation:
            crawl.former_generation, self._readers = "", None
        changed = crawl.pass_number > 1 and any(map(crawl.changes.get, ("added", "changed", "gone")))
        crawl.changes = {}
        crawl.capped, crawl.worked_at = self._has_urls_left(crawl), 0
        first_target = self.first_target(crawl)
        failures = min(target.failures for target in members)
        crawl.change_history = updated_history(
            first_target.settings, crawl.change_history, now, changed=changed
        )
        due = (
            next_check(first_target.settings, now, failures, crawl.change_history)
            if not first_target.is_remote_crawl
            else None
        )
        crawl.due = due or NEVER
        self._state.crawls.save(crawl)
        if again := [target for target in members if target.again]:
            self.restart(crawl, again, now)
            crawl.requested = requested

    def wake(self, crawl: Crawl, *, requested: bool) -> None:
        crawl.running, crawl.capped, crawl.requested = True, False, crawl.requested or requested
        self._state.crawls.save(crawl)

    def retry(self, crawl: Crawl, key: str | None, now: float) -> None:
        """Fetch its failed pages again: all, or a target's, or one page."""
        seeds = [target for target in self.members(crawl) if target.problem and key in (None, target.key)]
        for target in seeds:
            links.enqueue(self._state, crawl, replace(seed_of(target), crawl=crawl.key))
        crawl.retried_at = now
        is_retrying_all = bool(crawl.retry) and not crawl.retry["only"]
        only = [] if key is None or is_retrying_all else [*crawl.retry.get("only", ()), key]
        crawl.retry = {"after": "", "only": only}
        self.wake(crawl, requested=True)

    def offer(self, crawl: Crawl, visit: Visit) -> None:
        """Queue a URL that the crawl has not seen, here or in the domain that it belongs to."""
        self._state.linked.note(crawl, [visit.url.key])
        if links.is_new(self._state, crawl, visit.url, visit.depth):
            links.note_seen(self._state, crawl, visit)
            if visit.url.domain == self._state.domain or links.is_too_deep(crawl, visit.depth):
                links.enqueue(self._state, crawl, visit)
            else:
                links.send_to_its_domain(self._state, crawl, self.first_target(crawl), visit)

    def _crawl_for(self, rules: str, group: Sequence[Target], at: float) -> Crawl:
        crawls = self._state.crawls
        # Two crawls can have come to the same rules. A target that changed crawls would lose its baseline.
        own = (crawls[target.crawl] for target in group if target.crawl)
        crawl = next((each for each in own if each.rules == rules), self._by_rules.get(rules))
        keys = {target.key for target in group}
        for key in dict.fromkeys(target.crawl for target in group if target.crawl):
            if crawl is None and keys.issuperset(self._members[key]):  # all of its members change together
                crawl = crawls[key]
        crawl = crawl or Crawl(new_token(), started_at=at)
        if crawl.rules != rules:
            self._by_rules.pop(crawl.rules, None)
            crawl.rules, self._by_rules[rules] = rules, crawl
        return crawl

    def _join(self, crawl: Crawl, target: Target) -> None:
        self.leave(target)
        self._members[crawl.key][target.key] = target
        target.crawl, target.first_pass, target.since = crawl.key, 0, 0
        self._state.targets.save(target)

    def _take_rules(self, crawl: Crawl, target: Target, link_rules: str) -> bool:
        """Give the crawl the target's link rules and limits. Returns whether it must find its pages anew."""
        depth, is_first = target.settings.depth, not crawl.generation
        shallower = depth is not None and (crawl.depth is None or depth < crawl.depth)
        outdated = not is_first and (shallower or link_rules != crawl.link_rules)
        if is_first or outdated:
            self._forget_urls(crawl)
        crawl.depth, crawl.link_rules = depth, link_rules
        members = [member.settings for member in self.members(crawl)]
        crawl.max_pages = max(each.max_pages for each in members)
        crawl.max_bytes = limits.largest(each.max_bytes for each in members)
        crawl.max_time = limits.largest(each.max_time for each in members)
        return outdated

    def _can_go_on(self, crawl: Crawl) -> bool:
        return crawl.pages < crawl.max_pages and not limits.used_up(crawl) and self._has_urls_left(crawl)

    def _has_urls_left(self, crawl: Crawl) -> bool:
        return crawl.revisit_after is not None or bool(links.open_lanes(self._state, crawl))

    def _forget_urls(self, crawl: Crawl) -> None:
        """Start a new generation, with an empty frontier and no URL seen."""
        state, self._readers = self._state, None
        state.frontier.clear(crawl)
        links.restart_count(state, crawl, knows_urls=False)
        state.linked.forget(crawl)
        state.pending[:] = [visit for visit in state.pending if visit.crawl != crawl.key]
        crawl.former_generation = crawl.generation if crawl.lost_member else ""
        crawl.generation, crawl.revisit_after, crawl.lost_member = new_token()[:8], None, False
        crawl.pages = crawl.visited_rows = crawl.sitemaps = crawl.deepest_seen = 0
        crawl.counts = {"pages": {}, "totals": {}}

    def _seed(self, crawl: Crawl, targets: Iterable[Target]) -> None:
        for target in targets:
            seed = replace(seed_of(target), crawl=crawl.key)
            self._state.linked.note(crawl, [seed.url.key])
            links.note_seen(self._state, crawl, seed)
            links.enqueue(self._state, crawl, seed)
            if isinstance(sitemap := target.settings.sitemap, str):
                url = parse_url(sitemap, target.url)
                self.offer(crawl, Visit(url, target.key, crawl.key, target.url, kind="sitemap"))
            target.finish_count = crawl.finish_count
            self._state.targets.save(target)


def seed_of(target: Target) -> Visit:
    return Visit(target.spec.url, target.key, father=target.father, kind="seed", via=tuple(target.via))
