"""What one visit makes of its page's row, and where it leads."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pilotfish.crawl.frontier.robots_cache import DISALLOWED
from pilotfish.crawl.pipeline.conditional import headers_for_304
from pilotfish.crawl.pipeline.empty_pages import HINT, needs_rendering
from pilotfish.crawl.pipeline.listings import listing_for
from pilotfish.crawl.pipeline.outcome import FoundLinks, ListingStep, Outcome, PageContext, VisitHistory
from pilotfish.crawl.pipeline.shared_settings import shared_settings
from pilotfish.extract.directives import robots_directives
from pilotfish.extract.document import Document, ParseError, is_quick, read_document
from pilotfish.extract.page import Page
from pilotfish.extract.templates.suggestions import Suggestion
from pilotfish.fetch.messages import Response
from pilotfish.fetch.redirects import BadRedirect, destination_of, is_redirect, why_not_follow
from pilotfish.monitor.confirmation import Confirmation
from pilotfish.monitor.history import OWN_WARC_BYTES
from pilotfish.monitor.outputs import write_outputs
from pilotfish.monitor.prepared import Fetched, Prepared
from pilotfish.monitor.rules import ComparisonRules, Read
from pilotfish.monitor.sign_in import SIGN_IN_FORM
from pilotfish.monitor.suspects import is_suspect
from pilotfish.monitor.template_library import TemplateLibrary
from pilotfish.monitor.versions import Versions
from pilotfish.monitor.walls import wall_at, why_no_page_quickly
from pilotfish.storage.account import Account
from pilotfish.storage.errors import Missing, StorageError, Unavailable
from pilotfish.storage.records.allowed_secrets import AllowedSecrets
from pilotfish.storage.records.pages import NOINDEX, SOFT_404, PageRow
from pilotfish.storage.records.prices import PriceHistory, PricePoint
from pilotfish.storage.records.visit import Visit
from pilotfish.urls.files import file_by_url
from pilotfish.urls.robots import product_token
from pilotfish.urls.url import Url, parse_address

if TYPE_CHECKING:
    from pilotfish.crawl.pipeline.repeated_products import RepeatedProducts

# Answers of 404 or 410 in a row, after which a product counts as gone. Passes are further apart than checks.
_GONE_AFTER_CHECKS, _GONE_AFTER_PASSES = 3, 2


@dataclass(frozen=True)
class PageTools:
    templates: TemplateLibrary
    account: Account  # for what templates write
    user_agent: str
    allowed_secrets: AllowedSecrets


def is_plain(tools: PageTools, context: PageContext) -> bool:
    """A new page that nothing watches or extracts from, so its pipeline starts without a storage call."""
    settings = context.spec.settings
    is_read = (
        context.spec.reads or context.readers or context.crawl_readers or not tools.templates.none_match()
    )
    has_rules = (
        settings.login or settings.body or settings.include or settings.exclude or settings.robots != "all"
    )
    return not (context.has_row or is_read or has_rules or context.spec.has_routes)


class PagePipeline:
    """Try `settle_without_request`. Failing that, fetch the page and pass the answer to `take`."""

    def __init__(self, tools: PageTools, context: PageContext) -> None:
        self._tools, self._context, self._visit = tools, context, context.visit
        url = context.visit.url
        row = context.row or (context.store.page(url.key) if context.has_row else None)
        self._old_status, self._old_reason = (row.status, row.reason) if row else ("", "")
        self._led_to_before = row.redirect_url if row else ""
        self._is_one_off = context.visit.is_one_off and row is None
        original = context.original or url.link
        self._row = row or PageRow(
            url.key, url.normalised, original, context.visit.father, depth=context.visit.depth
        )
        self._history, self._found = VisitHistory(context, self._row), FoundLinks(context)
        self._conditional = self._is_unmodified = False
        self._row.is_sitemap |= context.visit.kind == "sitemap"
        self._row.is_wanted |= context.visit.is_wanted

        self.shared = shared = shared_settings(context, self._row)
        spec, templates = shared.comparing, tools.templates
        self._listing = listing_for(context, templates)
        if self._listing and spec == context.spec:
            self.comparison = self._listing.comparison
        else:
            self.comparison = ComparisonRules(templates, spec.settings, url.link, compares=spec.compares)
        self._versions = Versions(context.store, url, self._row, self.comparison, shared.audience, templates)
        self._is_empty: bool | None = None
        self._may_be_no_page = True
        self._confirmation: Confirmation | None = None
        self._step: ListingStep | None = None
        self._proxy = ""
        self._problem, self._mismatch = "", False
        self._condition_problem: str | None = None
        self._excerpt: str | None = None
        self._redirect: Visit | None = None
        self._heirs: list[Visit] = []
        self.prepared: Prepared | None = None  # what a worker made of `to_read_ahead`

    @property
    def row(self) -> PageRow:
        return self._row

    def settle_without_request(self) -> Outcome | None:
        context, row, visit = self._context, self._row, self._visit
        if context.skips_files and (
            reason := row.stored_file or (not row.versions and file_by_url(visit.url))
        ):
            if not row.versions:  # one that is stored stays as it is
                row.status, row.reason = "skipped", reason
            return self._outcome(is_repeat=self._history.is_done)
        if self._was_fetched_in_this_pass():
            return self._reuse()
        if not context.objection:
            return None
        row.status = "skipped" if context.objection == DISALLOWED else "failed"
        row.reason = self._problem = context.objection
        return self._outcome()

    def _was_fetched_in_this_pass(self) -> bool:
        """And as this visit would fetch it, so that no request is needed."""
        crawl, row, visit = self._context.crawl, self._row, self._visit
        visited_at = row.visited_at or 0
        if crawl is None or visited_at < crawl.started_at:
            return False
        is_retried = (row.status == "failed" or row.reason == DISALLOWED) and visited_at < crawl.retried_at
        lacks_rendering = (
            self.shared.rendering.render != "never"
            and row.status == "visited"
            and not (self._history.is_done or (row.current and row.current.rendered))
        )
        last = self._history.last
        may_be_a_strangers = self._context.spec.is_logged_in and not (
            last and last.pass_number == crawl.number
        )
        is_led_back = visit.url.key in visit.via
        return not (
            self._listing
            or visit.is_heir
            or is_led_back
            or is_retried
            or lacks_rendering
            or may_be_a_strangers
        )

    def baseline_mode(self) -> tuple[bool, bool]:
        """Whether this very page is watched, and whether what it is compared with was rendered."""
        baseline = self._row.baseline if self.comparison.compares else None
        is_check = self.comparison.compares and self._context.crawl is None
        return is_check or baseline is not None, baseline is not None and baseline.rendered

    def to_read_ahead(self, response: Response | None) -> Fetched | None:
        if response is None or not response.is_success or not self._is_light(response):
            return None
        wants_warc = self.comparison.settings.blobs == "warc"
        compresses = not wants_warc and self._context.store.account.blobs.compresses
        return Fetched(
            self._visit.url, response.status, response.headers, response.body, wants_warc, compresses
        )

    def is_quick(self, response: Response | None) -> bool:
        """Whether a plain page needs no worker, and no storage call but for its body."""
        if response is None or not response.is_success:
            return True
        if response.screenshot or not self._is_light(response):
            return False
        body, content_type = response.body, response.headers.get("content-type", "")
        return self.prepared is not None or (
            is_quick(body, content_type, url=self._visit.url) and not is_suspect(body)
        )

    def _is_light(self, response: Response) -> bool:
        return self._visit.kind != "sitemap" and len(response.body) < OWN_WARC_BYTES / 2

    def conditional_headers(self) -> dict[str, str]:
        """None unless a 304 would leave nothing unread."""
        row, current = self._row, self._row.current
        if (
            current is None
            or current.problem
            or row.rules_hash != self.comparison.fingerprint
            or row.template_error
            or row.repeats
            or current.rendered
            or self._context.led_to
            or (self.comparison.settings.when and self._context.is_requested)
            or self._listing
            or self._visit.url.method != "GET"
            or not self._versions.is_up_to_date_with(row)
            or not self._history.allows_304()
        ):
            return {}
        headers = headers_for_304(row)
        self._conditional = bool(headers)
        return headers

    def take(
        self, response: Response | None, problem: str, jar: str = "", *, quickly: bool = False
    ) -> Outcome:
        """`problem` is why there is no response to believe. `jar` names the cookies that were sent.

        A page that `is_quick` can be taken `quickly`, which leaves its blob to the caller.
        """
        row, versions = self._row, self._versions
        versions.history.may_upload, self._may_be_no_page = not quickly, not quickly
        cookie_proxy = jar if response and response.set_cookie else ""
        row.visited_count += 1
        row.visited_at = time.time()
        row.first_visited_at = row.first_visited_at or row.visited_at
        row.status, row.reason, row.redirect_url = "visited", "", ""
        row.http_status = response.status if response else None
        self._proxy = "" if jar == "direct" else jar
        if self.shared.confirms:
            self._confirmation = Confirmation(self._visit, row, self._proxy, row.visited_at)
        if response is None or problem:
            self._fail(problem)
        elif response.status == 304 and self._conditional:
            row.http_status, self._is_unmodified = 200, True
            versions.take_unmodified()
            if self._confirmation:
                self._confirmation.doubts_content(row.compare_hash, str)
        elif is_redirect(response):
            self._take_redirect(response, None, cookie_proxy)
        elif self._visit.via and (wall := wall_at(self._visit.url.domain)):
            self._fail(wall)  # with no queue, it would have sent the visitor straight back
        elif response.left_out:
            row.status, row.reason, row.etag, row.last_modified = "skipped", response.left_out, "", ""
        elif response.is_success:
            self._read(response, cookie_proxy)
        elif self._listing and (step := self._listing.take_error(response.status, time.time(), self._proxy)):
            self._skip_empty_page(step)
        else:
            self._fail(f"HTTP {response.status}")
            if self._is_gone():
                self._take_absence()
        if row.status == "visited":
            row.absences = 0
            versions.count_check()
            if self.shared.keep:
                versions.drop_before(row.visited_at - self.shared.keep)
        return self._outcome(fetched=True)

    def _take_absence(self) -> None:
        """A crawl reports a page that it had at once, unless conditions narrow its alerts to a product's."""
        row, last, crawl = self._row, self._history.last, self._context.crawl
        was_there = last is not None and last.counted
        if was_there and self._doubts("gone"):
            return
        row.absences += 1
        if was_there:
            self._versions.change = "gone"
        is_product = row.baseline is not None and "in_stock" in row.baseline.fields
        has_lasted = row.absences >= (_GONE_AFTER_PASSES if crawl else _GONE_AFTER_CHECKS)
        if row.is_gone or (is_product and has_lasted) or (was_there and not self.comparison.settings.when):
            self._versions.take_absence(time.time())
            if (row.repeats and not self.shared.is_shared) or self._was_no_product():
                self._versions.alerts, self._versions.missed_alerts = (), []

    def _skip_empty_page(self, step: ListingStep) -> None:
        """A listing's page with no items, such as the one after its last, is neither stored nor a failure."""
        self._step = step
        self._row.status, self._row.reason = "skipped", "no items"

    def _take_soft_404(self) -> None:
        """As a 404, but the page has not gone if what an earlier release stored of it is a soft 404 too."""
        self._fail(SOFT_404)
        if (current := self._row.current) is None:
            return
        stored = None if self._old_reason == SOFT_404 else self._versions.history.load(current)[0]
        if stored is None or why_no_page_quickly(stored) != SOFT_404:
            self._take_absence()

    def _doubts(self, news: str) -> bool:
        return self._confirmation is not None and self._confirmation.doubts(news)

    def _fail(self, reason: str) -> None:
        """Whatever was stored before stays."""
        self._row.status = "failed"
        self._row.reason = self._problem = reason

    def _reuse(self) -> Outcome | None:
        """Another crawl has fetched the page during this pass, so its stored copy will do."""
        row, is_done = self._row, self._history.is_done
        if is_done and self._visit.kind != "seed":
            return self._outcome(is_repeat=True)
        if row.status == "redirected":
            self._follow(parse_address(row.redirect_url), "")
        elif row.status == "failed":
            self._problem = row.reason
        elif not is_done and not self._read_stored_copy():
            return None
        return self._outcome()

    def _gather_stored_links(self) -> tuple[Page, Read] | None:
        row, url = self._row, self._visit.url
        assert row.current is not None
        headers = {"content-type": row.current.content_type, "x-robots-tag": "nofollow" * row.nofollow}
        try:
            body = self._context.store.body(row.current)
            document = self._document(body, headers)
            read = self.comparison.read(page := Page(url.link, body, row.current.content_type))
        except (Missing, ParseError):
            return None
        self._found.gather(document, read, page)
        return page, read

    def _read_stored_copy(self) -> bool:
        row, comparison = self._row, self.comparison
        is_unread = row.rules_hash != comparison.fingerprint
        if row.status != "visited" or row.current is None or (is_unread and comparison.compares):
            return False
        if not self._versions.is_up_to_date_with(row) or (stored := self._gather_stored_links()) is None:
            return False
        if is_unread and comparison.fingerprint:
            self._write_outputs(stored[1])
            self._versions.mend(*stored, time.time())
        return True

    def _write_outputs(self, read: Read) -> None:
        self._row.template_error = read.template_error
        if not (read.extraction.rows or read.extraction.blobs):
            return
        try:
            write_outputs(self._tools.account, self._context.store, read.extraction)
        except Unavailable:
            raise
        except StorageError as error:
            self._row.template_error = f"its output cannot be stored: {error}"

    def _read(self, response: Response, cookie_proxy: str) -> None:
        versions, comparison, url = self._versions, self.comparison, self._visit.url
        prepared = versions.prepared = self.prepared
        try:
            document = prepared.document if prepared else self._document(response.body, response.headers)
        except ParseError as error:
            self._fail(str(error))
            return
        if document.refresh is not None:
            self._take_redirect(response, document, cookie_proxy)
            return
        content_type = response.headers.get("content-type", "")
        page = Page(url.link, response.body, content_type, headers=response.headers)
        no_page = why_no_page_quickly(page) if self._may_be_no_page and not comparison.compares else ""
        read = Read(problem=no_page) if no_page else comparison.read(page)
        if read.problem == SIGN_IN_FORM and self._was_always_a_sign_in_form():
            comparison.accept_sign_in_forms()
            read = comparison.read(page)
        listing, own = self._listing, read
        if listing and listing.comparison is not comparison and not no_page:
            own = listing.comparison.read(page)
        if listing and (step := listing.take_empty(page, own, time.time(), self._proxy)):
            self._skip_empty_page(step)
            return
        if read.problem == SOFT_404:
            self._take_soft_404()
            return
        self._is_empty = self.shared.rendering.render == "never" and needs_rendering(
            page, document, has_problem=bool(read.problem), is_seed=self._visit.kind == "seed"
        )
        if read.is_no_page:
            self._fail(self._with_advice(read, None))
            return
        before = self._context.store.page(self._context.led_to) if self._context.led_to else None
        if versions.stands_in_for_feed(read, before):
            self._fail("a page came in place of the feed")
            return
        if self._confirmation and self._confirmation.doubts_page(
            read, comparison, versions, is_feed=document.kind == "feed", has_moved=bool(self._led_to_before)
        ):
            return
        if listing:
            if response.dom_only:
                dom_only = Page(url.href, response.dom_only, page.content_type)
                listing.note_dom_only(own, listing.comparison.read(dom_only))
            self._step = listing.take(own, time.time(), self._proxy)
            if self._step.mismatch and not self._context.failure and self._doubts("unreadable"):
                return
        self._keep_page(response, document, page, read, before)

    def _keep_page(
        self, response: Response, document: Document, page: Page, read: Read, before: PageRow | None
    ) -> None:
        """The response is believed. `before` is the page at which its target's redirects ended last time."""
        row, versions, comparison = self._row, self._versions, self.comparison
        row.title, row.noindex = document.title, document.noindex
        tag = response.headers.get("x-robots-tag")
        row.nofollow = bool(
            tag and "nofollow" in robots_directives(tag, product_token(self._tools.user_agent))
        )
        self._found.gather(document, read, page)
        if self._context.crawl:
            row.skipped_links = self._found.skipped
        if document.noindex and not comparison.compares and not row.is_sitemap:
            row.status, row.reason, row.etag, row.last_modified = "skipped", NOINDEX, "", ""
            return
        repair = versions.repair_for(page) if read.problem and not self._is_empty else None
        row.reason = self._problem = self._with_advice(read, repair)
        row.repair_selector, row.repair_text = (repair["selector"], repair["text"]) if repair else ("", "")
        self._mismatch = bool(read.problem)
        if not read.problem:
            self._excerpt = read.text if comparison.settings.select else ""
            self._condition_problem = comparison.why_cannot_hold(
                read, (name for each in row.versions for name in each.fields)
            )
        is_same = (
            before is not None
            and versions.is_up_to_date_with(before)
            and (before.rules_hash, before.compare_hash) == (comparison.fingerprint, read.digest)
        )
        if self._is_one_off and (is_same or read.problem):
            return
        self._is_one_off = False
        self._write_outputs(read)
        was_known = self._old_reason == NOINDEX  # a crawl stores no such page until it is watched
        is_revisit = self._context.crawl is not None and self._context.crawl.is_revisit
        is_news = is_revisit and not (row.is_sitemap or was_known)
        repeated, row.repeats = self._repeated_products(read), ""
        if row.prices and not row.prices.digest and read.is_no_product and self._was_no_product():
            row.prices = PriceHistory([PricePoint(time.time())])  # it was made of the misread versions
        versions.take(response, document, read, time.time(), is_news=is_news, led_to=before)
        if was_known and versions.change == "added":
            versions.change = ""
        if repeated:
            repeated.take(page, self._found, versions, is_shared=self.shared.is_shared)
            self._heirs = repeated.heirs
        elif versions.had_baseline and self._was_no_product():
            versions.had_baseline = False
        if self._visit.is_next_page and comparison.items:
            versions.pass_over()  # a listing's own fields are those of its first page
        row.etag, row.last_modified = (
            response.headers.get("etag", ""),
            response.headers.get("last-modified", ""),
        )
        self._history.links_were_read(response.body)

    def _was_always_a_sign_in_form(self) -> bool:
        """Whether the watch is for that form itself, and has been comparing it."""
        baseline = None if self._visit.via else self._versions.read_baseline()
        return baseline is not None and baseline.problem == SIGN_IN_FORM

    def _was_no_product(self) -> bool:
        """Whether a crawled page has a product's fields only because an earlier release misread it."""
        if not (self._context.crawl and self.comparison.settings.product):
            return False
        baseline = self._versions.read_baseline()
        return baseline is not None and baseline.is_no_product

    def _repeated_products(self, read: Read) -> "RepeatedProducts | None":
        crawl = self._context.crawl
        if crawl is None or not (self.comparison.settings.product and read.fields):
            return None
        from pilotfish.crawl.pipeline.repeated_products import RepeatedProducts

        return RepeatedProducts(self._context, crawl, self._row, read.fields)

    def _with_advice(self, read: Read, repair: Suggestion | None) -> str:
        """Why the page cannot be read, and what may mend that."""
        if not read.problem:
            return ""
        if repair:
            return f'{read.problem}; try `select` {repair["selector"]}, which finds "{repair["text"]}"'
        return f"{read.problem}; {HINT}" if self._is_empty else read.problem

    def _document(self, body: bytes, headers: Mapping[str, str]) -> Document:
        visit, spec = self._visit, self._context.spec
        agent = self._tools.user_agent if spec.settings.robots == "all" else None
        is_sitemap = visit.kind == "sitemap"
        return read_document(
            visit.url, body, headers, user_agent=agent, sitemap=is_sitemap, routes=spec.has_routes
        )

    def _take_redirect(self, response: Response, document: Document | None, cookie_proxy: str) -> None:
        try:
            destination = destination_of(
                self._visit.url, response, document, routes=self._context.spec.has_routes
            )
        except BadRedirect as error:
            self._fail(str(error))
            return
        assert destination is not None
        settings, allowed = self._context.spec.settings, self._tools.allowed_secrets
        is_new = destination.address != self._led_to_before  # revoking a secret stops no stored target
        if is_new and (problem := allowed.why_not_resend(settings, self._visit.url, destination)):
            self._fail(problem)
            return
        is_move = (
            self._visit.kind == "seed" and self._old_status and destination.address != self._led_to_before
        )
        if is_move and self._doubts(f"to {destination.key}"):
            return
        self._row.status, self._row.redirect_url = "redirected", destination.address
        leads_as_before = self._context.is_scheduled and destination.address == self._led_to_before
        if leads_as_before and self._context.failure == "missing":
            self._take_absence()
        else:
            self._row.absences = 0
        self._follow(destination, cookie_proxy)

    def _follow(self, destination: Url, cookie_proxy: str) -> None:
        visit = self._visit
        via, cookie_proxy = (*visit.via, visit.url.key), cookie_proxy or visit.cookie_proxy
        if problem := why_not_follow(visit.url, destination, via, has_new_cookie=bool(cookie_proxy)):
            self._fail(problem)
        elif visit.is_next_page and destination.domain != visit.url.domain:
            self._fail("it redirects to another domain")
        elif visit.kind == "link" and destination.key not in via and not self._found.in_scope([destination]):
            self._row.reason = f"not followed: {self._context.spec.link_checker()(destination)}"
        else:
            hop = Visit(
                destination, visit.target, visit.crawl, visit.url.address, visit.depth, visit.kind, via=via
            )
            is_elsewhere = self._led_to_before not in ("", destination.address) and self._context.is_scheduled
            hop.is_wanted = visit.is_wanted
            hop.is_one_off = visit.is_one_off or is_elsewhere
            hop.cookie_proxy, hop.listing, self._redirect = cookie_proxy, visit.listing, hop

    def _outcome(self, *, fetched: bool = False, is_repeat: bool = False) -> Outcome:
        row, versions = self._row, self._versions
        still_links = row.current and row.status in ("visited", "failed") and not self._is_gone()
        if self._history.must_report_links and still_links and not (self._found.are_gathered or is_repeat):
            self._gather_stored_links()
        confirmation, step = self._confirmation, self._step
        if step is not None:
            self._problem, self._mismatch = step.problem, step.mismatch
        if self._problem and self._visit.is_next_page:
            self._problem = f"the listing's page {self._visit.url.link}: {self._problem}"
        return Outcome(
            row=self._row,
            is_repeat=is_repeat,
            is_one_off=self._is_one_off,
            old_status=self._old_status,
            old_reason=self._old_reason,
            fetched=fetched,
            problem=self._problem,
            was_visited=self._history.last is not None,
            pages_gained=0 if is_repeat else self._history.crawl_visit(is_gone=self._is_gone()),
            redirect=self._redirect,
            links=self._found.links,
            added=self._found.added,
            sitemaps=self._found.sitemaps,
            skipped_links=self._found.skipped or (row.skipped_links if self._is_unmodified else {}),
            view=self._found.view,
            warc_record=versions.history.warc_record,
            unsent=versions.history.unsent,
            garbage=versions.garbage,
            upload_seconds=versions.history.upload_seconds,
            change=versions.change,
            mismatch=self._mismatch,
            condition_problem=self._condition_problem,
            had_baseline=versions.had_baseline,
            alerts=[*versions.alerts, *(confirmation.alerts if confirmation else ())],
            addresses=versions.addresses,
            missed_alerts=versions.missed_alerts,
            listing=step,
            is_empty=self._is_empty,
            excerpt=self._excerpt,
            heirs=self._heirs,
            again=confirmation.again if confirmation else None,
        )

    def _is_gone(self) -> bool:
        return self._row.is_missing and bool(self._row.versions)
