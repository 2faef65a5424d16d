"""Trying proxies from this machine. The fleet's own view of their health is left alone."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pilotfish.context import AppContext
from pilotfish.fetch.fetcher import Fetcher
from pilotfish.fetch.messages import Failure, Limits, Response, Session
from pilotfish.fetch.outgoing import Outgoing
from pilotfish.fetch.proxies.permits import Permits
from pilotfish.model.proxy import Proxy
from pilotfish.urls.url import Url

_LIMITS = Limits(connect_seconds=5, total_seconds=15)
_AT_ONCE = 16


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
        hosts = frozenset({proxy.host, url.host if url else proxy.host})
        reply: Response | Failure | None
        async with turns:
            started = time.monotonic()
            if url is None:
                reply = await fetcher.greet(proxy, hosts)
            else:
                reply = await fetcher.send(
                    fetcher.request(url, Outgoing(), Session(proxy), hosts, truncate_at=1024)
                )
        if isinstance(reply, Failure):
            ok, detail = False, reply.proxy_problem or reply.reason
        else:
            ok, detail = (reply.status < 400, f"HTTP {reply.status}") if reply else (True, "it answers")
        return Check(proxy.id, proxy.label, ok, round(time.monotonic() - started, 3), detail)

    turns, fetcher = asyncio.Semaphore(_AT_ONCE), Fetcher(app.settings, _LIMITS, fleet_permits(app))
    try:
        return await asyncio.gather(*map(check, proxies))
    finally:
        await fetcher.close()


def fleet_permits(app: AppContext) -> Permits:
    """A proxy's stated limit holds for a single request outside a crawl too."""
    return Permits(app.proxies.rows, app.settings.lease)
