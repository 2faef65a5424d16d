"""The one decision of a check: whether the page has a new version, and what to alert, or why not.

What differs between the page and what an address was last told, under the rules in force, is told once.
Both bodies are read by today's code, so a better reading never alerts by itself. Nothing here is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pilotfish.extract.feeds import FeedEntry
from pilotfish.extract.outputs import Extraction
from pilotfish.extract.page import Page
from pilotfish.monitor.compare import compared_fields
from pilotfish.monitor.conditions import conditions_met
from pilotfish.monitor.diff import readable_diff
from pilotfish.monitor.entries import entry_alerts
from pilotfish.monitor.rules import ITEM_LINE, ComparisonRules, Read
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import Fields, Past, off_offer, small_fields
from pilotfish.storage.records.pages import PageRow, Told
from pilotfish.storage.records.versions import Silence


@dataclass(frozen=True)
class Baseline:
    """The version that an address was last told of."""

    told: Told
    page: Page | None  # None if somebody has deleted its body
    fields: Fields  # as they were extracted then
    rendered: bool
    rules: ComparisonRules | None  # those in force then, unless their template has since been edited
    entries: Sequence[str] = ()  # hashes of a feed's known entries
    broke_since: bool = False  # those rules could not read a later body
    is_dom_only: bool = False  # rendered without frames, scrolled content or styles

    def read_by(self, rules: ComparisonRules) -> Read | None:
        """None if they cannot read it."""
        if self.page is None:
            return None
        if not (read := rules.read(self.page)).problem:
            return read
        # A template that was mended for a redesign cannot read the old design, but its old fields remain.
        return _with_fields(rules, self.page, self.fields) if rules.template and self.fields else None


@dataclass(frozen=True)
class Content:
    """What a check found, which the rules in force can read."""

    page: Page
    read: Read
    source: Page | None = None  # the page as it was served, if `page` is what a browser made of it
    entries: Sequence[FeedEntry] | None = None  # of a feed that is watched for them
    is_news: bool = False  # were the page unknown, that would be worth an alert
    dom_only: Page | None = None  # the rendered page without those, to compare with such a baseline


@dataclass(frozen=True)
class Decision:
    past: Past  # what the conditions are to remember
    alerts: Sequence[Alert] = ()
    silence: Silence | None = None  # why there is no alert
    change: Literal["", "added", "changed"] = ""
    is_new_version: bool = False
    old: Read | None = field(default=None, repr=False)  # the baseline, as it was compared


def decide(
    baseline: Baseline | None, content: Content, rules: ComparisonRules, row: PageRow, now: float
) -> Decision:
    """`row` only names the page and the check, for the alerts."""
    if baseline is None:
        first = Decision({}, silence="first")
        first = _announce(None, content.read, {}, rules, row, now) if content.is_news else first
        return replace(first, change="added", is_new_version=True)
    told, old = baseline.told, baseline.read_by(rules)
    is_same = old is not None and old.digest == content.read.digest
    if not is_same and baseline.is_dom_only and (like := _like_the_baseline(content, rules)):
        decision = decide(baseline, like, rules, row, now)
        silence = "upgrade" if decision.silence == "same" else decision.silence
        return replace(decision, silence=silence, is_new_version=True, old=None)
    is_same_mode = baseline.rendered == (content.source is not None)
    find_change = _change if is_same_mode else _change_of_source
    if not is_same and content.entries is not None:
        decision = _new_entries(baseline, old, content.entries, rules, row, now)
    elif (
        not is_same
        and (pair := find_change(baseline, old, content, rules))
        and not rules.only_gains_fields(*pair, told.field_names or baseline.fields)
    ):
        was, new = pair
        old = was if new is content.read else None
        was = _off_offer(was, content.page, rules) if told.is_gone else was
        decision = replace(_announce(was, new, told.past, rules, row, now), change="changed")
    elif told.is_gone:
        decision = _came_back(content, told.past, rules, row, now)
    elif not is_same_mode:
        decision = Decision(told.past, silence="rendering")
    elif is_same or told.rules is None:
        decision = Decision(told.past, silence="same" if is_same else "first")
    else:
        decision = Decision(
            told.past, silence="rules" if content.read.extraction.listing is None else "items"
        )
    if told.is_gone and not decision.alerts:  # its going was told whatever the conditions, so this is too
        identity = alert_id("page_added", row.key, row.first_visited_at, row.visited_count)
        back = Alert(identity, "page_added", row.url, row.title, "The page is back.", "", now)
        decision = replace(decision, alerts=[back], silence=None)
    return replace(decision, is_new_version=not (is_same and is_same_mode), old=old if is_same_mode else None)


def decide_gone(told: Told, fields: Fields, rules: ComparisonRules, row: PageRow, now: float) -> Decision:
    """For a page that has gone since the address was told. A product is then out of stock, too."""
    after = off_offer(fields)
    met, past = (
        conditions_met(rules.settings.when, fields, after, "", "", told.past, now)
        if after != fields
        else ([], told.past)
    )
    message = f"The page is gone: {'; '.join([row.reason, *met])}."
    identity = alert_id("page_gone", row.key, row.first_visited_at, row.visited_count)
    shown = (small_fields(after), small_fields(fields)) if "in_stock" in fields else ({}, {})
    return Decision(past, [Alert(identity, "page_gone", row.url, row.title, message, "", now, *shown)])


def _like_the_baseline(content: Content, rules: ComparisonRules) -> Content | None:
    """What the check found in the DOM alone. None if that is all that it found, or cannot be read."""
    if content.dom_only is None:
        return None
    read = rules.read(content.dom_only)
    if read.problem or read.digest == content.read.digest:
        return None
    return replace(content, page=content.dom_only, read=read, dom_only=None)


def _change(
    baseline: Baseline, old: Read | None, content: Content, rules: ComparisonRules
) -> tuple[Read, Read] | None:
    """The two readings to tell of, given that today's rules do not find the bodies the same.

    Edited rules may look at a part in which the baseline is long out of date, since a version is stored only
    when the rules of its time see a change. So they count only if the rules of that time see one too.
    """
    new, told = content.read, baseline.told
    if told.rules_hash == rules.fingerprint:
        return old or Read(Extraction(baseline.fields)), new
    if baseline.rules and (was := baseline.read_by(baseline.rules)):
        if not (now := baseline.rules.read(content.page)).problem:
            return None if was.digest == now.digest else (old, new) if old else (was, now)
        return _change_in_a_redesign(baseline, old, new, rules)
    names = [*baseline.fields] if told.field_names is None else told.field_names
    if old and names and (not new.fields or _digest(old, names, rules) != _digest(new, names, rules)):
        return old, new  # the old template is gone, so the fields that it had stand for it
    select = (told.rules or {}).get("select")
    if baseline.broke_since or (select and _selecting(rules, select, content.page).problem):
        return _change_in_a_redesign(baseline, old, new, rules)
    return None


def _change_in_a_redesign(
    baseline: Baseline, old: Read | None, new: Read, rules: ComparisonRules
) -> tuple[Read, Read] | None:
    """The old rules no longer fit the page, so the new ones are their repair, and look for the same thing."""
    told = baseline.told
    if old is None and told.rules is not None and not (rules.template or baseline.fields):
        select = told.rules.get("select")
        old = _selecting(rules, select, baseline.page) if select and baseline.page else Read()
    return None if old is None or new.digest in (old.digest, told.digest) else (old, new)


def _change_of_source(
    baseline: Baseline, old: Read | None, content: Content, rules: ComparisonRules
) -> tuple[Read, Read] | None:
    """Rendering was turned on or off, so only the pages as they were served can show a change."""
    if baseline.rules is None:
        return None
    was = (
        baseline.told.source_digest
        if baseline.rendered
        else (baseline.read_by(baseline.rules) or Read()).digest
    )
    now = baseline.rules.read(content.source or content.page).digest
    if was and not now:  # as when a site moves to JavaScript, and rendering is the repair
        return _change_in_a_redesign(baseline, old, content.read, rules)
    return (old or Read(), content.read) if was and was != now else None


def _new_entries(
    baseline: Baseline,
    old: Read | None,
    entries: Sequence[FeedEntry],
    rules: ComparisonRules,
    row: PageRow,
    now: float,
) -> Decision:
    past = baseline.told.past
    if not baseline.entries and baseline.told.rules_hash != rules.fingerprint:
        was = baseline.rules and baseline.read_by(baseline.rules)
        if not was or was.entries is None:  # the entries were not being watched
            return Decision(past, silence="rules", change="changed")
    alerts = entry_alerts(row, baseline.entries, old, entries, rules.settings.when, now)
    return Decision(past, alerts, None if alerts else "entries", "changed")


def _came_back(content: Content, past: Past, rules: ComparisonRules, row: PageRow, now: float) -> Decision:
    """The page is as it was before it went."""
    if (was := _off_offer(content.read, content.page, rules)).digest != content.read.digest:
        return replace(_announce(was, content.read, past, rules, row, now), change="changed")
    return Decision(past, change="added")


def _announce(
    old: Read | None, new: Read, past: Past, rules: ComparisonRules, row: PageRow, now: float
) -> Decision:
    """The alert for a change, if it meets a condition. With no `old`, the page is new."""
    if new.extraction.listing is not None:
        old, new = old and _without_items(old), _without_items(new)
        if old is None or old.text == new.text:
            return Decision(past, silence="items")
    before, when = old or Read(), rules.settings.when
    met, past = conditions_met(
        when, before.tested, new.tested, before.tested_text, new.tested_text, past, now
    )
    if when and not met:
        return Decision(past, silence="conditions")
    kind, message = ("page_changed", "The page changed") if old else ("page_added", "A new page was found")
    alert = Alert(
        alert_id(kind, row.key, row.first_visited_at, row.visited_count, new.digest),
        kind,
        row.url,
        row.title,
        message + (f": {'; '.join(met)}." if met else "."),
        readable_diff(before.text, new.text),
        now,
        small_fields(new.tested),
        small_fields(before.tested),
    )
    return Decision(past, [alert])


def _off_offer(read: Read, page: Page, rules: ComparisonRules) -> Read:
    """As whoever was told that the page is gone knows it."""
    fields = off_offer(read.fields)
    return (_with_fields(rules, page, fields) if fields != read.fields else None) or read


def _with_fields(rules: ComparisonRules, page: Page, fields: Fields) -> Read | None:
    compared = rules.compare(page, fields)
    return None if compared.problem else Read(Extraction(fields), compared.text, compared.digest)


def _digest(read: Read, names: Sequence[str], rules: ComparisonRules) -> str:
    fields = {name: value for name, value in rules.compared_among(read.fields).items() if name in names}
    return compared_fields(fields, rules.settings).digest


def _selecting(rules: ComparisonRules, select: str, page: Page) -> Read:
    settings = replace(rules.settings, select=select, product=False)
    return ComparisonRules(None, settings, page.url, compares=True).read(page)


def _without_items(read: Read) -> Read:
    lines = (line for line in read.text.split("\n") if not line.startswith(ITEM_LINE))
    return replace(read, text="\n".join(lines))
