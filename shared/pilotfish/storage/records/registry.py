"""The registry: instances, the pilot's lease, alert channels and domains, in one partition."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import msgspec

from pilotfish.model.labels import has_tag
from pilotfish.model.status import InstanceState, Limit, Outage, Reach
from pilotfish.storage.names import Place, name_of
from pilotfish.storage.records.journal import JournalHead
from pilotfish.storage.tables import Partition, Row, Write, new_token, past
from pilotfish.storage.values import FORMAT, check_format

NEVER = 1e11  # a due time; tables cannot hold infinity
OTHER_SOURCES = ""  # among a summary's shares, stands for the domains that it has no room for

PILOT_KEY = "c-pilot-lease"
ASSIGNMENT_KEY = "c-deal"
COLLECTOR_KEY = "c-collector"
FINISHING_KEY = "c-finishing"
PROGRESS_KEY = "c-progress"
BUDGETS_KEY = "c-budgets"
CHANNEL_PREFIX = "c-channel-"
_INSTANCE_PREFIX = "c-instance-"
_DOMAIN_PREFIX = "d-"
_LONGEST_WITH_TAGS = 8000  # characters of a summary, since `status` reads every domain's

# All that a tick needs of a domain.
ASSIGNMENT_COLUMNS = ("Domain", "Owner", "Due", "BusyUntil", "Turn", "Alone", "Targets", "Rows", "Budget")


def instance_key(name: str) -> str:
    return _INSTANCE_PREFIX + name


def is_about_instances(key: str) -> bool:
    """Whether the row describes this fleet's instances, and so must not be copied to another fleet."""
    return key in (PILOT_KEY, ASSIGNMENT_KEY, COLLECTOR_KEY, PROGRESS_KEY, BUDGETS_KEY) or key.startswith(
        _INSTANCE_PREFIX
    )


def domain_key(domain: str) -> str:
    return _DOMAIN_PREFIX + name_of(domain)


@dataclass(frozen=True)
class Instance:
    name: str
    beat_at: float
    alive_until: float
    tick: float
    lease: float
    left: bool = False
    asked_at: float = 0  # when the oldest unanswered message was sent; 0 if there is none
    probed_at: float = 0
    recorded: str = ""  # the state that the event log last reported
    waking: float = 0  # how long its queue may wait for a first VM
    memory_mb: int = 0  # of its VMs; 0 on a local host

    def state(self, now: float) -> InstanceState:
        """ "deaf" means that it sends heartbeats, but has left a crawl message unanswered for too long."""
        if self.left:
            return "left"
        if now >= self.alive_until:
            return "dead"
        return "deaf" if self.asked_at and now - self.asked_at > self.lease + self.waking else "alive"

    @classmethod
    def from_row(cls, row: Row) -> "Instance":
        return cls(
            name=row.key.removeprefix(_INSTANCE_PREFIX),
            beat_at=row.get("BeatAt", 0),
            alive_until=row.get("AliveUntil", 0),
            tick=row.get("Tick", 0),
            lease=row.get("Lease", 0),
            left=row.get("Left", False),
            asked_at=row.get("AskedAt", 0),
            probed_at=row.get("ProbedAt", 0),
            recorded=row.get("Recorded", ""),
            waking=row.get("Waking", 0),
            memory_mb=row.get("MemoryMB", 0),
        )


