"""What becomes of a page in its tab: it takes its steps, settles, is scrolled and is read, or it fails."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from pilotfish.extract.html.text import SCROLL_LIMIT_META
from pilotfish.extract.page import Page
from pilotfish.fetch.browser import scrolling
from pilotfish.fetch.browser.concealing import conceal
from pilotfish.fetch.browser.devtools import CallRefused
from pilotfish.fetch.browser.job import RenderJob
from pilotfish.fetch.browser.need import VisibleContent, visible_content
from pilotfish.fetch.browser.page_requests import MAX_BYTES, PageRequests
from pilotfish.fetch.browser.steps import Steps
from pilotfish.fetch.browser.tab import Tab
from pilotfish.fetch.messages import MIB, Failure, Fault, Response

_POLL_SECONDS = 0.1
# How long nothing must have happened: if what is looked for is there, if nothing is, and if it is missing.
_QUIET_FOUND, _QUIET, _QUIET_LACKING = 0.2, 0.5, 3.0
# Likewise if it says "Loading…" among its content, and in place of it.
_QUIET_PLACEHOLDER, _QUIET_ONLY_PLACEHOLDER = 5.0, 10.0
_AFTER_MATCH_SECONDS = 2.0  # the longest wait for a page to settle once `wait_for` matches
_HTML = "text/html; charset=utf-8"

Rendered = tuple[Response | Failure, VisibleContent | None]  # with its content, if that is complete


class Reading:
    """One page's time in its tab. It may take `seconds` to settle, and scrolling has a limit of its own."""

    def __init__(self, job: RenderJob, tab: Tab, requests: PageRequests, seconds: float) -> None:
        self._job, self._tab, self._requests, self._seconds = job, tab, requests, seconds
        self._changed_at = time.monotonic()
        self._deadline = self._changed_at + seconds
        self._progress: int | None = None  # None until it has loaded
        self._body: bytes | None = b""  # None if it is too large
        self._shown = VisibleContent()
        self._metas: dict[str, str] = {}
        self._dom_only: bytes | None = None
        self._is_scrolling_late = False

    async def finish(self) -> Rendered:
        if not (plan := self._job.plan):
            return await self._read()
        reply: Response | Failure | None = await Steps(plan, self._tab, self._requests).take()
        self._deadline, shown = time.monotonic() + self._seconds, None
        if reply is None and plan.is_login:
            await self._tab.keep_cookies()
            with suppress(CallRefused):  # it is loading anew
                await self._look()
            self._body = self._body or b""
            reply = await self._response()
        elif reply is None:
            reply, shown = await self._read()
        if isinstance(reply, Failure):
            return replace(reply, reason=plan.masked(reply.reason.encode()).decode()), None
        return replace(reply, body=plan.masked(reply.body)), shown

    async def _read(self) -> Rendered:
        await self._settle(for_placeholders=False, for_what_lacks=self._job.wants_dom_only)
        if self._can_go_on and self._job.wants_dom_only:
            with suppress(CallRefused):
                self._dom_only = await self._tab.frames.dom_only()
        if self._can_go_on:
            await self._load_the_rest()
        await self._tab.keep_cookies()
        if moved_to := self._tab.moved_to:
            return replace(self._job.response, status=302, location=moved_to, body=b"", set_cookie=True), None
        if failure := self._why_unread() or self._why_incomplete():
            return failure, None
        is_doubtful = self._shown.is_lacking and self._requests.failure(of_any_site=True)
        return await self._response(), None if is_doubtful else self._shown

    @property
    def _can_go_on(self) -> bool:
        has_page = self._progress is not None and self._body is not None
        return has_page and not (self._tab.moved_to or self._tab.error or self._is_scrolling_late)

    async def _load_the_rest(self) -> None:
        """Scrolls, and waits for what is still missing. Whatever comes then may have more below it."""
        scroller = scrolling.Scroller(self._tab, self._requests)
        while self._can_go_on:
            began = time.monotonic()
            ending = await scroller.to_the_end()
            self._deadline += time.monotonic() - began
            self._is_scrolling_late = ending == "late"
            if ending == "limit":
                self._metas[SCROLL_LIMIT_META] = str(scroller.loads)
            if ending != "end":
                break
            with suppress(CallRefused):
                await self._look()
            before = self._body
            if self._quiet_needed(for_placeholders=True, for_what_lacks=True) > _QUIET:
                await self._settle(for_placeholders=True, for_what_lacks=True)
            if self._body == before or time.monotonic() >= self._deadline:
                break
        if self._can_go_on and (await scroller.back() or self._metas):
            with suppress(CallRefused):
                await self._look()

    async def _settle(self, *, for_placeholders: bool, for_what_lacks: bool) -> None:
        """Waits until the page has been still for long enough, or its time is up."""
        tab, wait_for, looked_at = self._tab, self._job.settings.wait_for, None
        while not (tab.moved_to or tab.error):
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(CallRefused):  # it is loading anew
                now, latest = time.monotonic(), await tab.frames.progress()
                if latest != self._progress or latest is None:
                    self._progress, self._changed_at = latest, time.monotonic()
                quiet = min(now - self._changed_at, self._requests.quiet_seconds)
                is_late = now >= self._deadline
                if not (is_late or (latest is not None and (wait_for or quiet >= _QUIET_FOUND))):
                    continue
                # A change of class can show either, and is no progress.
                is_waiting = (wait_for and not self._shown.is_awaited) or self._shown.has_placeholder
                if is_late or latest != looked_at or is_waiting:
                    await self._look()
                    looked_at = latest
                if self._shown.is_awaited:
                    self._deadline = min(self._deadline, now + _AFTER_MATCH_SECONDS)
                needed = self._quiet_needed(for_placeholders=for_placeholders, for_what_lacks=for_what_lacks)
                if is_late or self._body is None or quiet >= needed:
                    return
            if time.monotonic() >= self._deadline + _AFTER_MATCH_SECONDS:
                self._progress = None
                return

    def _quiet_needed(self, *, for_placeholders: bool, for_what_lacks: bool) -> float:
        """Before scrolling, there is no use in waiting for what scrolling may bring."""
        shown = self._shown
        if self._job.settings.wait_for:
            if not shown.is_awaited:
                return self._seconds if for_what_lacks else _QUIET
        elif for_placeholders and shown.has_placeholder:
            return _QUIET_ONLY_PLACEHOLDER if shown.is_placeholder else _QUIET_PLACEHOLDER
        if shown.is_lacking and for_what_lacks:
            return _QUIET_LACKING
        return _QUIET_FOUND if shown.is_found else _QUIET

    async def _look(self) -> None:
        body = await self._tab.frames.html(self._metas, with_boxes=self._job.wants_boxes)
        if body is not None and body != self._body:
            self._shown = await shown_in(self._job, body, _HTML)
        self._body = body

    def _why_unread(self) -> Failure | None:
        requests = self._requests
        if self._tab.error:
            return refusal(f"the browser will not show it ({self._tab.error})")
        if self._tab.dead_end or self._tab.status >= 400:
            return refusal(f"after its steps, {self._tab.dead_end or f'it leads to HTTP {self._tab.status}'}")
        if self._progress is None:
            late = requests.over_limit or requests.failure(of_any_site=True)
            return late or refusal(f"it was still loading after {self._seconds:g} s")
        if self._body is None:
            return refusal(f"the rendered page is larger than {MAX_BYTES // MIB} MiB")
        if self._is_scrolling_late:
            return refusal(f"it was still loading more after {scrolling.SCROLL_SECONDS:g} s of scrolling")
        return None

    def _why_incomplete(self) -> Failure | None:
        """A page that lacks some of its data must not pass for a change."""
        shown, requests, wait_for = self._shown, self._requests, self._job.settings.wait_for
        if wait_for and shown.is_awaited:
            return None
        is_missed = shown.is_bare or (self._job.is_watched and shown.is_found is False)
        if failure := requests.over_limit or requests.failure(of_any_site=is_missed):
            hint = (
                ", and the page lacks what is wanted"
                if wait_for or is_missed
                else " (if the page does without it, set `wait_for`)"
            )
            return replace(failure, reason=failure.reason + hint)
        if wait_for:
            return refusal(f'nothing matches `wait_for` "{wait_for}" after {self._seconds:g} s')
        if shown.is_placeholder:
            return refusal("it only says that it is loading (if it takes longer, set `wait_for`)")
        return None

    async def _picture(self) -> bytes:
        """Empty if the page went on to another, in which what the steps typed may show."""
        tab, plan = self._tab, self._job.plan
        if not (plan and plan.entered_values):
            return await tab.picture()
        with suppress(CallRefused):  # it is loading anew
            concealed = await conceal(tab.frames, plan)
            if self._job.wants_boxes:  # a mask is shorter than its secret, so things have moved
                self._body = await tab.frames.html(self._metas, with_boxes=True) or self._body
            picture = await tab.picture()
            if set(tab.frames) <= set(concealed):
                return picture
        return b""

    async def _response(self) -> Response:
        plain, picture = self._job.response, await self._picture() if self._job.settings.screenshot else b""
        assert self._body is not None
        headers = {**plain.headers, "content-type": _HTML}
        for name in ("etag", "last-modified"):  # they describe the page before rendering
            headers.pop(name, None)
        return replace(
            plain,
            headers=headers,
            body=self._body,
            rendered=True,
            source=(plain.body, plain.headers.get("content-type", "")),
            screenshot=picture,
            dom_only=self._dom_only,
            answered=self._requests.answered,
            ended_at=self._tab.address,
        )


async def shown_in(job: RenderJob, body: bytes, content_type: str) -> VisibleContent:
    page, settings = Page(job.request.url.href, body, content_type), job.settings
    return await asyncio.to_thread(visible_content, page, job.find, settings.wait_for, settings.select)


def refusal(reason: str) -> Failure:
    return Failure(Fault.PERMANENT, reason, 0)
