"""Rendering one page outside any run, as a check would."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import nullcontext

from pilotfish.fetch.browser.cache import Fetch
from pilotfish.fetch.browser.devtools import NoBrowser
from pilotfish.fetch.browser.job import RenderJob
from pilotfish.fetch.browser.renderer import Renderer
from pilotfish.fetch.messages import Failure, Request, Response
from pilotfish.monitor.rules import ComparisonRules
from pilotfish.runtime.errors import PilotfishError
from pilotfish.runtime.settings import Settings
from pilotfish.urls.url import Url


async def render_once(
    request: Request,
    plain: Response,
    comparison: ComparisonRules,
    settings: Settings,
    fetch: Fetch,
    own_headers: Callable[[Url], Mapping[str, str]],
    given_url: str,
) -> Response:
    async def paced(asked: Request) -> Response | Failure:
        async with turns if asked.url.domain == request.url.domain else nullcontext():
            return await fetch(asked)

    renderer, turns = Renderer(settings), asyncio.Semaphore(comparison.settings.concurrency)
    job = RenderJob(
        request,
        plain,
        comparison.settings,
        comparison.find,
        comparison.fingerprint,
        paced,
        own_headers,
        given_url,
        is_watched=True,
    )
    try:
        reply = await renderer.render(job)
    except NoBrowser as error:
        raise PilotfishError(f"no browser: {error}") from None
    finally:
        await renderer.browser.close()
    if isinstance(reply, Failure):
        raise PilotfishError(f"cannot render {request.url.href}: {reply.reason}")
    return reply
