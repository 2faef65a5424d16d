"""Finding what changes at nearly every check, with proof from the stored versions, and leaving it out."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.extract.page import read_safely
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import validate_settings
from pilotfish.monitor.noise import (
    LEAST_CHANGES,
    History,
    Rule,
    find_rules,
    is_proved,
    suits,
    taken_by,
    touches,
)
from pilotfish.monitor.noisy_elements import read_elements
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.operations.backtest import replay, watched_row
from pilotfish.operations.choice import choose
from pilotfish.operations.declaration import operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.editing import Edit
from pilotfish.operations.pages import stored_page
from pilotfish.operations.setting_changes import Change, change_of
from pilotfish.operations.submit import submit
from pilotfish.operations.types import Tags, TargetNames, Time
from pilotfish.runtime.errors import InputError, NotFoundError, PilotfishError
from pilotfish.runtime.words import first_few
from pilotfish.storage.errors import Missing, StorageError
from pilotfish.storage.records.commands import Command
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import Target
from pilotfish.storage.tables import new_token

MAX_VERSIONS = 3_000  # that one call reads
MAX_BYTES = 200 * 1024 * 1024  # of their bodies
_MAX_STAYING = 20
_EXAMPLE_CHARACTERS = 200


class StayingAlert(TypedDict):
    url: str
    number: int
    at: Time
    diff: str


class Proposal(TypedDict):
    """`quiet` of its targets' past `alerts` would not have been sent, with all that is proposed for them."""

    setting: Literal["ignore", "remove"]
    value: str
    targets: list[str]
    example: list[str]
    alerts: int
    quiet: int
    quiet_alone: int
    stays: list[StayingAlert]


class NoiseApplied(TypedDict):
    changed: list[Change]


class Noise(NoiseApplied):
    targets: int
    rules: list[Proposal]
    notes: list[str]


_Alerts = dict[tuple[str, int], StayingAlert]


@dataclass
class _Watch:
    """A target with the past of its pages, and the rules that are proposed for it."""

    view: DomainView  # of the domain that has its pages
    target: Target
    rows: list[PageRow]
    histories: list[History]
    rules: list[Rule] = field(default_factory=list)
    _replayed: dict[frozenset[Rule], _Alerts | None] = field(default_factory=dict)

    def alerts(self, rules: Collection[Rule] = ()) -> _Alerts:
        """Those that its versions would have sent with these rules besides its own."""
        return self._replay(rules) or {}

    def allows(self, rule: Rule) -> bool:
        """Whether no page of it would lose an edit, or fail a check."""
        concerned = (each for each in self.histories if touches(rule, each))
        is_safe = [suits(rule, each) for each in concerned]
        if not (is_safe and all(is_safe)) or (alerts := self._replay([*self.rules, rule])) is None:
            return False
        return alerts.keys() <= self.alerts().keys()

    def _replay(self, rules: Collection[Rule]) -> _Alerts | None:
        """None if the rules make a version unreadable."""
        if (key := frozenset(rules)) not in self._replayed:
            own = self.target.settings
            ignore, remove = (
                (*own.ignore, *_values(rules, "ignore")),
                (*own.remove, *_values(rules, "remove")),
            )
            settings, alerts, readable = replace(own, ignore=ignore, remove=remove), _Alerts(), 0
            for row in self.rows:
                for version in replay(self.view.store, row, settings):
                    readable += not version["problem"]
                    for alert in version["alerts"]:
                        alerts[row.url, version["number"]] = StayingAlert(
                            url=row.url, number=version["number"], at=version["at"], diff=alert["diff"]
                        )
            is_whole = readable >= sum(len(each.texts) for each in self.histories)
            self._replayed[key] = alerts if is_whole else None
        return self._replayed[key]


@operation("POST noise", stores=False)
def find_noise(app: AppContext, targets: TargetNames = (), tags: Tags = ()) -> Noise:
    """Propose rules against what changes at nearly every check, each with its proof.

    It reads the stored versions, and changes nothing.
    """
    chosen, proposals, skipped = choose(app, targets, tags), [], dict[str, list[str]]()
    versions = size = 0
    for domain in chosen:
        home, watches = DomainView.of(app, domain.domain), []
        for target in domain.targets:
            try:
                view, copy = home.at_destination(target)
                rows = _rows(view, copy, target.settings)
                stored = [version.size for row in rows for version in row.versions]
                if versions + len(stored) > MAX_VERSIONS or size + sum(stored) > MAX_BYTES:
                    raise InputError(f"one call reads {MAX_VERSIONS:,} versions and {MAX_BYTES >> 20} MiB")
                versions, size = versions + len(stored), size + sum(stored)
                histories = [_history(app, view, row, target.settings) for row in rows]
                if not (readable := [each for each in histories if each.texts]):
                    raise NotFoundError("it has no version that its rules can read")
                watches.append(_Watch(view, target, rows, readable))
            except StorageError:
                raise
            except PilotfishError as error:
                skipped.setdefault(str(error), []).append(target.url)
        _choose_rules(watches)
        for rule in dict.fromkeys(rule for watch in watches for rule in watch.rules):
            proposals.append(_proposal(rule, [watch for watch in watches if rule in watch.rules]))
    notes = [f"{first_few(urls, 1)} left out: {reason}" for reason, urls in skipped.items()]
    if not proposals:
        notes.append(f"noise shows once it has changed {LEAST_CHANGES} times, and at two checks in three")
    count = sum(len(each.targets) for each in chosen)
    return {"targets": count, "rules": proposals, "notes": notes, "changed": []}


