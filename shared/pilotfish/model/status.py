"""What Pilotfish reports about the fleet, its domains and its targets.

The commands' JSON, the HTTP API and the Python client all give these records. Later versions may add members.
"""

from collections.abc import Mapping
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict, get_args, get_origin

from msgspec import Meta

from pilotfish.model.declaration import Setting
from pilotfish.model.settings import SETTINGS

Epoch = Annotated[float, Meta(description="Seconds since 1970.")]
TimeSpent = Annotated[dict[str, float], Meta(description="Seconds by activity, summed over requests.")]
PageCounts = Annotated[dict[str, int], Meta(description="Stored pages, by status.")]
FailedPages = Annotated[dict[str, int], Meta(description="Failed pages, by reason.")]
JsonValue = Annotated[object, Meta(extra_json_schema={"description": "Any JSON value."})]

InstanceState = Literal["alive", "deaf", "dead", "left"]
State = Literal["crawling", "waiting", "watching", "late", "failing", "paused", "unfinished", "done"]
# waiting: for its first visit. ok: it is watched, and well. done: it is not watched, and has finished.
TargetState = Literal["problem", "waiting", "crawling", "ok", "done", "paused"]
ProxyState = Literal["resting", "in_doubt", "untried", "healthy"]  # the worst first
Limit = Literal["max_pages", "max_bytes", "max_time"]
STATES: tuple[State, ...] = get_args(State)
PROXY_STATES: tuple[ProxyState, ...] = get_args(ProxyState)
TARGET_STATES: tuple[TargetState, ...] = get_args(TargetState)


# Domains


class Traffic(TypedDict):
    requests: int
    failures: int
    rate_limits: int
    bytes: int
    mean_seconds: float | None


class Outage(TypedDict):
    reason: str
    since: Epoch
    probe_at: Epoch


class Reach(TypedDict):
    """How another domain's target came to have work here."""

    by: Literal["redirect", "crawl"]
    url: Annotated[str, Meta(description="The page that redirects here, or the crawl's own site.")]


class DomainHealth(TypedDict):
    state: State
    reason: Annotated[str | None, Meta(description="All that is wrong, in words.")]
    failed_reasons: FailedPages
    outage: Outage | None
    next_check: Epoch | None
    late: Annotated[float, Meta(description="The worst delay of a recent or overdue check, in seconds.")]


class DomainStatus(DomainHealth, Traffic):
    name: str
    instance: str | None
    table: str
    container: str
    account: Annotated[str | None, Meta(description="The setting that names its account, if not the main.")]
    working: Annotated[bool, Meta(description="It has work left, other than checks on a schedule.")]
    due: Epoch | None
    note: Annotated[str | None, Meta(description="Why it waits, or why it is set aside.")]
    targets: int
    redirects_to: Annotated[list[str], Meta(description="The other domains where its targets' pages are.")]
    reached_from: Annotated[list[Reach], Meta(description="The first few.")]
    paused: Annotated[int, Meta(description="Paused targets.")]
    paused_whole: Annotated[bool, Meta(description="It was paused as a whole, and not yet resumed.")]
    failing: Annotated[int, Meta(description="Targets whose last check failed.")]
    pages: PageCounts
    unreadable: Annotated[int, Meta(description="Visited pages whose content could not be read.")]
    disallowed: Annotated[int, Meta(description="Skipped pages that robots.txt refused.")]
    rendered: Annotated[int, Meta(description="Visits that used the browser.")]
    waiting: Annotated[int, Meta(description="URLs that are still to be fetched.")]
    capped: Annotated[bool, Meta(description="A crawl has stopped at one of its limits.")]
    capped_by: Annotated[Limit | None, Meta(description="The setting that stopped it.")]
    skipped_links: Annotated[dict[str, int], Meta(description="Links that were not followed, by reason.")]
    delay: Annotated[float | None, Meta(description="Seconds between requests. Null before its first run.")]
    last_error: str | None
    warnings: list[str]
    time: TimeSpent


class DomainBrief(TypedDict):
    name: str
    state: State
    reason: str | None


class Holding(TypedDict):
    """The domains of one instance, or those that have none yet."""

    instance: str | None
    count: int
    first: Annotated[list[DomainBrief], Meta(description="The worst few, by name.")]


class Census(TypedDict):
    """Totals over all domains."""

    at: Epoch
    domains: int
    states: dict[State, int]
    targets: int
    waiting: int
    unreadable: int
    pages: PageCounts
    failed_reasons: FailedPages
    holdings: list[Holding]
    warnings: list[str]
    more_warnings: int


class CrawlCounts(TypedDict):
    """The pages that a crawl's domains have stored, and what is left undone."""

    domains: int
    visited: int
    redirected: int
    failed: int
    skipped: int
    waiting: int
    capped: bool
    capped_by: Limit | None
    paused: bool
    set_aside: int


# The fleet


class Pilot(TypedDict):
    ticking: bool
    holder: Annotated[str | None, Meta(description="The instance that ticked last.")]
    ticked_at: Epoch | None


class Health(Pilot):
    alive: Annotated[list[str], Meta(description="The names of the live instances.")]
    version: str


class InstanceHealth(TypedDict):
    name: str
    state: InstanceState
    beat_at: Epoch


