"""``confirm``: a change counts once a second request has seen it too."""

import re
from collections.abc import Callable
from dataclasses import replace

from pilotfish.monitor.rules import ComparisonRules, Read
from pilotfish.monitor.versions import Versions
from pilotfish.runtime.changed_words import GAP
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import small_fields
from pilotfish.storage.records.items import short_hash
from pilotfish.storage.records.pages import Flips, PageRow
from pilotfish.storage.records.visit import Visit

PAUSE_SECONDS = 2.0
MAX_FETCHES = 3
_FLIPS_TO_REPORT = 2  # one is only a wrong response
_STEADY_CHECKS = 5  # in a row, before an unstable page's known variant counts as a change
_FORGET_AFTER_CHECKS = 50
_MAX_VARIANTS = 20
_VARIANT = "="  # marks a sighting of other content, as opposed to a redirect or an error


class Confirmation:
    """A visit that is to be made again leaves its row alone, so a kill between the two loses nothing."""

    def __init__(self, visit: Visit, row: PageRow, proxy: str, now: float) -> None:
        self._visit, self._row, self._proxy, self._now = visit, row, proxy, now
        self.again: Visit | None = None
        self.alerts: list[Alert] = []

    def doubts(self, news: str) -> bool:
        """Whether to ask again. `news` names what the response says that is new, and is "" for nothing."""
        visit = self._visit
        if not news or news in visit.unconfirmed or len(visit.unconfirmed) + 1 >= MAX_FETCHES:
            return False
        self.again = replace(
            visit,
            unconfirmed=(*visit.unconfirmed, news),
            not_before=self._now + PAUSE_SECONDS,
            tried=(self._proxy,) if self._proxy and not visit.cookie_proxy else (),
            refused_by=(),
            proxy_retries=0,
        )
        return True

    def doubts_page(
        self, read: Read, rules: ComparisonRules, versions: Versions, *, is_feed: bool, has_moved: bool
    ) -> bool:
        """Whether the row stays as it is for now. A page `has_moved` if it redirected last time."""
        row, current = self._row, self._row.current
        if read.problem:
            return current is not None and not current.problem and self.doubts("unreadable")
        if has_moved:
            return self.doubts(read.digest)
        if current is None or not row.compare_hash:
            return False
        if rules.items is not None:  # its pass confirms the items
            differs = current.fields != small_fields(read.fields) and not self._visit.is_next_page
            return differs and self.doubts(short_hash(repr(read.fields)))
        if is_feed or row.rules_hash != rules.fingerprint:
            row.flips = Flips()  # a feed tells each entry once anyway, and other rules see other variants
            return read.digest != row.compare_hash and self.doubts(read.digest)
        return self.doubts_content(read.digest, lambda: versions.diff_from_baseline(read))

    def doubts_content(self, digest: str, diff: Callable[[], str]) -> bool:
        """Whether the baseline stays for now. `diff` gives how this content differs from it."""
        row, flips = self._row, self._row.flips
        is_news = digest != row.compare_hash
        if self.doubts(_VARIANT + digest if is_news else ""):
            assert self.again is not None
            if digest in flips.variants and not flips.reported:
                self.again.flipped = diff()
            return True
        self._count_flips(digest)
        if not (is_news and digest in flips.variants):
            flips.steady = 0
            return False
        flips.steady += 1
        if flips.reported and flips.steady < _STEADY_CHECKS:
            return True
        variant, flips.steady = flips.variants.pop(digest), 0
        if flips.reported:
            flips.variants[row.compare_hash] = [variant[0], row.visited_count]
        return False

    def _count_flips(self, digest: str) -> None:
        """Of the variants that this check saw, those other than the last did not stay."""
        row, flips = self._row, self._row.flips
        seen = [each.removeprefix(_VARIANT) for each in self._visit.unconfirmed if each.startswith(_VARIANT)]
        for variant in seen:
            times = flips.variants.pop(variant, [0])[0] + (variant != digest)
            if times:
                flips.variants[variant] = [times, row.visited_count]
            if variant != digest and times >= _FLIPS_TO_REPORT and not flips.reported:
                flips.reported = True
                self.alerts.append(self._unstable())
        recent = [
            each for each in flips.variants.items() if row.visited_count - each[1][1] < _FORGET_AFTER_CHECKS
        ]
        flips.variants = dict(recent[-_MAX_VARIANTS:])
        flips.reported &= bool(recent)

    def _unstable(self) -> Alert:
        row, diff = self._row, self._visit.flipped
        lines = [line[2:].strip("…") for line in diff.splitlines() if line.startswith(("- ", "+ "))]
        pieces = dict.fromkeys(piece for line in lines for piece in line.split(GAP))
        patterns = [re.escape(piece).replace("\\ ", " ") for piece in pieces]
        message = "The page flips between variants. Leave these lines out with `ignore` or `remove`."
        identity = alert_id("page_unstable", row.key, row.first_visited_at, row.visited_count)
        return Alert(
            identity, "page_unstable", row.url, row.title, message, diff, self._now, {"ignore": patterns}
        )