@operation("POST noise/apply")
def add_noise_rules(
    app: AppContext,
    targets: TargetNames = (),
    tags: Tags = (),
    remove: Annotated[Sequence[str], Meta(description="Selectors of elements to leave out.")] = (),
    ignore: Annotated[Sequence[str], Meta(description="Patterns of text to leave out.")] = (),
) -> NoiseApplied:
    """Add rules to those that targets have.

    It changes all of them, or none.
    """
    rules = validate_settings({"remove": list(remove), "ignore": list(ignore)})
    if not any(rules.values()):
        raise InputError("nothing to add: give `remove` or `ignore`")
    request, now, changes = new_token(), time.time(), []
    by_domain: dict[str, list[Command]] = {}
    for each in choose(app, targets, tags):
        commands = by_domain[each.domain] = []
        for target in each.targets:
            merged = {
                name: list(dict.fromkeys([*getattr(target.settings, name), *added]))
                for name, added in rules.items()
                if added
            }
            edit = Edit(validate_settings(merged))
            if (change := change_of(target, edit.result_for(target)))["settings"]:
                changes.append(change)
                commands += edit.commands_for(target, request, now)
    submit(app, by_domain)
    return {"changed": changes}


def apply_proposals(app: AppContext, proposals: Sequence[Proposal]) -> list[Change]:
    """Each target gets all of its rules in one edit."""
    by_target: dict[str, list[Rule]] = {}
    for proposal in proposals:
        for url in proposal["targets"]:
            by_target.setdefault(url, []).append(Rule(proposal["setting"], proposal["value"]))
    groups: dict[tuple[Rule, ...], list[str]] = {}
    for url, rules in by_target.items():
        groups.setdefault(tuple(rules), []).append(url)
    return [
        change
        for rules, urls in groups.items()
        for change in add_noise_rules(app, urls, (), _values(rules, "remove"), _values(rules, "ignore"))[
            "changed"
        ]
    ]


def _rows(view: DomainView, target: Target, settings: TargetSettings) -> list[PageRow]:
    if not settings.compares:
        raise InputError("it is not watched")
    if settings.when:
        raise InputError("it alerts only on its `when` conditions")
    if settings.depth == 0:
        return [watched_row(view.store, target.spec.url)]
    rows = filter(view.reached_by([target]), view.stored_pages())
    return list(islice((row for row in rows if row.versions), MAX_VERSIONS + 1))


def _history(app: AppContext, view: DomainView, row: PageRow, settings: TargetSettings) -> History:
    comparison = ComparisonRules(app.templates, settings, row.url, compares=True)
    if comparison.template is not None:
        raise InputError("its fields are what it watches")
    texts, elements = [], []
    for version in row.versions:
        with suppress(Missing):  # trimmed since the row was read
            page = stored_page(view.store, row, version).without(settings.remove)
            if not (read := comparison.read(page)).problem and read.entries is None:
                texts.append(read.tested_text)
                elements.append(read_safely(read_elements, page))
            elif not read.problem and settings.depth == 0:
                raise InputError("a feed alerts only for new entries")
    return History(texts, elements, _checks(row, settings), bool(settings.select))


def _checks(row: PageRow, settings: TargetSettings) -> float:
    """About how many checks the kept versions span. A check that saw no change left none."""
    changes, checks = len(row.versions) - 1, row.visited_count - 1
    span = checks * changes / max(row.last_number - 1, 1)
    first, last = row.first_visited_at or 0, row.visited_at or 0
    # Noise may have begun after a long quiet time. Time tells, if the schedule made most of the checks.
    if changes and settings.every and (last - first) / settings.every >= checks / 2:
        span = min(span, (last - row.versions[1].at) / settings.every + 1)
    return max(span, changes)


def _choose_rules(watches: Sequence[_Watch]) -> None:
    """For the watches of one site. Noise on some of its pages is likely on the others too."""
    found = [[rule for history in watch.histories for rule in find_rules(history)] for watch in watches]
    pages = Counter(rule for rules in found for rule in rules)
    for watch, rules in zip(watches, found, strict=True):
        for rule in sorted(dict.fromkeys(rules), key=lambda rule: -pages[rule]):
            if watch.allows(rule):
                watch.rules.append(rule)
        for rule in watch.rules[::-1]:  # one that quiets no alert has no proof
            others = [other for other in watch.rules if other != rule]
            if len(watch.alerts(others)) <= len(watch.alerts(watch.rules)):
                watch.rules = others
    proven = dict.fromkeys(rule for watch in watches for rule in watch.rules)
    for watch, rules in zip(watches, found, strict=True):
        for rule in proven:
            is_the_sites = pages[rule] > 1 or not rule.is_content
            is_here = is_the_sites and any(is_proved(rule, each) for each in watch.histories)
            if is_here and rule not in rules and watch.allows(rule):
                watch.rules.append(rule)


def _proposal(rule: Rule, watches: Sequence[_Watch]) -> Proposal:
    alerts = sum(len(watch.alerts()) for watch in watches)
    stays = [alert for watch in watches for alert in watch.alerts(watch.rules).values()]
    taken = (taken_by(rule, history) for watch in watches for history in watch.histories)
    example = next((pair for each in taken for pair in [*pairwise(each)][::-1] if pair[0] != pair[1]), ())
    return {
        "setting": rule.setting,
        "value": rule.value,
        "targets": [watch.target.url for watch in watches],
        "example": [text[:_EXAMPLE_CHARACTERS] for text in example],
        "alerts": alerts,
        "quiet": alerts - len(stays),
        "quiet_alone": alerts - sum(len(watch.alerts([rule])) for watch in watches),
        "stays": sorted(stays, key=lambda alert: alert["at"])[-_MAX_STAYING:],
    }


def _values(rules: Collection[Rule], setting: str) -> list[str]:
    return [rule.value for rule in rules if rule.setting == setting]
