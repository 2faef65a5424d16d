"""Fetching a page to the end of its redirects: redirects -> login -> render -> proxy -> libcurl.

A crawl takes the same steps, but makes each hop a paced visit, and stores its sessions and proxies' health.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pilotfish.fetch.browser.devtools import NoBrowser
from pilotfish.fetch.cookies import CookieJar
from pilotfish.fetch.fetcher import Fetcher
from pilotfish.fetch.login import STILL_LOGGED_OUT, LoginForm
from pilotfish.fetch.messages import Cause, Failure, Fault, Request, Response, Session
from pilotfish.fetch.outgoing import Outgoing, outgoing
from pilotfish.fetch.redirects import BadRedirect, read_destination, why_not_follow
from pilotfish.fetch.render import FOR_A_LOGIN, Rendering, RenderRules, Send
from pilotfish.fetch.steps import StepPlan
from pilotfish.model.proxy import Proxy
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.local_faults import LocalFault
from pilotfish.storage.records.allowed_secrets import AllowedSecrets
from pilotfish.storage.records.targets import TargetSpec
from pilotfish.urls.url import Url


class CannotFetch(PilotfishError):
    def __init__(self, url: Url, reason: str, cause: Cause | None = None) -> None:
        super().__init__(f"cannot fetch {url.href}: {reason}")
        self.reason, self.cause = reason, cause


class CannotShow(PilotfishError):
    """The page came, but there is no browser, or the browser failed on it."""


class Chain:
    """One fetch of one target. Each method is a step, and calls the next. They raise PilotfishError.

    It keeps to the first of the `proxies` that works, and with none it connects directly.
    """

    def __init__(
        self,
        fetcher: Fetcher,
        spec: TargetSpec,
        environ: Mapping[str, str],
        trusted_hosts: frozenset[str],
        proxies: Sequence[Proxy],
        render_rules: RenderRules | None,
        allowed_secrets: AllowedSecrets | None,
    ) -> None:
        """Without `allowed_secrets`, the caller may send a secret anywhere."""
        self._allowed_secrets = allowed_secrets
        self._fetcher, self._spec, self._environ = fetcher, spec, environ
        self._trusted_hosts, self._proxies, self._render_rules = trusted_hosts, [*proxies], render_rules
        self._jar, self._turns = CookieJar(), asyncio.Semaphore(spec.settings.concurrency)
        self._form: LoginForm | None = None
        self._truncate_at: int | None = None
        self._login_page: tuple[Request, Response]

    async def fetch(self) -> tuple[Url, Response]:
        """The page where the target's redirects end, and its response, of whatever status."""
        url, has_new_cookie = self._spec.url, False
        via: list[str] = []
        while True:
            response = await self._logged_in(url)
            try:
                destination = await asyncio.to_thread(read_destination, url, response, self._spec.has_routes)
            except BadRedirect as error:
                raise CannotFetch(url, str(error)) from None
            if destination is None:
                return url, response
            via.append(url.key)
            has_new_cookie |= response.set_cookie
            if problem := why_not_follow(url, destination, via, has_new_cookie=has_new_cookie):
                raise CannotFetch(url, problem)
            if (allowed := self._allowed_secrets) and (
                problem := allowed.why_not_resend(self._spec.settings, url, destination)
            ):
                raise CannotFetch(url, problem)
            if self._spec.is_upgrade(url, destination):
                self._spec = replace(self._spec, upgraded=destination.origin)
            url = destination

    async def hop(self, url: Url, most_bytes: int, render_rules: RenderRules | None = None) -> Response:
        """Any URL, as the target would ask for it, with no redirect followed and the body cut short."""
        self._truncate_at, self._render_rules = most_bytes, render_rules
        return await self._logged_in(url)

    async def _logged_in(self, url: Url) -> Response:
        if (login := self._spec.settings.login) and self._form is None:
            self._form = LoginForm(login, self._spec.url, self._login_step, asyncio.to_thread)
            await self._form.log_in(self._environ, self._take_login_steps)
        response = await self._rendered(url)
        if self._form and await self._form.has_ended(url, response, lambda onward: True):
            raise PilotfishError(STILL_LOGGED_OUT)
        return response

    async def _login_step(self, url: Url, step: Outgoing) -> Response:
        self._login_page = await self._proxied(url, step)
        return self._login_page[1]

    async def _take_login_steps(self, plan: StepPlan) -> Response | Failure:
        return await self._in_browser(FOR_A_LOGIN, *self._login_page, plan)

    async def _rendered(self, url: Url) -> Response:
        request, plain = await self._proxied(url)
        if self._render_rules is None:
            return plain
        reply = await self._in_browser(self._render_rules, request, plain)
        if isinstance(reply, Failure):
            raise CannotShow(f"cannot render {url.href}: {reply.reason}")
        return reply

    async def _in_browser(
        self, rules: RenderRules, request: Request, plain: Response, plan: StepPlan | None = None
    ) -> Response | Failure:
        rendering = Rendering(self._fetcher, self._spec, self._environ, rules, self._paced)
        try:
            return await rendering.render(request, plain, plan)
        except NoBrowser as error:
            raise CannotShow(f"no browser: {error}") from None
        except LocalFault as error:
            return Failure(Fault.LOCAL, str(error), 0)

    async def _paced(self, send: Send) -> Response | Failure:
        async with self._turns:
            return await send()

    async def _proxied(self, url: Url, step: Outgoing | None = None) -> tuple[Request, Response]:
        own, proxies = outgoing(url, self._spec, self._environ, step), self._proxies
        while True:
            session = Session(proxies[0] if proxies else None, self._jar)
            truncate_at = None if step else self._truncate_at
            request = self._fetcher.request(url, own, session, self._trusted_hosts, truncate_at=truncate_at)
            reply = await self._fetcher.send(request)
            if isinstance(reply, Response):
                return request, reply
            if reply.fault not in (Fault.PROXY_DOWN, Fault.NO_PERMIT) or len(proxies) < 2:
                raise CannotFetch(url, reply.reason, None if reply.fault is Fault.PROXY_DOWN else reply.cause)
            del proxies[0]