class Share(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the work is doing that one other domain's redirects have brought. It is stored as JSON."""

    paused: bool = False
    working: bool = False
    watched: bool = False
    next_check: float | None = None
    failing: int = 0  # targets
    problem: str = ""  # the commonest among those
    visited: int = 0  # this and the next three are its crawls'
    failed_reasons: dict[str, int] = {}
    noindex: int = 0  # pages
    nofollow: int = 0  # links
    moved_to: list[str] = []  # the domains that it redirects on to


class DomainSummary(msgspec.Struct, frozen=True):
    """What a domain's runs keep in its registry row, so that `status` need not open the domain.

    It is stored as JSON under these names. The defaults stand for what a row lacks.
    """

    pages: dict[str, int] = {}  # by status
    waiting: int = 0  # URLs
    cut_off: int = 0  # as in DomainStats
    capped: bool = False
    limit: Limit = "max_pages"  # the setting that capped it
    paused: int = 0  # targets
    paused_whole: bool = False
    failing: int = 0  # targets
    problem: str = ""  # the commonest among those
    idle: bool = False  # all that other domains' targets have here is paused
    skipped_links: dict[str, int] = {}  # by reason
    totals: dict[str, float] = {}  # by the meter's names
    failed_reasons: dict[str, int] = {}
    outage: Outage | None = None
    next_check: float | None = None  # None if no check is scheduled
    late: float = 0  # seconds, for the worst check of the latest round
    delay: float | None = None
    last_error: str = ""
    journal: JournalHead | None = None
    reach: list[str] = []  # the keys of its crawls that have followed links to other domains
    moved_to: list[str] = []  # the domains that its targets redirect to
    reached_from: list[Reach] = []  # the first few
    shares: dict[str, Share] | None = None  # by the domain that redirects here. None if they are unknown
    warnings: list[str] = []
    tags: list[str] | None = None  # of all its targets. None if they are unknown, or too many
    inbox_token: str = ""  # the row's, from before the run last read the inbox

    @property
    def capped_by(self) -> Limit | None:
        return self.limit if self.capped else None

    # Both go through `json`, since msgspec refuses a lone surrogate, which a site's error text may hold.
    @classmethod
    def load(cls, text: str) -> "DomainSummary":
        return msgspec.convert(json.loads(text), cls)

    def dump(self) -> str:
        text = json.dumps(msgspec.to_builtins(self))
        is_too_long = self.tags and len(text) > _LONGEST_WITH_TAGS
        return msgspec.structs.replace(self, tags=None).dump() if is_too_long else text


class RunColumns(TypedDict, total=False):
    """The columns of a domain's row that its runs write."""

    Summary: str
    Targets: int
    Rows: int
    Listed: str  # a digest of its watches, as the watch index has them
    Note: str
    Due: float
    BusyUntil: float
    Turn: int
    Working: bool
    Alone: bool
    Crashes: int
    CrashCause: str
    Rested: bool
    Budget: str


@dataclass(slots=True)
class Domain:
    """A domain's row in the registry."""

    name: str
    owner: str = ""
    due: float = NEVER
    busy_until: float = 0  # leased, or listed in a message that is on its way
    run_number: int = 0  # rises after each run, which makes the messages sent before it stale
    alone: bool = False
    targets: int = 0
    rows: int = 0
    key: str = ""
    etag: str = ""
    inbox_token: str = ""  # changes whenever the inbox gets a command
    working: bool = False  # has unfinished work, other than checks on a schedule
    note: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict)
    _summary: DomainSummary | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def place(self) -> Place:
        get = self.columns.get
        return Place(get("Account", ""), get("TableName", ""), get("Partition", ""), get("ContainerName", ""))

    @property
    def held_until(self) -> float:
        """The time before which the domain must not run, because a backup is copying it."""
        return float(self.columns.get("HeldUntil", 0))

    @property
    def spent_budget(self) -> str:
        """The setting of the budget that held up its last run, or ""."""
        return self.columns.get("Budget") or ""

    @property
    def summary(self) -> DomainSummary:
        if self._summary is None:
            self._summary = DomainSummary.load(self.columns.get("Summary", "{}"))
        return self._summary

    def with_summary(self, summary: DomainSummary) -> "Domain":
        copy = replace(self)
        copy._summary = summary
        return copy

    def may_have_tag(self, wanted: Collection[str]) -> bool:
        """False only if none of its targets has any of the tags, counting the commands in its inbox."""
        summary = self.summary
        if summary.tags is None or summary.inbox_token != self.inbox_token:
            return True
        # A run that has yet to report may have taken a command whose sender died before changing the token.
        return bool(self.columns.get("Crashes")) or has_tag(summary.tags, wanted)

    @classmethod
    def from_row(cls, row: Row) -> "Domain":
        check_format(row)
        return cls(
            name=row["Domain"],
            owner=row.get("Owner") or "",
            due=row["Due"],
            busy_until=row.get("BusyUntil") or 0,
            run_number=row.get("Turn") or 0,
            alone=row.get("Alone") or False,
            targets=row.get("Targets") or 0,
            rows=row.get("Rows") or 0,
            key=row.key,
            etag=row.etag,
            inbox_token=row.get("Touch", ""),
            working=row.get("Working", False),
            note=row.get("Note", ""),
            columns=row,
        )


