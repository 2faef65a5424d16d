"""One check of a page: ask `decision` what it means for each address, and record that in the row."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pilotfish.extract.document import Document
from pilotfish.extract.page import Page
from pilotfish.extract.templates.suggestions import Suggestion
from pilotfish.fetch.messages import Response
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import Given
from pilotfish.monitor.conditions import with_earlier_lows
from pilotfish.monitor.decision import Baseline, Content, Decision, decide, decide_gone
from pilotfish.monitor.diff import readable_diff
from pilotfish.monitor.entries import remember_entries
from pilotfish.monitor.history import History
from pilotfish.monitor.prepared import Prepared
from pilotfish.monitor.prices import page_prices
from pilotfish.monitor.repair import propose_selector
from pilotfish.monitor.rules import COMPARISON_SETTINGS, ComparisonRules, Read
from pilotfish.monitor.template_library import TemplateLibrary
from pilotfish.monitor.walls import is_wall_or_error
from pilotfish.storage.records.alert_channels import channel_of
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import small_fields
from pilotfish.storage.records.pages import PageRow, Told
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.storage.records.versions import Version, VersionTold
from pilotfish.urls.url import Url

Reader = tuple[TargetSpec, bool]  # a target, and whether it is paused

_NOISY_AFTER_CHANGES = 5
_NOISE_HINT = " It has changed at {} checks in a row. If that is noise, `pilotfish noise` proposes rules."
_DEFAULTS = TargetSettings()


@dataclass(frozen=True)
class Audience:
    """The addresses of the targets that watch a page."""

    active: Sequence[str] = ()
    paused: Sequence[str] = ()
    elsewhere: Sequence[str] = ()  # those of the domain's watched crawls that have not reached it
    arriving: Sequence[str] = ()  # the active ones whose watched URL led to another page last time

    @classmethod
    def of(
        cls, readers: Sequence[Reader], crawls: Collection[Reader], arriving: TargetSpec | None
    ) -> "Audience":
        if not (readers or crawls):
            return NOBODY
        active = {address: 0 for spec, paused in readers if not paused for address in spec.settings.notify}
        paused = [address for spec, _ in readers for address in spec.settings.notify if address not in active]
        elsewhere = [
            address for spec, _ in crawls for address in spec.settings.notify if address not in active
        ]
        settled = {
            address
            for spec, idle in readers
            if not idle and spec is not arriving
            for address in spec.settings.notify
        }
        return cls([*active], paused, elsewhere, [each for each in active if each not in settled])


NOBODY = Audience()


class Versions:
    """Most addresses were last told of the row's baseline. `row.missed` has those that are further behind."""

    def __init__(
        self,
        store: DomainStore,
        url: Url,
        row: PageRow,
        comparison: ComparisonRules,
        audience: Audience = NOBODY,
        templates: TemplateLibrary | None = None,
    ) -> None:
        self._url, self._row, self._rules, self._audience, self._templates = (
            url,
            row,
            comparison,
            audience,
            templates,
        )
        row.prices = page_prices(row)  # before a version leaves
        self.history = History(store, url, row, comparison.settings)
        self.garbage = self.history.garbage
        self.had_baseline = False
        self.change = ""
        self.alerts: Sequence[Alert] = ()
        self.addresses = audience.active  # for those alerts
        self.missed_alerts: list[tuple[Alert, Sequence[str]]] = []  # for the addresses that were behind
        self.prepared: Prepared | None = None

    def is_up_to_date_with(self, row: PageRow) -> bool:
        """Whether every active address knows that row's baseline."""
        return not row.is_gone and not any(
            channel_of(address) in row.missed for address in self._audience.active
        )

    def read_baseline(self) -> Read | None:
        """By today's rules. None if there is none, or its body is lost."""
        page = self.history.load(baseline)[0] if (baseline := self._row.baseline) else None
        return None if page is None else self._rules.read(page)

    def take(
        self,
        response: Response,
        document: Document,
        read: Read,
        now: float,
        *,
        is_news: bool,
        led_to: PageRow | None = None,
    ) -> None:
        """`led_to` is the page at which the watched URL's redirects ended last time, if that was another."""
        row, rules = self._row, self._rules
        page = Page(self._url.href, response.body, response.headers.get("content-type", ""))
        self.complete_history()
        self.had_baseline = row.baseline is not None and (
            not read.problem or row.rules_hash == rules.fingerprint
        )
        if not row.versions:
            row.missed |= dict.fromkeys(map(channel_of, self._audience.elsewhere), Told())
        if not rules.compares:
            self._take_unwatched(response, page, read, now)
        elif not read.problem:
            is_feed = document.kind == "feed" and not read.fields and not rules.settings.select
            source = (
                Page(page.url, *response.source) if response.source else page if response.rendered else None
            )
            dom_only = Page(page.url, response.dom_only, page.content_type) if response.dom_only else None
            content = Content(page, read, source, document.entries if is_feed else None, is_news, dom_only)
            self._take_watched(response, content, now, led_to)
        elif row.current is None or not row.current.problem:
            self.history.add(response, read, None, now, self.prepared).told = "unreadable"
        if response.screenshot:
            self.history.keep_screenshot(response.screenshot)

    def pass_over(self, why: VersionTold = "items") -> None:
        """Take back the alerts of a listing's later page, or of one that repeats a product."""
        if self.alerts and (version := self._row.current):
            version.told = why
        self.alerts, self.missed_alerts = (), []

    def take_unmodified(self) -> None:
        self.had_baseline = True
        self.complete_history()

    def take_absence(self, now: float) -> None:
        """The page has gone for good."""
        row = self._row
        if self._rules.compares and (baseline := row.baseline):
            for _, told, addresses in self._behind(None):
                if (version := row.version(told.version)) and not told.is_gone:
                    decision = decide_gone(told, version.fields, self._rules, row, now)
                    self.missed_alerts += [(alert, addresses) for alert in decision.alerts]
                    told = replace(told, is_gone=True, past=decision.past)
                row.missed |= dict.fromkeys(map(channel_of, addresses), told)
            if not row.is_gone:
                self._hold_for_the_paused()
                decision = decide_gone(row.told, baseline.fields, self._rules, row, now)
                self.alerts, row.past = decision.alerts, decision.past
        row.is_gone = True

    def count_check(self) -> None:
        """The alert of a page that changes at every check says, once, what to do about it."""
        row = self._row
        if row.changes_in_a_row is None or not self._rules.compares:
            return
        row.changes_in_a_row = row.changes_in_a_row + 1 if self.change == "changed" else 0
        if (
            row.changes_in_a_row >= _NOISY_AFTER_CHANGES
            and self.alerts
            and self.alerts[0].type == "page_changed"
        ):
            self.alerts = [
                replace(alert, message=alert.message + _NOISE_HINT.format(row.changes_in_a_row))
                for alert in self.alerts
            ]
            row.changes_in_a_row = None

    def drop_before(self, moment: float) -> None:
        """Drop the versions from before then that nothing needs."""
        if old := self._row.versions_before(moment):
            self.complete_history()
            for version in old:
                self._row.versions.remove(version)
                self.garbage += version.own_blobs()

    def complete_history(self) -> None:
        """Store what the row lacks, before its rules change or a version leaves."""
        if self._rules.compares:
            if self._row.rules_hash == self._rules.fingerprint:
                self._row.rules = _stated(self._rules.settings)
            self.history.fill_in_diffs()

    def diff_from_baseline(self, read: Read) -> str:
        return readable_diff((self._read_baseline(self._row) or Read()).text, read.text)

    def mend(self, page: Page, read: Read, now: float) -> None:
        """Take a new reading of the latest version, which `page` is."""
        row, current = self._row, self._row.current
        assert current is not None
        if self._rules.compares and row.compare_hash and not current.problem:
            self.refresh_fields(read)  # only a check can tell whether this body is out of date by new rules
            return
        if current.problem and self._rules.compares and row.baseline:
            content = Content(page, read, page if current.rendered else None)
            decision = self._decide(row, row.told, content, now)
            self.alerts, row.past, current.told = decision.alerts, decision.past, self._told(decision)
            if decision.old is not None:
                self.history.keep_diff(current, readable_diff(decision.old.text, read.text))
        self.history.amend(current, read)
        self._note_rules(read)

    def refresh_fields(self, read: Read) -> None:
        """Give the latest version other fields, and leave what its watchers know as it is."""
        row, current = self._row, self._row.current
        assert current is not None
        if row.field_names is None and row.baseline:
            row.field_names = [*row.baseline.fields]
        problem = current.problem
        self.history.amend(current, read)
        current.problem = problem

    def stands_in_for_feed(self, read: Read, led_to: PageRow | None) -> bool:
        """Whether a watched feed has given way to a page, as to one that asks for consent."""
        row = led_to or self._row
        if not self._rules.compares or read.problem or read.entries is not None:
            return False
        if row.baseline is None or row.compare_hash == read.digest:
            return False
        old = self._read_baseline(row) if row.entries or "xml" in row.baseline.content_type else None
        return old is not None and old.entries is not None

    def repair_for(self, page: Page) -> Suggestion | None:
        """Another selector, for a page that the target's no longer fits."""
        row, settings = self._row, self._rules.settings
        worked = (row.rules or {}).get("select")
        if not (self._rules.compares and settings.select and worked and row.baseline):
            return None
        old, _ = self.history.load(row.baseline)
        found = old and propose_selector(old.without(settings.remove), worked, page.without(settings.remove))
        return found if found and found["selector"] != settings.select else None

    def _take_unwatched(self, response: Response, page: Page, read: Read, now: float) -> None:
        row, current = self._row, self._row.current
        if current is not None and current.content_hash == hashlib.sha256(response.body).hexdigest():
            self.history.amend(current, read)
        else:
            self.change = "changed" if current else "added"
            self.history.add(
                response, read, self.history.plain_diff(row.baseline, page, read), now, self.prepared
            )
        row.is_gone = False
        self._note_rules(read)

    def _take_watched(self, response: Response, content: Content, now: float, led_to: PageRow | None) -> None:
        row, read, baseline = self._row, content.read, self._row.baseline
        own = told = self._decide(row, row.told, content, now)
        if led_to is None or not (led_to.compare_hash and led_to.baseline):
            led_to = None
        behind = self._behind(led_to)
        if led_to and not self.addresses:  # nobody knows this page's baseline
            told = Decision(led_to.past) if behind else self._decide(led_to, led_to.told, content, now)
        self.change, self.alerts, past = own.change, told.alerts, told.past
        for its_row, its_told, addresses in behind:
            late = self._decide(its_row, its_told, content, now)
            self.missed_alerts += [(alert, addresses) for alert in late.alerts]
            if not self.addresses:  # nobody has been told of what came between
                past, told = late.past, told if told.alerts else late
        if own.is_new_version or row.is_gone:
            self._hold_for_the_paused()
        if own.is_new_version:
            diff = readable_diff(own.old.text, read.text) if own.old else None
            if diff is None and baseline and baseline.rendered == response.rendered:
                diff = self.history.plain_diff(baseline, content.page, read)
            self.history.add(response, read, diff, now, self.prepared).told = self._told(told)
        elif baseline is not None:
            self.history.drop_unreadable()
            baseline.is_whole = baseline.rendered  # it reads the same as the whole page
            baseline.told = "sent" if self.missed_alerts else baseline.told
            if own.old is not None:
                self.history.amend(baseline, own.old)
        remember_entries(row, content.entries or ())
        row.past, row.is_gone, row.answered = past, False, " ".join(response.answered)
        row.source_hash = self._rules.read(content.source).digest if content.source else ""
        self._note_rules(read)

    def _decide(self, row: PageRow, told: Told, content: Content, now: float) -> Decision:
        rules, version = self._rules, row.version(told.version)
        if version is None:
            return decide(None, content, rules, self._row, now)
        is_same = (told.rules_hash, told.digest, version.rendered) == (
            rules.fingerprint,
            content.read.digest,
            content.source is not None,
        )
        has_own_fields = version.fields.keys() == small_fields(content.read.fields).keys()
        if is_same and has_own_fields and not told.is_gone:  # as at most checks, which then load no body
            return Decision(told.past)
        fields = [
            (each.at, each.fields)
            for each in row.versions
            if not each.problem and each.number <= told.version
        ]
        later = min((each.at for each in row.versions if each.number > told.version), default=now)
        prices = [point for point in row.prices.points if point.at < later] if row.prices else []
        told = replace(told, past=with_earlier_lows(rules.settings.when, told.past, fields, prices))
        baseline = replace(
            self._baseline(row, told, version), entries=row.entries if version is row.baseline else ()
        )
        if baseline.page and is_wall_or_error(baseline.page, rules.settings.select):
            # An earlier release stored it as content. The page is compared with what came before.
            before = [each.number for each in row.versions if each.number < told.version and not each.problem]
            told = replace(told, version=max(before, default=0))
            return replace(self._decide(row, told, replace(content, is_news=False), now), is_new_version=True)
        return decide(baseline, content, rules, self._row, now)

    def _baseline(self, row: PageRow, told: Told, version: Version) -> Baseline:
        rules: ComparisonRules | None = self._rules
        if told.rules_hash != self._rules.fingerprint:
            settings = TargetSettings.from_given(told.rules or {})
            # A template that picks its own pages may have been stored since.
            earlier = (
                ComparisonRules(templates, settings, self._url.href, compares=True)
                for templates in (self._templates, None)
            )
            rules = next((each for each in earlier if each.fingerprint == told.rules_hash), None)
        return Baseline(
            told,
            *self.history.load(version),
            version.rendered,
            rules,
            broke_since=bool(row.versions[-1].problem),
            is_dom_only=version.is_dom_only,
        )

    def _read_baseline(self, row: PageRow) -> Read | None:
        return self._baseline(row, row.told, row.baseline).read_by(self._rules) if row.baseline else None

    def _behind(self, led_to: PageRow | None) -> list[tuple[PageRow, Told, list[str]]]:
        """The active addresses that do not know the row's baseline, by the page and the version that they do.

        They are taken out of `addresses`, and of the row.
        """
        row, audience, known = self._row, self._audience, {}
        for address in audience.active:
            if led_to and address in audience.arriving:
                known[address] = led_to, led_to.missed.get(channel_of(address), led_to.told)
            elif told := row.missed.get(channel_of(address)):
                known[address] = row, told
        self.addresses = [address for address in audience.active if address not in known]
        waiting = {*map(channel_of, (*audience.paused, *audience.elsewhere))} if row.missed else ()
        row.missed = {channel: told for channel, told in row.missed.items() if channel in waiting}
        states = [*known.values()]
        distinct = [state for at, state in enumerate(states) if state not in states[:at]]
        return [(*state, [address for address in known if known[address] == state]) for state in distinct]

    def _hold_for_the_paused(self) -> None:
        """They stay where the others are now."""
        for address in self._audience.paused:
            self._row.missed.setdefault(channel_of(address), self._row.told)

    def _told(self, decision: Decision) -> VersionTold:
        if decision.alerts and self._audience.paused and not self._audience.active:
            return "paused"
        return "sent" if decision.alerts or self.missed_alerts else decision.silence or "same"

    def _note_rules(self, read: Read) -> None:
        row, rules = self._row, self._rules
        row.rules_hash, row.compare_hash = rules.fingerprint, read.digest
        row.rules = _stated(rules.settings) if rules.compares else {}
        row.field_names = [*read.fields] if rules.compares else None


def _stated(settings: TargetSettings) -> Given:
    values = {name: getattr(settings, name) for name in COMPARISON_SETTINGS}
    return {name: value for name, value in values.items() if value != getattr(_DEFAULTS, name)}
