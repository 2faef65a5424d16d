"""Trying proxies from this machine. The fleet's own view of their health is left alone."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from pilotfish.context import AppContext
from pilotfish.fetch.curl.downloader import Downloader
from pilotfish.fetch.messages import Failure, Fault, Limits, Request, Response, Session
from pilotfish.fetch.proxies.permits import NoPermit, Permits
from pilotfish.model.proxy import Proxy
from pilotfish.urls.guard import Guard
from pilotfish.urls.url import Url

_LIMITS = Limits(connect_seconds=5, total_seconds=15)
_AT_ONCE = 16
_PERMIT_SECONDS = 10


@dataclass(frozen=True)
class Check:
    id: str
    proxy: str
    ok: bool
    seconds: float
    detail: str


def check_proxies(app: AppContext, proxies: Sequence[Proxy], url: Url | None) -> list[Check]:
    """Fetches the URL through each proxy, or without one greets each in a way that involves no site."""
    return asyncio.run(_check_all(app, proxies, url))


async def _check_all(app: AppContext, proxies: Sequence[Proxy], url: Url | None) -> list[Check]:
    async def check(proxy: Proxy) -> Check:
        guard = Guard(app.settings.allow_networks, frozenset({proxy.host, url.host if url else proxy.host}))
        reply: Response | Failure | None
        async with turns:
            started = time.monotonic()
            if url is None:
                reply = await downloader.greet(proxy, guard, _LIMITS.connect_seconds)
            else:
                request = Request(url, guard, session=Session(proxy), truncate_at=1024)
                reply = await fetch_permitted(downloader, permits, request)
        if isinstance(reply, Failure):
            ok, detail = False, reply.reason.removeprefix("proxy: ")
        else:
            ok, detail = (reply.status < 400, f"HTTP {reply.status}") if reply else (True, "it answers")
        return Check(proxy.id, proxy.label, ok, round(time.monotonic() - started, 3), detail)

    turns, downloader = asyncio.Semaphore(_AT_ONCE), Downloader(app.settings.user_agent, _LIMITS)
    permits = fleet_permits(app)
    try:
        return await asyncio.gather(*map(check, proxies))
    finally:
        await downloader.close()
        await permits.close()


async def fetch_permitted(
    downloader: Downloader, permits: Permits | None, request: Request
) -> Response | Failure:
    """A proxy's stated limit holds for a single request from the command line too."""
    permit = permits.borrowed(request.session.proxy, _PERMIT_SECONDS) if permits else nullcontext()
    try:
        async with permit, downloader.fetch(request) as reply:
            return reply
    except NoPermit:
        return Failure(Fault.PROXY_DOWN, "proxy: the fleet is using all of its limit", 0)


def fleet_permits(app: AppContext) -> Permits:
    return Permits(app.proxies.rows, app.settings.lease)
