"""All that is known of one domain, in memory, and the checkpoints that store what has changed."""

from collections.abc import Sequence
from typing import Any

from pilotfish.crawl.frontier.breaker import Breakers
from pilotfish.crawl.frontier.dupefilter import HAS_ROW, Dupefilter, LinkedPages
from pilotfish.crawl.frontier.lanes import Frontier, ReadRows
from pilotfish.crawl.frontier.login_sessions import LoginSessions
from pilotfish.crawl.frontier.page_counts import count_change
from pilotfish.crawl.frontier.robots_cache import RobotsCache
from pilotfish.crawl.frontier.shapes import Shapes
from pilotfish.crawl.frontier.step_cookies import StepCookies
from pilotfish.fetch.cookies import CookieJar
from pilotfish.runtime.settings import Settings
from pilotfish.storage.names import warc_name
from pilotfish.storage.records import warc
from pilotfish.storage.records.items import short_hash
from pilotfish.storage.records.journal import Journal
from pilotfish.storage.records.lease import Checkpoint, KeyRanges
from pilotfish.storage.records.outbox import Outbox
from pilotfish.storage.records.packed import PackedDict, PackedList, snapshot
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.targets import (
    CRAWL,
    DOMAIN_STATS,
    PACE,
    TARGET,
    TARGETS_PREFIX,
    Crawl,
    TargetSpec,
)
from pilotfish.storage.records.versions import Version
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.records.warc import SpooledRecord
from pilotfish.storage.tables import Row, Write
from pilotfish.storage.values import LimitError

_MAX_JARS = 200

# The rows that say what a domain's targets are and how they are doing: the lease, crawls, inbox, pending
# visits, redo rows, robots.txt and targets. The gaps skip what grows with a crawl, such as the URLs seen.
TARGET_RANGES: KeyRanges = (("~", "~j"), ("~pending-", "~seen-"), ("~targets-", "~~"))


def _jar_name(proxy: str, credentials: Sequence[str]) -> str:
    return f"{proxy} {short_hash(repr([*credentials])) if credentials else ''}"


