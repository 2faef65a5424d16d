"""Choosing a proxy by the fleet-wide round robin, and learning from how each request went."""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pilotfish.fetch.proxies.catalog import (
    ALL,
    HEALTH_PREFIX,
    HUNG_REST_SECONDS,
    MAX_REST_SECONDS,
    Catalog,
    ProxySnapshot,
    Rest,
    SiteResults,
    Suspicion,
    rest_seconds,
)
from pilotfish.fetch.proxies.tickets import Tickets, WouldBlock
from pilotfish.model.proxy import Proxy
from pilotfish.runtime.logs import log, warn
from pilotfish.runtime.settings import Settings
from pilotfish.storage.errors import StorageError
from pilotfish.storage.records.alert_channels import alert_id
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.tables import Row

_REFUSALS_TO_GO_UP = 2

_PROBE_SECONDS = 70  # outlasts a request, so that there is one probe at a time
_RECENTLY_SECONDS = 60
_UNREADABLE_SECONDS = 0.5


def cheapest(
    usable: Sequence[Proxy], refused: Mapping[str, float], refused_by: Collection[str], now: float
) -> list[Proxy]:
    """The proxies of the lowest tier that the site has not banned (`refused`) nor the page `refused_by`."""
    for tier in sorted({proxy.tier for proxy in usable}):
        members = [proxy for proxy in usable if proxy.tier == tier]
        refusals = sum(proxy.id in refused_by for proxy in members)
        if refusals < min(_REFUSALS_TO_GO_UP, len(members)) and refused.get(_ban_name(tier), 0) <= now:
            break
    return members


def tiers_to_ban(refusers: Collection[Proxy], served_by: Proxy) -> list[str]:
    """The tiers to add to a site's bans: cheaper ones that it refused. Bans expire, so they are retried."""
    refusals = Counter(proxy.tier for proxy in refusers if proxy.tier < served_by.tier)
    return [_ban_name(tier) for tier, count in refusals.items() if count >= _REFUSALS_TO_GO_UP]


def _ban_name(tier: int) -> str:
    return f"tier-{tier}"


class NoProxy(Exception):
    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason)
        self.until = until


@dataclass(frozen=True)
class Pick:
    """A chosen proxy. `probing` is its earlier rest, if this request tests whether it works again."""

    proxy: Proxy
    probing: Rest | None = None


@contextmanager
def _unless_storage_fails(proxy: Proxy) -> Iterator[None]:
    """Logs and swallows a StorageError, so that failing to store a proxy's health loses no page."""
    try:
        yield
    except StorageError as error:
        warn("proxy_health_not_shared", proxy=proxy.label, error=str(error))


def _is_usable(proxy: Proxy, listing: ProxySnapshot, refused: Mapping[str, float], now: float) -> bool:
    return proxy.id not in listing.resting and refused.get(proxy.id, 0) <= now


