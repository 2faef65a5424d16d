"""What the answer to a request for robots.txt means, by RFC 9309."""

from contextlib import suppress

from pilotfish.fetch.messages import Response
from pilotfish.fetch.redirects import BadRedirect, destination_of
from pilotfish.storage.records.visit import Visit

_MAX_REDIRECTS = 5


def read_robots(
    visit: Visit, response: Response | None, problem: str
) -> tuple[bytes | None, Visit | None, str]:
    """The rules, or the next hop, or why nothing may be fetched. A 4xx or too many hops mean no rules."""
    if response is None or problem or response.status >= 500 or response.status == 429:
        cause = problem or f"HTTP {response.status if response else ''}"
        return None, None, f"{cause} (asking for robots.txt)"
    with suppress(BadRedirect):
        if len(visit.via) < _MAX_REDIRECTS and (url := destination_of(visit.url, response)):
            via = (*visit.via, visit.url.key)
            return (
                None,
                Visit(url, visit.target, visit.crawl, kind="robots", origin=visit.origin, via=via),
                "",
            )
    return response.body if response.status < 300 else b"", None, ""
