"""A domain as its next run will find it, for those who only read."""

import time

from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.crawl.frontier.domain_targets import DomainTargets
from pilotfish.runtime.settings import Settings
from pilotfish.storage.records.lease import CommittedRows, KeyRanges, state_in
from pilotfish.storage.records.store import DomainStore


class CommittedDomain:
    """Its rows in `ranges`, with the commands in its inbox applied. It takes no lease and writes nothing."""

    def __init__(self, store: DomainStore, ranges: KeyRanges, settings: Settings) -> None:
        self.rows = CommittedRows(store.rows, ranges)
        working = self.rows.working
        self.state = DomainState(store, working, state_in(working), settings, self.rows.range)
        self.targets = DomainTargets(self.state)
        self.waiting_commands = self.targets.read_inbox(working, time.time())
