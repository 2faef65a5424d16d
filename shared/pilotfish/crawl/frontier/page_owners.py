"""Which of a domain's targets a page belongs to: those that watch it, reached it or will visit it again."""

from collections import defaultdict

from pilotfish.crawl.frontier.domain_state import DomainState
from pilotfish.storage.records.pages import CrawlVisit, PageRow
from pilotfish.storage.records.targets import Target


class PageOwners:
    def __init__(self, state: DomainState) -> None:
        self._state = state
        self._readers: defaultdict[str, dict[str, Target]] = defaultdict(dict)

    def index(self) -> None:
        """Call it whenever the targets have changed."""
        self._readers.clear()
        for target in self._state.targets.values():
            if target.page:
                self.lands_on(target, target.page)

    def readers_of(self, page: str) -> list[Target]:
        """The targets that watch just this page, or extract from it."""
        return [target for target in self._readers.get(page, {}).values() if target.page == page]

    def owners_of(self, row: PageRow) -> list[Target]:
        """The targets that have reached the page. The first one's comparison rules apply."""
        targets = self._state.targets
        keys = [*(crawl_visit.target for _, crawl_visit in sorted(row.crawl_visits.items())), row.key]
        candidates = [*self.readers_of(row.key), *(targets[key] for key in keys if key in targets)]
        return sorted(candidates, key=lambda each: (not each.spec.compares, not each.spec.reads))

    def owner_of(self, row: PageRow) -> Target | None:
        return next(iter(self.owners_of(row)), None)

    def followers_of(self, row: PageRow) -> list[Target]:
        """The targets that will check the page again, if they are not paused. Single pages come first."""
        targets = self._state.targets
        own = [target for target in [targets.get(row.key)] if target and target.page == row.key]
        crawling = (
            target
            for _, visit in sorted(row.crawl_visits.items())
            if (target := targets.get(visit.target)) and _still_reaches(target, row, visit)
        )
        return list(
            {
                each.key: each for each in (*self.readers_of(row.key), *own, *crawling) if not each.moved_to
            }.values()
        )

    def excludes(self, row: PageRow) -> bool:
        """Whether the rules of every crawl that has visited the page now keep it out.

        A target that is removed, or has stopped following links, excludes nothing.
        """
        targets = self._state.targets
        if not row.crawl_visits or row.is_sitemap or row.key in targets or self.readers_of(row.key):
            return False
        return all(
            (target := targets.get(visit.target)) and target.follows_links and _keeps_out(target, row, visit)
            for visit in row.crawl_visits.values()
        )

    def lands_on(self, target: Target, page: str) -> None:
        """Record the page at which the target's redirects end."""
        if target.page != page:
            target.page = page
            self._state.targets.save(target)
        if not target.crawl and target.spec.reads:
            self._readers[page][target.key] = target


def _still_reaches(target: Target, row: PageRow, visit: CrawlVisit) -> bool:
    """Whether the target's crawl would come to the page under its present rules."""
    is_unlinked = row.status == "visited" and not visit.counted
    if is_unlinked or not target.follows_links or target.cross_domain_scope.get("removed"):
        return False
    return not _keeps_out(target, row, visit)


def _keeps_out(target: Target, row: PageRow, visit: CrawlVisit) -> bool:
    settings = target.settings
    if settings.depth is not None and visit.depth > settings.depth:
        return True
    is_filtered = bool(settings.include or settings.exclude) and row.key != target.page
    return is_filtered and bool(target.spec.link_checker()(target.spec.parse_link(row.url)))
