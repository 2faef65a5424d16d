"""Reading a listing page by page. The last page of a pass stores the items and makes the alerts."""

import json
from dataclasses import replace

from pilotfish.crawl.offers.changes import ItemOffers
from pilotfish.crawl.pipeline.outcome import ListingStep, PageContext
from pilotfish.extract.limits import TemplateError
from pilotfish.extract.outputs import ListingPage, Signs
from pilotfish.extract.page import Page
from pilotfish.extract.templates.further_pages import UNSENT_LINK, notice_of, unread_pages
from pilotfish.extract.templates.items import MAX_ITEMS, TOO_MANY_ITEMS, ItemRules, all_items
from pilotfish.monitor.compare import EMPTY_PAGE
from pilotfish.monitor.confirmation import MAX_FETCHES, PAUSE_SECONDS
from pilotfish.monitor.items import GONE, Comparability, differences, digest_of, index_of, take_item
from pilotfish.monitor.listing_ends import has_lost_its_prices, why_cut_short
from pilotfish.monitor.prices import point_in
from pilotfish.monitor.rules import ComparisonRules, Read
from pilotfish.monitor.template_library import TemplateLibrary
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.fields import Fields
from pilotfish.storage.records.items import (
    LISTING_PASS,
    End,
    Index,
    ItemRow,
    ListingPass,
    ListingRows,
    short_hash,
)
from pilotfish.storage.records.pages import SOFT_404
from pilotfish.storage.records.visit import Visit
from pilotfish.storage.tables import new_token
from pilotfish.urls.actions import ACTS
from pilotfish.urls.url import Url, with_fingerprint

MAX_PAGES = 1_000
MAX_CHARACTERS = 16_000_000
_NOT_FOUND = (404, 410)
_OUT_OF_RANGE = (400, 416, 422)  # these have other causes too
_NOTHING = ListingPage({}, None, 0)


def listing_for(context: PageContext, templates: TemplateLibrary) -> "Listing | None":
    """The listing that this visit belongs to, if any. The first page's template reads all of its pages."""
    visit, spec = context.visit, context.spec
    if visit.kind != "seed":
        return None
    first_url = (visit.listing or {}).get("first_url", visit.url.link)
    comparison = ComparisonRules(templates, spec.settings, first_url, compares=spec.compares)
    if visit.is_next_page:
        return Listing(context, comparison.for_later_pages())
    return Listing(context, comparison) if comparison.items else None