class ProxyPool:
    """One process's view of the proxy list: picks proxies, rests those that fail, and probes them later."""

    def __init__(
        self, catalog: Catalog, settings: Settings, tell: Callable[[Alert], None] = lambda alert: None
    ) -> None:
        self._tell = tell
        self._catalog = catalog
        self._settings = settings
        self._first_rest = max(2.0, settings.tick / 2)
        self._tickets = Tickets(catalog.rows, settings.ticket_block)
        self._lock = threading.Lock()  # never held over a storage call, since the event loop takes it
        self._reading = threading.Lock()
        self._unreadable: tuple[float, str] = (0, "")  # until when, and why
        self._listing = ProxySnapshot()
        self._by_id: dict[str, Proxy] = {}
        self._read_at = 0.0
        self._stand_ins = itertools.count()
        self._suspicion = Suspicion()
        self._sites = SiteResults()
        self._worked_at: dict[str, float] = {}
        self._last_failure: dict[str, tuple[str, bool]] = {}
        self._has_tiers = False
        self._probed_at = 0.0

    def __len__(self) -> int:
        return len(self._listing.proxies)

    def refresh(self, max_age: float = 0) -> None:
        with self._reading:
            started = time.time()
            if started - self._read_at >= max_age:
                # In an outage, the threads that queued for the lock must not each sit through the retries.
                if max_age and started < self._unreadable[0]:
                    raise StorageError(self._unreadable[1])
                try:
                    listing = self._catalog.read()
                except StorageError as error:
                    self._unreadable = time.time() + _UNREADABLE_SECONDS, str(error)
                    raise
                if listing.proxies is not self._listing.proxies:
                    self._by_id = {proxy.id: proxy for proxy in listing.proxies}
                    self._has_tiers = len({proxy.tier for proxy in listing.proxies}) > 1
                with self._lock:
                    self._forget_doubts_in_an_outage()
                self._listing, self._read_at = listing, started

    def _forget_doubts_in_an_outage(self) -> None:
        """Every proxy failed those pages, so the first to come back is no evidence against the others."""
        if ALL in self._listing.resting:
            self._suspicion = Suspicion()

    def pick(
        self,
        *,
        refused: Mapping[str, float],
        tried: Collection[str] = (),
        refused_by: Collection[str] = (),
        preferred: Sequence[str] = (),
        pinned: str | None = None,
        may_block: bool = True,
    ) -> Pick | None:
        """The proxy to use, or None to connect directly. `refused` has the end of each of the site's bans."""
        now = time.time()
        try:
            if now - self._read_at > 2 * self._settings.refresh_seconds:
                if not may_block:
                    raise WouldBlock
                self.refresh(self._settings.refresh_seconds)
            listing = self._listing
            if not listing.required:
                return None
            if pinned and (kept := self._by_id.get(pinned)) and _is_usable(kept, listing, refused, now):
                return Pick(kept)
            if probe := self._probe(listing, refused, now, may_block):
                return probe
            if self._has_tiers and (
                usable := [each for each in listing.proxies if _is_usable(each, listing, refused, now)]
            ):
                listing = replace(listing, proxies=tuple(cheapest(usable, refused, refused_by, now)))
            return self._healthy(listing, refused, tried, preferred, now, may_block)
        except StorageError as error:
            raise NoProxy(f"the proxy list cannot be read: {error}", now + 1) from None

    def _healthy(
        self,
        listing: ProxySnapshot,
        refused: Mapping[str, float],
        tried: Collection[str],
        preferred: Sequence[str],
        now: float,
        may_block: bool,
    ) -> Pick:
        def is_usable(proxy: Proxy) -> bool:
            return _is_usable(proxy, listing, refused, now)

        if not any(map(is_usable, listing.proxies)):
            raise self._why_none(listing, refused, now)
        for proven in filter(None, map(self._by_id.get, preferred)):
            if is_usable(proven) and proven.id not in tried and proven.tier == listing.proxies[0].tier:
                return Pick(proven)
        ticket = self._tickets.draw(len(listing.proxies), may_block=may_block)
        proxy = listing.proxies[ticket % len(listing.proxies)]
        if is_usable(proxy) and proxy.id not in tried:
            return Pick(proxy)
        # Stand-ins take turns. Always using the next in the list would double that one's load.
        healthy = list(filter(is_usable, listing.proxies))
        if not (choices := [proxy for proxy in healthy if proxy.id not in tried] or healthy):
            raise self._why_none(listing, refused, now)
        return Pick(choices[next(self._stand_ins) % len(choices)])

    def _why_none(self, listing: ProxySnapshot, refused: Mapping[str, float], now: float) -> NoProxy:
        look_again = now + max(4, self._settings.tick)  # the list may change
        if not listing.proxies:
            return NoProxy("the proxy list is empty: add proxies, or run `pilotfish proxies off`", look_again)
        rests = {proxy: rest.until for proxy, rest in listing.resting.copy().items() if proxy in self._by_id}
        soonest = min(max(rests.get(proxy.id, 0), refused.get(proxy.id, 0)) for proxy in listing.proxies)
        reason = (
            f"no healthy proxy: {len(rests)} down, {len(listing.proxies) - len(rests)} refused by this site"
        )
        if causes := Counter(rest.reason for proxy, rest in listing.resting.copy().items() if proxy in rests):
            reason += f" ({causes.most_common(1)[0][0]})"
        return NoProxy(reason, max(now + 0.5, min(soonest, look_again, self._urgent_probe_at(listing, now))))

    def _urgent_probe_at(self, listing: ProxySnapshot, now: float) -> float:
        """When to probe a proxy early because all are resting. Infinity if there is no such outage."""
        outage = listing.resting.get(ALL)
        if outage is None or any(proxy.id not in listing.resting for proxy in listing.proxies):
            return math.inf
        return max(self._probed_at, outage.until) + min(max(2, (now - outage.until) / 8), MAX_REST_SECONDS)

    def _probe(
        self, listing: ProxySnapshot, refused: Mapping[str, float], now: float, may_block: bool
    ) -> Pick | None:
        """Claim the one request that may find out whether a rested proxy is back."""
        is_urgent = self._urgent_probe_at(listing, now) <= now
        for proxy_id, rest in sorted(listing.resting.copy().items(), key=lambda each: each[1].failures):
            proxy = self._by_id.get(proxy_id)
            if proxy is None or refused.get(proxy_id, 0) > now or (rest.until > now and not is_urgent):
                continue
            if not may_block:
                raise WouldBlock
            claim = replace(rest, until=now + min(_PROBE_SECONDS, self._settings.lease))
            with self._lock:
                if listing.resting.get(proxy_id) is not rest or (
                    rest.until > now and self._probed_at > now - 1
                ):
                    continue
                listing.resting[proxy_id], self._probed_at = claim, now
            if self._swap_rest(proxy_id, claim, only_if=rest) == claim:
                return Pick(proxy, rest)
        return None

    def worked_recently(self, proxy: Proxy) -> bool:
        return time.time() - self._worked_at.get(proxy.id, 0) < _RECENTLY_SECONDS

    def has_news_for(self, page: str) -> bool:
        """Whether reporting a success on this page may need a storage call."""
        return self._suspicion.is_about(page) or ALL in self._listing.resting

    def bans(self, refused_by: Collection[str], served_by: str) -> list[str]:
        """The proxies and tiers to ban for a site: those that were refused a page which `served_by` got."""
        refusers = [proxy for proxy in map(self._by_id.get, set(refused_by) - {served_by}) if proxy]
        server = self._by_id.get(served_by)
        return [*(proxy.id for proxy in refusers), *(tiers_to_ban(refusers, server) if server else ())]

    def report_success(
        self, pick: Pick, page: str, domain: str = "", sent_at: float = 0, *, was_slow: bool = False
    ) -> None:
        self._worked_at[pick.proxy.id] = time.time()
        if pick.probing:
            self._restore(pick.proxy)
        with self._lock:
            self._sites.served(domain, sent_at)
            outage = self._listing.resting.get(ALL)
            self._forget_doubts_in_an_outage()
            convicted = self._suspicion.succeeded(pick.proxy.id, page, was_slow=was_slow)
            has_ended = (
                outage and (pick.probing or sent_at > outage.until) and self._listing.resting.pop(ALL, None)
            )
        if outage and has_ended:
            self._end_outage(pick.proxy, outage)
        for proxy in filter(None, map(self._by_id.get, convicted)):
            cause, hung = self._last_failure[proxy.id]
            self.report_down(
                Pick(proxy), f"fails on pages that other proxies fetch ({cause})", reachable=True, hung=hung
            )

    def at_fault(self, domain: str, cause: str, *, used_to_work: bool, hung: bool) -> str:
        """For a domain that no proxy can reach: "site", "unknown", or "proxies", which rests them all."""
        with self._lock:
            fault = self._sites.at_fault(domain, time.time(), used_to_work=used_to_work)
        for proxy in self._listing.proxies if fault == "proxies" else ():
            self.report_down(Pick(proxy), f"fails on every site ({cause})", reachable=True, hung=hung)
        return fault

    def report_doubt(
        self, pick: Pick, page: str, domain: str = "", cause: str = "no answer", *, hung: bool = False
    ) -> None:
        """Records a failure that may be either the proxy's fault or the site's."""
        with self._lock:
            self._suspicion.failed(pick.proxy.id, page, hung=hung)
            self._sites.failed(domain, time.time())
            self._last_failure[pick.proxy.id] = cause, hung
        if pick.probing and pick.probing.reachable:
            self.report_down(pick, pick.probing.reason, reachable=True, hung=pick.probing.hung)
        elif pick.probing:
            self._restore(pick.proxy)

    def report_unused(self, pick: Pick) -> None:
        if pick.probing:
            with _unless_storage_fails(pick.proxy):
                self._catalog.rest(pick.proxy, pick.probing)
            with self._lock:
                self._listing.resting[pick.proxy.id] = pick.probing

    def report_down(self, pick: Pick, reason: str, *, reachable: bool = False, hung: bool = False) -> None:
        failures = pick.probing.failures + 1 if pick.probing else 1
        first = max(self._first_rest, HUNG_REST_SECONDS * hung)
        rest = Rest(time.time() + rest_seconds(failures, first), failures, reason, reachable, hung)
        if not pick.probing and pick.proxy.id in self._listing.resting:
            return
        with _unless_storage_fails(pick.proxy):
            if pick.probing:
                self._catalog.rest(pick.proxy, rest)
            else:
                rest = self._swap_rest(pick.proxy.id, rest, only_if=None) or rest
        with self._lock:
            self._listing.resting[pick.proxy.id] = rest
        warn("proxy_down", proxy=pick.proxy.label, reason=reason, failures=failures)
        resting = self._listing.resting
        if ALL not in resting and all(proxy in resting for proxy in self._by_id):
            self._begin_outage(pick.proxy, reason)

    def _begin_outage(self, last: Proxy, reason: str) -> None:
        ours = Rest(time.time(), 0, reason)
        with _unless_storage_fails(last):
            if self._by_id.keys() - self._catalog.read().resting.keys():
                return  # one has come back since this process last read the list
            if (outage := self._swap_rest(ALL, ours, only_if=None)) == ours:  # so one process tells
                self._announce("proxies_down", ours, f"No proxy is usable, so work waits: {reason}.")
            with self._lock:
                self._listing.resting[ALL] = outage or ours

    def _end_outage(self, first: Proxy, outage: Rest) -> None:
        """Announces that a proxy works again, and ends the others' rests, since they may be back too."""
        now, resting = time.time(), self._listing.resting
        with self._lock:
            ended = {proxy: replace(rest, until=now) for proxy, rest in resting.items() if rest.until > now}
            resting |= ended
        with _unless_storage_fails(first):
            if self._catalog.rows.get(HEALTH_PREFIX + ALL) is not None:
                self._announce("proxies_returned", outage, "A proxy works again, and work goes on.")
                self._catalog.rows.delete_all([HEALTH_PREFIX + ALL])
                self._catalog.end_rests(ended, now)

    def _announce(self, kind: str, outage: Rest, message: str) -> None:
        self._tell(Alert(alert_id(kind, outage.until), kind, "", "Proxies", message, "", time.time()))

    def _restore(self, proxy: Proxy) -> None:
        with _unless_storage_fails(proxy):
            self._catalog.restore(proxy)
        with self._lock:
            self._listing.resting.pop(proxy.id, None)
        log("proxy_restored", proxy=proxy.label)

    def _swap_rest(self, proxy: str, new: Rest, only_if: Rest | None) -> Rest | None:
        def change(row: Row | None) -> Mapping[str, Any] | None:
            return new.values() if (Rest.from_row(row) if row else None) == only_if else None

        row = self._catalog.rows.swap(HEALTH_PREFIX + proxy, change)
        return Rest.from_row(row) if row else None
