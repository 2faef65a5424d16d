"""What a domain keeps about its targets, the crawls that they make, and itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict

from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import Given
from pilotfish.storage.records.format_1 import upgraded_target
from pilotfish.storage.records.registry import NEVER
from pilotfish.storage.records.schema import Schema
from pilotfish.urls.actions import ACTS, acting_part, is_taken_back
from pilotfish.urls.logouts import login_objection
from pilotfish.urls.scope import skip_reason
from pilotfish.urls.url import Url, parse_address, parse_link, parse_url

# own: a user's target. page: a bare URL from a message.
# moved: where another domain's target redirects to. guest: a remote crawl, which began elsewhere.
Role = Literal["own", "page", "moved", "guest"]
FailureKind = Literal["", "timeout", "outage", "login", "unreadable", "missing", "gone", "other"]
Trouble = Literal["", "unreachable", "login", "unreadable", "gone", "any"]
ALONE = ""  # in place of a domain, for a pause or resume of one target

# The rules by which other domains follow a crawl's links. It has every member or none, stored by these names.
CrossDomainScope = TypedDict(
    "CrossDomainScope",
    {
        "key": str,  # the crawl's
        "family": str,  # the crawl's generation
        "home": str,  # the domain where it began
        "url": str,
        "given": Given,
        "max_domains": int,
        "pass": int,
        "first_pass": int,
        "started_at": float,
        "paused": bool,
        "removed": bool,
        "revision": int,  # rises with each change
    },
    total=False,
)


class RetryProgress(TypedDict, total=False):
    """How far a crawl has got in queueing its failed pages again."""

    after: str  # the last page key that was read
    only: list[str]  # the keys of the pages or targets to retry; empty for all


class PageCounts(TypedDict):
    """Those of a crawl's pages, under the same names as in `DomainStats`."""

    pages: dict[str, int]
    totals: dict[str, float]


@dataclass(frozen=True)
class TargetSpec:
    """The part of a target that a visit needs. It never changes, so other threads may read it."""

    settings: TargetSettings
    url: Url
    upgraded: str = ""  # the https origin on the same host to which its http URL redirects

    def is_own(self, url: Url) -> bool:
        """Whether the target's headers may go there."""
        return url.origin in (self.url.origin, self.upgraded)

    def trust_for(self, url: Url) -> str:
        """The target's own certificates, which hold for its domain, its subdomains and its login's."""
        if not (trust := self.settings.trust):
            return ""
        homes = (self.url, *([parse_url(login["url"])] if (login := self.settings.login) else ()))
        return trust if any(f".{url.domain}".endswith(f".{home.domain}") for home in homes) else ""

    @property
    def is_logged_in(self) -> bool:
        """Whether its requests carry a user's rights."""
        return bool(self.settings.login or self.credentials)

    @property
    def credentials(self) -> list[str]:
        """The values of its headers that say who the user is."""
        headers = self.settings.headers
        return [headers[name] for name in headers if name.lower() in ("cookie", "authorization")]

    def is_upgrade(self, url: Url, destination: Url) -> bool:
        """Whether a redirect of the target takes it from its own origin to https on the same host."""
        is_plain = url.origin == self.url.origin and url.origin.startswith("http:")
        return is_plain and destination.host == url.host and destination.origin.startswith("https:")

    @property
    def compares(self) -> bool:
        return self.settings.compares

    @property
    def reads(self) -> bool:
        """Whether its pages are compared, or have fields extracted."""
        return self.compares or bool(self.settings.template) or self.settings.product

    @property
    def has_routes(self) -> bool:
        """Whether the hash routes that it comes to are pages. Only a browser can tell them apart."""
        return self.settings.render != "never"

    def parse_link(self, text: str) -> Url:
        return parse_link(text) if self.has_routes else parse_url(text)

    def link_checker(self) -> Callable[[Url], str | None]:
        """A function that says why a link is not followed, or gives None if it is."""
        rules, home, year = self.settings, self.url.domain, time.gmtime().tm_year
        scope, include, exclude = rules.scope, rules.include, rules.exclude
        form, is_logged_in = parse_link(rules.login["url"]) if rules.login else None, self.is_logged_in
        return lambda url: (
            (is_logged_in and login_objection(url, form))
            or skip_reason(url, home=home, scope=scope, include=include, exclude=exclude, year=year)
            or (ACTS if is_logged_in and acting_part(url) and not is_taken_back(include, url) else None)
        )