class DomainState:
    """One domain's working state. Only its run uses it, and must discard it if a commit fails.

    A state that was made from only some of the working rows is for reading, and must take no checkpoint.
    """

    def __init__(
        self,
        store: DomainStore,
        rows: Sequence[Row],
        stats: dict[str, Any],
        settings: Settings,
        read: ReadRows | None = None,
    ) -> None:
        self.store = store
        self.domain = store.domain
        self.settings = settings
        self.stats = DOMAIN_STATS.load(snapshot(stats))
        self.pace = PACE.load(self.stats.pace)
        self.targets = PackedDict(TARGETS_PREFIX, TARGET, rows)
        self.crawls = PackedDict("~crawls-", CRAWL, rows)
        self.dupefilter = Dupefilter(rows)
        self.frontier = Frontier(read or store.rows.range)
        self.robots = RobotsCache(rows, settings.user_agent)
        self.breakers = Breakers(rows)
        self.linked = LinkedPages(rows)
        self.shapes = Shapes(rows)
        self.journal = Journal(rows)
        self.outbox = Outbox(rows)
        self._pending = PackedList("~pending-", rows)
        # Taken from the frontier, not yet started.
        self.pending = [Visit.load(stored) for stored in self._pending.stored]
        self.active: dict[str, Visit] = {}  # being fetched or read
        self._cookies = PackedList("~cookies-", rows)
        self.jars = self._stored_jars()
        self.step_cookies = StepCookies(rows)
        self.logins = LoginSessions(rows)
        self.spent_inbox: list[str] = []  # the keys of inbox rows that have been applied
        self.inbox_token = ""  # the registry's, from before the inbox was last read
        self.unsaved: dict[str, PageRow] = {}  # changed, and not yet committed
        self.preloaded: dict[str, PageRow] = {}  # read in bulk, to spare each visit its lookup
        self._page_writes: dict[str, Write] = {}
        self.unsaved_listings: set[str] = set()  # the targets whose items' rows are not yet committed
        self._item_writes: dict[str, Sequence[Write]] = {}
        self._warc_name, self._warc_info = "", b""
        self._warc_records: list[SpooledRecord] = []
        self.warc_bytes = 0

    @property
    def new_pages(self) -> int:
        """How many pages (or else listings) the next checkpoint would hold."""
        return len(self._page_writes) or len(self._item_writes)

    def has_row(self, key: str) -> bool:
        return self.dupefilter.has(key, HAS_ROW)

    def put_page(self, row: PageRow) -> None:
        self.dupefilter.add(row.key, HAS_ROW)
        self.preloaded.pop(row.key, None)
        self.unsaved[row.key] = row
        before, row.document = row.document, row.document_now(had_one=bool(row.document))
        self.journal.note(row.key, before, row.document)
        while True:
            try:
                self._page_writes[row.key] = row.to_write(self.domain, self.store.place)
                return
            except LimitError:
                if len(row.versions) <= 2:
                    raise
                self.outbox.delete_blobs(row.versions.pop(0).own_blobs())

    def count_page(self, row: PageRow, old_status: str, old_reason: str, new_to: Crawl | None = None) -> None:
        """Bring the counts of the domain and its crawls up to date with a changed row.

        A new row has no old status. `new_to` is the crawl that has just visited it for the first time.
        """
        count_change(self.stats.pages, self.stats.totals, row, old_status, old_reason)
        if new_to is not None:
            self._count_for(new_to, row, "", "")
        if old_status and (old_status, old_reason) != (row.status, row.reason):
            for crawl in self.crawls.values():
                if crawl is not new_to and crawl.generation in row.crawl_visits:
                    self._count_for(crawl, row, old_status, old_reason)

    def _count_for(self, crawl: Crawl, row: PageRow, old_status: str, old_reason: str) -> None:
        if crawl.counts is not None:
            count_change(crawl.counts["pages"], crawl.counts["totals"], row, old_status, old_reason)
            self.crawls.save(crawl)

    def jar_for(self, proxy: str, spec: TargetSpec) -> CookieJar:
        """A site may start or renew a session by a cookie, so each user has a jar, and strangers one."""
        if (name := _jar_name(proxy, spec.credentials)) not in self.jars:
            self.jars[name] = CookieJar()
        return self.jars[name]

    def _stored_jars(self) -> dict[str, CookieJar]:
        """The first release had one jar for a proxy, which may hold a session.

        It goes to the only user, or with none to the strangers' watches. Otherwise it is dropped.
        """
        jars = {name: CookieJar(stored) for name, stored in self._cookies.stored}
        if shared := {name: jars.pop(name) for name in [*jars] if " " not in name}:
            specs = (target.spec for target in self.targets.values())
            everyone = {tuple(spec.credentials) for spec in specs if spec.credentials or spec.compares}
            if len(heirs := everyone - {()} or everyone) == 1:
                [heir] = heirs
                return {_jar_name(proxy, heir): jar for proxy, jar in shared.items()} | jars
        return jars

    def note_lateness(self, due: float, now: float) -> None:
        """Record how late a check is. Among checks that were due together, the worst delay is kept."""
        totals = self.stats.totals
        worst = totals.get("late.seconds", 0) if due < totals.get("late.due", 0) + 1 else 0
        totals["late.due"], totals["late.seconds"] = due, max(worst, now - due)

    def put_items(self, target: str, writes: Sequence[Write]) -> None:
        """Add a listing's rows to the next checkpoint.

        The target's next visit waits for that, as it reads them.
        """
        if writes:
            self.unsaved_listings.add(target)
            merged = {write.key: write for write in (*self._item_writes.get(target, ()), *writes)}
            self._item_writes[target] = [*merged.values()]

    def add_to_warc(self, version: Version, record: SpooledRecord) -> None:
        if not self._warc_records:
            self._warc_name, self._warc_info = warc_name(), warc.info_record()
            self.warc_bytes = len(self._warc_info)
        version.blob, version.offset, version.length = self._warc_name, self.warc_bytes, record.length
        self._warc_records.append(record)
        self.warc_bytes += record.length

    def take_checkpoint(self) -> Checkpoint:
        """Collect every change since the last checkpoint. Call `on_committed` once it is stored."""
        writes, moved = self.frontier.take_writes()
        for crawl in moved:
            if self.crawls.get(crawl.key) is crawl:
                self.crawls.save(crawl)
        jars = [[name, cookies] for name, jar in self.jars.copy().items() if (cookies := jar.dump())]
        visits = (visit for visit in (*self.active.values(), *self.pending) if visit.kind != "probe")
        writes += [
            *self._page_writes.values(),
            *(write for each in self._item_writes.values() for write in each),
            *self.targets.take_writes(),
            *self.crawls.take_writes(),
            *self.dupefilter.take_writes(),
            *self.robots.take_writes(),
            *self.breakers.by_origin.take_writes(),
            *self.linked.take_writes(),
            *self.shapes.take_writes(),
            *self.outbox.take_writes(),
            *self._pending.save(snapshot([visit.dump() for visit in visits])),
            *self._cookies.save(jars[-_MAX_JARS:]),
            *self.step_cookies.take_writes(),
            *self.logins.take_writes(),
            *(Write("delete", key) for key in self.spent_inbox),
        ]
        writes = self.journal.around(writes, sum(self.stats.pages.values()))
        self.stats.pace = PACE.dump(self.pace)
        stats = snapshot(DOMAIN_STATS.dump(self.stats))
        checkpoint = Checkpoint(stats, writes, self._warc_name, self._warc_info, self._warc_records)
        self._page_writes, self.spent_inbox, self._warc_records, self.warc_bytes = {}, [], [], 0
        self._item_writes = {}
        return checkpoint

    def on_committed(self) -> None:
        self.unsaved = {key: self.unsaved[key] for key in self._page_writes}
        self.unsaved_listings = set(self._item_writes)
        self.outbox.on_committed()