class Listing:
    """Handles one page of a pass over a listing."""

    def __init__(self, context: PageContext, comparison: ComparisonRules) -> None:
        self._context, self._visit, self._settings = context, context.visit, context.spec.settings
        self.comparison = comparison
        self._rows = ListingRows(context.store.rows, context.visit.target)
        self._progress = LISTING_PASS.load(self._visit.listing or {"id": new_token()})

    def note_dom_only(self, read: Read, dom_only: Read) -> None:
        """Before `take`, if the stored items were read from the DOM alone: compare like with like."""
        index = self._rows.index()
        if index is None or read.extraction.listing is None or dom_only.extraction.listing is None:
            return
        whole, alike = read.extraction.listing.items, dom_only.extraction.listing.items
        for key in whole.keys() | alike.keys():
            digest = digest_of(alike[key], self._settings) if key in alike else None
            if whole.get(key) != alike.get(key) and digest == index.digests.get(short_hash(key)):
                self._progress.unmoved.append(short_hash(key))

    def take(self, read: Read, now: float, proxy: str) -> ListingStep:
        problem = read.problem or read.template_error
        return self._step(None if problem else read.extraction.listing, problem, now, proxy)

    def take_empty(self, page: Page, read: Read, now: float, proxy: str) -> ListingStep | None:
        """The step for a later page that has no entries and is no failure. None for any other page."""
        if self._may_be_past_the_end and (not page.body.strip() or read.problem in (EMPTY_PAGE, SOFT_404)):
            return self._step(_NOTHING, "", now, proxy)
        listed = read.extraction.listing
        if not self._visit.is_next_page or read.is_no_page or listed is None or listed.size:
            return None
        return self._step(listed, "", now, proxy)

    def take_error(self, status: int, now: float, proxy: str) -> ListingStep | None:
        """The last step, if the status says that the count has gone past the last page. Otherwise None."""
        sizes, total = self._progress.sizes, self._progress.total
        if not self._may_be_past_the_end:
            return None
        seems_whole = sizes[-1] < max(sizes) if total is None else sum(sizes) >= total
        if status in _NOT_FOUND or (status in _OUT_OF_RANGE and seems_whole):
            return self._step(_NOTHING, "", now, proxy, "missing")
        return None

    @property
    def _may_be_past_the_end(self) -> bool:
        items = self.comparison.items
        return bool(self._progress.sizes and items and items.paging.is_counted)

    def _step(
        self, page: ListingPage | None, problem: str, now: float, proxy: str, end: End = ""
    ) -> ListingStep:
        progress, items, settings = self._progress, self.comparison.items, self._settings
        if progress.pages and progress.rules_hash != self.comparison.fingerprint:
            return self._start_over([], now)
        try:
            if items is None or page is None:
                raise TemplateError(problem)
            if refusal := items.paging.why_cannot_page(self._visit.url.link, settings.method, settings.body):
                raise TemplateError(refusal)
            if self._visit.url.key[:12] in progress.pages:
                if not items.paging.is_counted:
                    return ListingStep(problem="it redirects to an earlier page")
                page, end = _NOTHING, "repeat"
            elif page.size and page.content in progress.contents:
                page, end = replace(page, size=0), "repeat"  # its items must agree with those it repeats
            self._check_limits(page)
            url = self._next_url(items, page)
            if end := end or self._end_at(page, url):
                return self._finish(items, page, end, now, proxy)
            assert url is not None
            return self._go_on(items, page, url)
        except TemplateError as error:
            return ListingStep(problem=str(error), mismatch=True)

    def _next_url(self, items: ItemRules, page: ListingPage) -> Url | None:
        own = self._visit.url
        if not page.next_url or not items.paging.follows_after(own.method):
            return None
        url = self._context.spec.parse_link(page.next_url)
        is_sent_again = own.method != "GET" and items.paging.parameter
        return with_fingerprint(url, own.fingerprint) if is_sent_again else url

    def _end_at(self, page: ListingPage, url: Url | None) -> End:
        """How the pass ends at this page, or "" if it goes on to `url`."""
        # A cursor may lead through an empty page, but some APIs give one for ever.
        if not page.size and (url is None or self._progress.sizes[-1:] == [0]):
            return "empty" if page.has_list else "blank"
        return "last" if url is None else "repeat" if url.key[:12] in self._pages else ""

    @property
    def _pages(self) -> list[str]:
        """The start of the key of each URL that the pass has asked for."""
        return [*self._progress.pages, *(key[:12] for key in (*self._visit.via, self._visit.url.key))]

    def _check_limits(self, page: ListingPage) -> None:
        if self._progress.characters + _characters(page) > MAX_CHARACTERS:
            raise TemplateError(f"the items have more than {MAX_CHARACTERS:,} characters in all")
        if self._progress.items + len(page.items) > 2 * MAX_ITEMS:  # some may be repeats
            raise TemplateError(TOO_MANY_ITEMS)

    def _go_on(self, items: ItemRules, page: ListingPage, url: Url) -> ListingStep:
        progress, visit, paging = self._progress, self._visit, items.paging
        advice = "; `next = false` reads only the first page" * (paging.kind == "header")
        objection = (
            "another domain" if url.domain != visit.url.domain else self._context.spec.link_checker()(url)
        )
        if objection and objection != ACTS:  # the template asks for this link, whatever token it has
            raise TemplateError(f"its next page, {url.link}, is not followed: {objection}{advice}")
        # A count needs one more request, to find that the last page was the last.
        known_pages = len(progress.contents) + (1 if paging.is_counted else 2)
        if known_pages > (most := min(MAX_PAGES, self._settings.max_pages)):
            raise TemplateError(f"the listing has more than {most:,} pages{advice}")
        writes = self._rows.page_writes(progress, page.items)
        onward = Visit(url, visit.target, visit.crawl, visit.url.link, visit.depth, "seed")
        onward.listing = LISTING_PASS.dump(replace(self._after(page), rows=progress.rows + len(writes)))
        return ListingStep(onward, writes)

    def _after(self, page: ListingPage) -> ListingPass:
        """The pass, with this page counted."""
        progress, url = self._progress, self._visit.url
        is_kept = page.size or not progress.pages
        return replace(
            progress,
            first_url=progress.first_url or url.link,
            rules_hash=self.comparison.fingerprint,
            pages=self._pages,
            contents=[*progress.contents, page.content],
            items=progress.items + len(page.items),
            characters=progress.characters + _characters(page),
            page_keys=[*progress.page_keys, *([url.key] if is_kept else [])],
            sizes=[*progress.sizes, page.size],
            first_items=progress.first_items if progress.pages else len(page.items),
            total=progress.total if page.signs.total is None else page.signs.total,
        )

    def _finish(self, items: ItemRules, last: ListingPage, end: End, now: float, proxy: str) -> ListingStep:
        """Compare all the items of the pass with those stored, and return the writes and alerts."""
        if (earlier := self._rows.earlier_pages(self._progress)) is None:
            return self._start_over([], now)
        shown, whole, rules = [*earlier, *last.items.items()], self._after(last), self._settings
        found, old = all_items(shown), self._rows.index()
        new = index_of(items, found, rules)
        new.priced = sum(point_in(fields, now).is_offered for fields in found.values())
        new.pages, new.page_keys, new.end = (
            len(whole.contents) - whole.sizes[1:].count(0),
            whole.page_keys,
            end,
        )
        more = UNSENT_LINK if end == "last" and last.next_url else last.signs.more
        new.unread = unread_pages(Signs(whole.total, more), max(sum(whole.sizes), len(found)))
        known, first_read = old.digests if old else {}, {}
        if old and not old.end and items.paging.kind == "header":
            # The last pass knew no Link header, so the items on later pages are not new for being found now.
            later = {short_hash(key) for key in found.keys() - dict(shown[: whole.first_items]).keys()}
            first_read = {item_hash: new.digests[item_hash] for item_hash in later - known.keys()}
        if (old is None or first_read) and len(found) < len(shown) and not self._progress.unconfirmed:
            return self._start_over([{}], now + PAUSE_SECONDS)  # the pages may have shifted, and hidden one
        is_full = next(filter(None, reversed(whole.sizes)), 0) == max(whole.sizes)
        if old and (doubt := why_cut_short(old, new, items.paging, total=whole.total, is_full=is_full)):
            raise TemplateError(doubt)
        if old and has_lost_its_prices(old, new):
            raise TemplateError("none of its items has a price any more; mend the field `price`")
        changes = differences(known | first_read, new.digests)
        if old is not None and self._context.spec.compares:
            confirmed = self._confirmed(changes)
            if confirmed is None:
                return self._start_over([*self._progress.unconfirmed, changes], now + PAUSE_SECONDS, proxy)
            changes = confirmed
        changes |= first_read
        # A template that reads fewer of the pages is no repair: the items on the others have not gone.
        reads_less = old and new.pages < old.pages and (new.unread or items.paging.kind == "off")
        was_broken = bool(self._context.failure) and not reads_less
        comparability = Comparability.between(old, new, was_broken=was_broken)
        new.digests = {item_hash: digest for item_hash, digest in (known | changes).items() if digest != GONE}
        step = self._store(
            found, changes, (old, new), comparability, {*self._progress.unmoved, *first_read}, now
        )
        return replace(step, notice=notice_of(new.unread, items.paging))

    def _store(
        self,
        found: dict[str, Fields],
        changes: dict[str, str],
        indexes: tuple[Index | None, Index],
        comparability: Comparability,
        unmoved: set[str],
        now: float,
    ) -> ListingStep:
        """The writes, alerts and offers for the changed items. The `unmoved` are only read in another way."""
        context, (old, new), keys = self._context, indexes, {short_hash(key): key for key in found}
        offers = ItemOffers(context.store.domain, self._settings, now, context.listed_at, context.resumed_at)
        unchanged = new.digests.keys() - changes if offers.concern_all(old, new) else set()
        rows = self._rows.items({*changes, *unchanged}) if old else {}
        writes, alerts, has_changed = [], list[Alert](), False
        for item_hash in changes:
            key = keys.get(item_hash)
            if item := rows.get(item_hash) or (
                key and ItemRow(self._visit.target, context.spec.url.address, key, now)
            ):
                is_lost = old is not None and item_hash in old.digests and item_hash not in rows
                is_real = not is_lost and item_hash not in unmoved  # one whose row was deleted is not new
                news = take_item(item, found[key] if key else None, self._settings, now, comparability)
                alerts += news if is_real and context.spec.compares else []
                has_changed |= old is not None and item.current.at == now
                offers.take(
                    item, may_be_news=is_real and comparability.has_same_prices and bool(context.listed_at)
                )
                writes.append(item.to_write())
        for item in filter(None, map(rows.get, unchanged)):
            offers.take(item, may_be_news=False)
            writes.append(item.to_write())
        if new != old:
            writes.append(self._rows.index_write(new))
        # Delivery is by time, so this keeps the listing's order.
        alerts = [replace(alert, at=now + place / 1000) for place, alert in enumerate(alerts)]
        return ListingStep(
            None, writes, alerts, items=len(new.digests), has_changed=has_changed, offers=offers.changes
        )

    def _confirmed(self, changes: dict[str, str]) -> dict[str, str] | None:
        """The changes to report, or None if another pass must confirm them first.

        An item that moves up while the pages are being read is on none of them. So with several pages, an
        item is gone only if two passes agree.
        """
        unconfirmed, confirms = self._progress.unconfirmed, self._settings.confirm
        has_pages = bool(self._progress.pages or unconfirmed)
        doubted = {
            item_hash
            for item_hash, digest in changes.items()
            if (confirms or (digest == GONE and has_pages))
            and all(each.get(item_hash) != digest for each in unconfirmed)
        }
        if not unconfirmed:
            return None if doubted else changes
        # Postpone changes first seen in this pass. Report items whose value differed in every pass.
        always_different = {
            item_hash
            for item_hash in doubted
            if changes[item_hash] != GONE and all(item_hash in each for each in unconfirmed)
        }
        if always_different and len(unconfirmed) + 1 < MAX_FETCHES:
            return None
        return {
            item_hash: digest
            for item_hash, digest in changes.items()
            if item_hash not in doubted - always_different
        }

    def _start_over(self, unconfirmed: list[dict[str, str]], at: float, proxy: str = "") -> ListingStep:
        visit = Visit(
            self._context.spec.url, self._visit.target, self._visit.crawl, kind="seed", not_before=at
        )
        again = ListingPass(self._progress.id, unconfirmed=unconfirmed, unmoved=self._progress.unmoved)
        visit.listing = LISTING_PASS.dump(again)
        visit.tried = (proxy,) if proxy else ()
        return ListingStep(visit)


def _characters(page: ListingPage) -> int:
    return len(json.dumps(page.items, ensure_ascii=False))