@dataclass
class Target:
    key: str
    url: str
    original: str
    given: Given = field(repr=False)
    added_at: float
    role: Role = "own"
    trusted: bool = False  # its user named it on the command line
    paused: bool = False
    # The domains whose pause as a whole holds it, and ALONE if it is paused by itself as well.
    paused_by: list[str] = field(default_factory=list)
    resumed_at: float = 0  # only if it has a rule about the cheapest, which is then looked at again
    requests: list[str] = field(default_factory=list)  # ids of the latest commands, to spot a redelivery

    due: float = NEVER  # of its next visit outside any crawl
    requested: bool = False  # that visit was asked for, and is not just a check on a schedule
    checked_at: float = 0
    failures: int = 0
    failure: FailureKind = ""  # of its last check
    problem: str = ""
    alike: int = 0  # how many of those failures, in a row, were the same trouble
    warned: Trouble = ""  # what its watchers were last told is wrong
    condition_problem: str = ""  # why a condition cannot hold, as last reported to the user
    change_history: list[float] = field(default_factory=list)  # for an adaptive schedule
    is_empty: bool = False  # its page seemed to need JavaScript, with rendering off
    slow_seconds: float = 0  # what its last good check took, if that was long
    page: str = ""  # the key of the page where its redirects end
    upgraded: str = ""  # as in TargetSpec
    title: str = ""  # these three are a watch's, for lists to show
    value: str = ""
    changed_at: float = 0
    listed_at: float = 0  # when a pass over its listing last came to its end
    listing: str = ""  # the pass over its listing that is under way
    notice: str = ""  # that its listing seems to have further pages

    crawl: str = ""
    adds_urls: bool = False  # its template does, so it needs a crawl even at depth 0
    first_pass: int = 0  # the pass that is its baseline; 0 until its own page has been fetched
    since: int = 0  # its pages need a visit in this pass or a later one
    finish_count: int = -1  # its crawl's `finish_count` when it was last seeded
    again: bool = False  # start it over once the crawl has finished

    moved_to: list[str] = field(default_factory=list)  # a domain, a target's key, and the request
    via: list[str] = field(default_factory=list)
    father: str = ""
    # A remote crawl's.
    cross_domain_scope: CrossDomainScope = field(default_factory=CrossDomainScope, repr=False)

    @property
    def stated(self) -> Given:
        """The settings that it was given, or that a bare URL stands for."""
        return {"depth": 0} if self.role == "page" else self.given

    @cached_property
    def spec(self) -> TargetSpec:
        return TargetSpec(TargetSettings.from_given(self.stated), parse_address(self.url), self.upgraded)

    @property
    def settings(self) -> TargetSettings:
        return self.spec.settings

    def change(self, given: Given, role: Role) -> None:
        self.given, self.role = given, role
        self.__dict__.pop("spec", None)

    def pause(self, whole: str = ALONE) -> None:
        """`whole` is the domain, if that is paused as a whole."""
        self._hold(self._pauses() | {whole})

    def resume(self, whole: str = ALONE) -> None:
        """End every pause, or only that of the domain `whole`."""
        self._hold(self._pauses() - {whole} if whole else set())

    def _pauses(self) -> set[str]:
        return set(self.paused_by or [ALONE]) if self.paused else set()

    def _hold(self, pauses: set[str]) -> None:
        self.paused, self.paused_by = bool(pauses), [] if pauses == {ALONE} else sorted(pauses)

    def upgrade(self, origin: str) -> None:
        self.upgraded = origin
        self.change(self.given, self.role)

    @property
    def last_listed(self) -> float:
        """Format 1 has only the time of the last check."""
        return self.listed_at or (0 if self.failures else self.checked_at)

    @property
    def is_remote_crawl(self) -> bool:
        return self.role == "guest"

    @property
    def is_idle(self) -> bool:
        """Whether it is paused, here or (for a remote crawl) in its home domain."""
        return self.paused or self.cross_domain_scope.get("paused", False)

    def is_scheduled(self, crawl: str) -> bool:
        """Whether its visit in that crawl is the scheduled check of a single watched page."""
        return not crawl and not self.crawl and self.settings.is_watched

    @property
    def follows_links(self) -> bool:
        return self.settings.depth != 0 or bool(self.settings.sitemap) or self.adds_urls