class InstanceStatus(InstanceHealth):
    alive: bool
    domains: list[str]


class InstanceOverview(InstanceHealth):
    count: Annotated[int, Meta(description="How many domains it holds.")]


class ProxyStatus(Traffic):
    id: str
    proxy: Annotated[str, Meta(description="Its URL, without the password.")]
    limit: int | None
    tier: int
    state: ProxyState
    healthy: Annotated[bool, Meta(description="It is in use: any `state` but resting.")]
    reason: Annotated[str | None, Meta(description="Why it rests, or is in doubt.")]
    probe_at: Epoch | None


class Cost(TypedDict):
    """US dollars, at Azure's list prices."""

    total: float
    parts: dict[str, float]
    prices_dated: str


class SeriesPoint(TypedDict):
    at: Epoch
    pages: float
    errors: float


class RejectedMessage(TypedDict):
    queue: str
    id: str
    at: Epoch
    reason: str


class UndeliveredAlerts(TypedDict):
    to: str
    count: int
    error: str
    retry_at: Epoch | None
    stopped: Annotated[bool, Meta(description="They are no longer retried.")]
    backlog_seconds: Annotated[
        float | None, Meta(description="How long the first in line has been due, if that is over a minute.")
    ]


class HeldAlerts(TypedDict):
    """Those that quiet hours, a digest or the rest of an outage hold back from one address."""

    to: str
    count: int
    until: Epoch


class Event(TypedDict):
    """An alert, as a webhook receives it."""

    id: str
    type: str
    url: str
    title: str
    message: str
    diff: str
    at: Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
    fields: dict[str, JsonValue]
    old_fields: dict[str, JsonValue]
    truncated: bool
    key: NotRequired[Annotated[str, Meta(description="The item's key.")]]
    listing: NotRequired[Annotated[str, Meta(description="The URL of the item's listing.")]]
    feed: NotRequired[Annotated[str, Meta(description="The URL of the entry's feed.")]]
    name: NotRequired[str]
    tags: NotRequired[list[str]]


class StatusBase(TypedDict):
    """What `Status` and `Overview` share."""

    at: Epoch
    pilot: Pilot
    proxies: list[ProxyStatus]
    proxies_required: bool
    time: TimeSpent
    usage: Annotated[dict[str, float], Meta(description="Running totals, such as requests and calls.")]
    usage_since: Epoch | None
    cost: Cost
    series: list[SeriesPoint]
    series_step: Annotated[float, Meta(description="The seconds that each point of `series` covers.")]
    rejected: list[RejectedMessage]
    undelivered: list[UndeliveredAlerts]
    held: list[HeldAlerts]
    events: list[Event]


class Status(StatusBase):
    instances: list[InstanceStatus]
    domains: list[DomainStatus]
    warnings: list[str]


class Overview(StatusBase):
    """The status without its domains. It lists only the first proxies, starting with the worst."""

    instances: list[InstanceOverview]
    proxy_count: int
    proxies_healthy: int


# Targets


class TargetHealth(TypedDict):
    state: TargetState
    problem: str | None
    title: str | None
    value: Annotated[str | None, Meta(description="Its price, first fields or first words.")]
    last_check: Epoch | None
    last_change: Epoch | None
    next_check: Epoch | None


class Watch(TargetHealth):
    key: str
    url: str
    domain: str
    name: str | None
    tags: list[str]
    unseen: Annotated[bool, Meta(description="It has changed since it was last marked as seen.")]


class WatchList(TypedDict):
    watches: list[Watch]
    next: Annotated[str | None, Meta(description="Pass it as `after` for the next part. Null at the end.")]
    total: int
    counts: Annotated[dict[str, int], Meta(description="How many each state would list, and `all`.")]
    tags: Annotated[list[str], Meta(description="Those of all watches.")]
    whole: Annotated[bool, Meta(description="False if there are too many watches to list them all.")]
    at: Epoch


class ShownLogin(TypedDict):
    url: str
    logged_out: str
    fields: dict[str, str]


def _shown_type(setting: Setting) -> object:
    """The type of the setting's value in `TargetSettings.public`."""
    if setting.name == "login":
        return ShownLogin | None
    if get_origin(setting.annotation) is tuple:
        return GenericAlias(list, get_args(setting.annotation)[0])
    return dict[str, str] if get_origin(setting.annotation) is Mapping else setting.annotation


if TYPE_CHECKING:  # a checker cannot follow the members below, so it is told of those that code reads by name

    class ShownSettings(TypedDict):
        name: str | None
        tags: list[str]

else:
    ShownSettings = TypedDict(
        "ShownSettings",
        {
            name: Annotated[_shown_type(each), Meta(description=f"{each.help}.")]
            for name, each in SETTINGS.items()
        },
    )


class TargetRecord(TargetHealth, ShownSettings):
    """A target's settings, with the secrets masked, and how it is doing.

    `problem` is that of its last check. `reason` adds overdue checks and alerts that do not get through.
    """

    url: str
    domain: str
    paused: bool
    failures: Annotated[int, Meta(description="Failed checks in a row.")]
    reason: str | None
    notice: Annotated[str | None, Meta(description="That a listing seems to have pages that are not read.")]