@dataclass(frozen=True)
class Control:
    """The registry's rows other than its domains."""

    instances: dict[str, Instance]
    pilot: Row | None
    assignment: Row | None  # how many domains each instance holds, so that `add` can place new ones evenly
    channels: list[Row]
    collector: Row | None = None
    finishing: Row | None = None  # there while the end of any crawl is to be announced
    budgets: Row | None = None  # the ids of the latest alerts about them

    def alive(self, now: float) -> list[str]:
        return sorted(name for name, instance in self.instances.items() if instance.state(now) == "alive")


class Registry:
    def __init__(self, rows: Partition) -> None:
        self.rows = rows

    def control(self) -> Control:
        found = {row.key: row for row in self.rows.starting_with("c-")}
        # A crawl function can answer before its instance's first heartbeat, and that is no death.
        # An instance of another format is no member, since it could run none of the domains.
        beating = [
            row
            for key, row in found.items()
            if key.startswith(_INSTANCE_PREFIX) and row.get("Format") == FORMAT
        ]
        instances = map(Instance.from_row, beating)
        return Control(
            instances={instance.name: instance for instance in instances},
            pilot=found.get(PILOT_KEY),
            assignment=found.get(ASSIGNMENT_KEY),
            channels=[row for key, row in found.items() if key.startswith(CHANNEL_PREFIX)],
            collector=found.get(COLLECTOR_KEY),
            finishing=found.get(FINISHING_KEY),
            budgets=found.get(BUDGETS_KEY),
        )

    def domains(self, columns: tuple[str, ...] | None = None, start: str = "") -> Iterator[Domain]:
        rows = self.rows.range(start or _DOMAIN_PREFIX, past(_DOMAIN_PREFIX), columns=columns)
        return map(Domain.from_row, rows)

    def domain_page(self, after: str, size: int) -> list[Domain]:
        start = domain_key(after) + "!" if after else _DOMAIN_PREFIX
        return [Domain.from_row(row) for row in self.rows.first(start, past(_DOMAIN_PREFIX), size)]

    def domain(self, name: str) -> Domain | None:
        row = self.rows.get(domain_key(name))
        return None if row is None else Domain.from_row(row)

    def some(self, names: Collection[str]) -> dict[str, Domain]:
        """The named domains that exist. Their rows are small, so a range is soon cheaper than lookups."""
        rows = self.rows.some([*map(domain_key, names)], most_lookups=2, spread=10)
        return {row["Domain"]: Domain.from_row(row) for row in rows}


def heartbeat(
    name: str, tick: float, lease: float, now: float, waking: float = 0, memory_mb: int = 0
) -> Write:
    values = {
        "Format": FORMAT,
        "BeatAt": now,
        "AliveUntil": now + lease,
        "Tick": float(tick),
        "Lease": float(lease),
        "Waking": float(waking),
        "MemoryMB": memory_mb,
        "Left": False,
    }
    return Write("merge", instance_key(name), values)


def served(name: str) -> Write:
    """The write that tells the pilot that the instance's queue is being read."""
    return Write("merge", instance_key(name), {"AskedAt": 0.0})


def new_domain(name: str, place: Place, owner: str) -> Write:
    values = {
        "Format": FORMAT,
        "Domain": name,
        "Account": place.account,
        "TableName": place.table,
        "Partition": place.partition,
        "ContainerName": place.container,
        "Owner": owner,
        "Due": NEVER,
    }
    return Write("create", domain_key(name), values)


def inbox_changed(domain: Domain, now: float, busy_until: float) -> Write:
    values = {"Due": now, "Touch": new_token(), "Working": True, "BusyUntil": float(busy_until)}
    return Write("amend", domain.key, values)