@dataclass
class Crawl:
    """One crawl's progress.

    Targets with the same rules share one, so a page that all link to is queued once.
    """

    key: str
    generation: str = ""  # changes with its rules. A new generation has seen no URL
    former_generation: str = ""  # from before it lost a member, until it has found its pages anew
    rules: str = ""
    link_rules: str = ""
    depth: int | None = None
    max_pages: int = 0
    max_bytes: float = 0  # this and the next are 0 for no limit
    max_time: float = 0
    deepest_seen: int = 0
    lanes: dict[str, list[int]] = field(default_factory=dict)

    running: bool = False
    requested: bool = False  # it runs because it was asked to, and not just on its schedule
    finish_count: int = 0  # how many times it has finished
    pass_number: int = 1
    started_at: float = 0  # a page that anyone has fetched since then is read from storage instead
    since: int = 1  # the last pass that was over all of its pages
    revisit_after: str | None = None  # the page key that a revisit has reached; None if none is under way
    retry: RetryProgress = field(default_factory=RetryProgress)  # empty if no retry is under way
    retried_at: float = 0  # pages that failed before then are fetched again in this pass
    visited_rows: int = 0  # page rows that this generation has visited
    pages: int = 0  # those of them that count towards the cap
    counts: PageCounts | None = None  # of those rows. None for a generation from the first release
    sitemaps: int = 0
    used_bytes: float = 0  # these two are this pass's, and count only under a limit
    used_seconds: float = 0
    worked_at: float = 0  # when its last request ended
    capped: bool = False
    lost_member: bool = False  # so it must find its pages anew
    changes: dict[str, int] = field(default_factory=dict)  # since it last finished
    skipped_links: dict[str, int] = field(default_factory=dict)  # in this pass, by reason
    warned: bool = False

    due: float = NEVER
    change_history: list[float] = field(default_factory=list)  # for an adaptive schedule
    # As last sent to other domains. Empty until a link leads to one.
    cross_domain_scope: CrossDomainScope = field(default_factory=CrossDomainScope, repr=False)


@dataclass
class Pace:
    """What the throttle hands on to the lease's next holder."""

    last_start: float = 0
    blocked_until: float = 0  # by Retry-After
    slowdown: float = 0  # the delay that 429s and 503s have raised ours to
    slowed_at: float = 0
    recoveries: int = 0  # answers in a row since then


@dataclass
class DomainStats:
    """A domain's counts and pace, which are kept in its lease row."""

    pace: dict[str, float] = field(default_factory=dict)
    pages: dict[str, int] = field(default_factory=dict)  # rows by status
    skipped_links: dict[str, int] = field(default_factory=dict)  # by reason
    totals: dict[str, float] = field(default_factory=dict)  # with rows by "failed.REASON", and "late.*"
    refused: dict[str, float] = field(default_factory=dict)  # the proxies that this site bans, until when
    proven: list[str] = field(default_factory=list)  # the proxies that it served last
    last_error: str = ""
    cut_off: int = 0  # URLs that crawls had left when they were removed, since work was last asked for


TARGETS_PREFIX = "~targets-"
TARGET = Schema(
    Target,
    "listed_at resumed_at paused_by "
    "title value changed_at key url original given added_at role trusted paused requests due owed=requested "
    "checked_at failures failure problem rhythm=change_history futile=condition_problem warned page crawl "
    "adds_urls first_pass since stretch=finish_count again moved_to via father charter=cross_domain_scope "
    "slow_seconds is_shell=is_empty upgraded listing alike notice",
    upgraded_target,
)
CRAWL = Schema(
    Crawl,
    "key family=generation rules link_rules depth max_pages deepest_mark=deepest_seen lanes running "
    "owed=requested stretch=finish_count pass_number started_at since sweep=revisit_after retry retried_at "
    "stamped=visited_rows pages sitemaps capped lost_member changes warned due skipped_links "
    "rhythm=change_history charter=cross_domain_scope former_generation "
    "max_bytes max_time used_bytes used_seconds worked_at counts",
)
PACE = Schema(Pace, "last_start blocked_until slowdown slowed_at recoveries")
DOMAIN_STATS = Schema(DomainStats, "pace pages skipped_links totals refused proven last_error cut_off")


def count(counts: dict[str, Any], name: str, amount: float = 1) -> None:
    counts[name] = counts.get(name, 0) + amount
