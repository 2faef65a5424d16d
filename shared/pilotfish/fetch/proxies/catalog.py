"""The shared proxy list and each proxy's health: whose fault a failure is, and how long a proxy rests."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pilotfish.model.proxy import Proxy
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.tables import Partition, Row, Write
from pilotfish.storage.values import FORMAT, check_format, pack, unpack

HEALTH_PREFIX = "health-"
ALL = "all"  # in place of an id, from when no proxy is usable until one is; its `until` is when that began
MAX_REST_SECONDS = 900
STRIKES_TO_REST = 3
HUNG_REST_SECONDS = 20  # each try of a proxy that hangs holds a page up for seconds
_REMEMBERED_PAGES = 1000
_LATELY_SECONDS = 30

_LIST_KEY = "list"
_SCHEMA = Schema(Proxy, "scheme host port username password limit tier trusted")


@dataclass(frozen=True)
class Rest:
    """A proxy that is down. After `until`, one request may probe it."""

    until: float
    failures: int
    reason: str
    reachable: bool = False  # it answers but relays nothing, so only a real page clears it
    hung: bool = False  # it failed by timing out

    def values(self) -> dict[str, Any]:
        return {
            "Until": self.until,
            "Failures": self.failures,
            "Reason": self.reason,
            "Reachable": self.reachable,
            "Hung": self.hung,
        }

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Rest":
        return cls(row["Until"], row["Failures"], row["Reason"], row["Reachable"], row.get("Hung", False))


def rest_seconds(failures: int, first: float) -> float:
    return float(min(MAX_REST_SECONDS, first * 2 ** min(failures - 1, 20)))


class Suspicion:
    """A timeout or a 502 may be the proxy's doing or the site's.

    It counts against the proxy only once another proxy has fetched that page, so a dead site blames nobody.
    """

    def __init__(self) -> None:
        self._unexplained: dict[str, dict[str, int]] = {}  # by page, the strikes that each proxy may get
        self._strikes: Counter[str] = Counter()

    def failed(self, proxy: str, page: str, *, hung: bool = False) -> None:
        self._unexplained.setdefault(page, {})[proxy] = 2 if hung else 1
        if len(self._unexplained) > _REMEMBERED_PAGES:
            del self._unexplained[next(iter(self._unexplained))]

    def is_about(self, page: str) -> bool:
        return page in self._unexplained

    def succeeded(self, proxy: str, page: str, *, was_slow: bool = False) -> list[str]:
        """The proxies that this success convicts. On a slow page, they only had too little time."""
        self._strikes.pop(proxy, None)
        suspects = self._unexplained.pop(page, {})
        suspects.pop(proxy, None)
        self._strikes.update({} if was_slow else suspects)
        convicted = [suspect for suspect in suspects if self._strikes[suspect] >= STRIKES_TO_REST]
        for suspect in convicted:
            del self._strikes[suspect]
        return convicted


class SiteResults:
    """How the proxies fare on each domain, which tells a site that is down from proxies that all are."""

    def __init__(self) -> None:
        self._served: dict[str, float] = {}  # when the latest request that got through was sent
        self._failing: dict[str, float] = {}  # since when
        self._lost: set[str] = set()  # what used to work there fails now

    def served(self, domain: str, sent_at: float) -> None:
        self._served[domain] = sent_at
        if sent_at > self._failing.get(domain, 0):
            self._failing.pop(domain, None)
        if self._lost:  # it shows that those which failed before it did so for their own reasons
            self._lost = {other for other in self._lost if self._failing.get(other, 0) >= sent_at}

    def failed(self, domain: str, now: float) -> None:
        self._failing.setdefault(domain, now)

    def at_fault(self, domain: str, now: float, *, used_to_work: bool) -> str:
        """ "site", "proxies" or "unknown"."""
        if used_to_work:
            self._lost.add(domain)
        elsewhere = max((at for other, at in self._served.items() if other != domain), default=0)
        if elsewhere > self._failing.get(domain, now):
            self._lost.discard(domain)
            return "site"
        others_work = any(
            at > now - _LATELY_SECONDS for other, at in self._served.items() if other not in self._lost
        )
        return "proxies" if len(self._lost) > 1 and not others_work else "unknown"


@dataclass(frozen=True)
class ProxySnapshot:
    required: bool = False  # once true, an empty list means waiting and never going direct
    proxies: tuple[Proxy, ...] = ()
    resting: dict[str, Rest] = field(default_factory=dict)


class Catalog:
    def __init__(self, rows: Partition) -> None:
        self.rows = rows
        self._parsed: tuple[str, tuple[Proxy, ...]] = ("", ())

    def read(self) -> ProxySnapshot:
        rows = {row.key: row for row in self.rows.range(HEALTH_PREFIX, _LIST_KEY + "!")}
        listed = rows.pop(_LIST_KEY, None)
        if listed is None:
            return ProxySnapshot()
        etag, proxies = self._parsed
        if etag != listed.etag:
            proxies = _proxies_in(listed)
            self._parsed = listed.etag, proxies
        resting = {key.removeprefix(HEALTH_PREFIX): Rest.from_row(row) for key, row in rows.items()}
        return ProxySnapshot(True, proxies, resting)

    def add(self, proxies: Sequence[Proxy]) -> None:
        """A proxy that is listed already keeps its position, takes the new options and gets a fresh start."""
        self._change(lambda listed: list({proxy.id: proxy for proxy in (*listed, *proxies)}.values()))
        self._forget_health(proxies)

    def remove(self, proxies: Sequence[Proxy]) -> None:
        gone = {proxy.id for proxy in proxies}
        self._change(lambda listed: [proxy for proxy in listed if proxy.id not in gone])
        self._forget_health(proxies)

    def turn_off(self) -> None:
        self.rows.delete_all(row.key for row in self.rows.range(HEALTH_PREFIX, _LIST_KEY + "!", columns=()))

    def restore(self, proxy: Proxy) -> None:
        self.rows.delete_all([HEALTH_PREFIX + proxy.id])

    def rest(self, proxy: Proxy, rest: Rest) -> None:
        self.rows.write(Write("put", HEALTH_PREFIX + proxy.id, rest.values()))

    def end_rests(self, proxies: Iterable[str], now: float) -> None:
        """Lets each be probed. One that has been restored meanwhile stays so."""
        self.rows.write_if_present(Write("amend", HEALTH_PREFIX + id, {"Until": now}) for id in proxies)

    def _forget_health(self, proxies: Sequence[Proxy]) -> None:
        resting = self.read().resting
        self.rows.delete_all({HEALTH_PREFIX + proxy.id for proxy in proxies if proxy.id in resting})

    def _change(self, edit: Callable[[Sequence[Proxy]], Sequence[Proxy]]) -> None:
        def change(row: Row | None) -> Mapping[str, Any] | None:
            proxies = edit(_proxies_in(row) if row else ())
            if row is None and not proxies:
                return None  # an empty list would make a fleet without proxies wait for some
            return {"Format": FORMAT, **pack("Proxies", [_SCHEMA.dump(proxy) for proxy in proxies])}

        self.rows.swap(_LIST_KEY, change)


def _proxies_in(row: Row) -> tuple[Proxy, ...]:
    check_format(row)
    return tuple(_SCHEMA.load(stored) for stored in unpack("Proxies", row, []))
