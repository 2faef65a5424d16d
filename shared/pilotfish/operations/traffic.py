"""What the usage totals say of the requests of a domain or a proxy."""

from collections import defaultdict
from collections.abc import Mapping

from pilotfish.fetch.proxies.catalog import ProxySnapshot, Rest
from pilotfish.model.proxy import Proxy
from pilotfish.model.status import ProxyState, ProxyStatus, Traffic
from pilotfish.storage.records.logs import UsageTotals


def proxy_records(listing: ProxySnapshot, usage: UsageTotals) -> list[ProxyStatus]:
    by_proxy: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name, amount in totals_under("proxy.", usage["totals"]).items():
        proxy_id, _, what = name.partition(".")
        by_proxy[proxy_id][what] = amount
    return [
        _proxy_record(
            proxy,
            listing.resting.get(proxy.id),
            traffic_in(by_proxy[proxy.id]),
            usage["failing_shares"].get(proxy.id),
        )
        for proxy in listing.proxies
    ]


def _proxy_record(
    proxy: Proxy, rest: Rest | None, traffic: Traffic, failing_share: float | None
) -> ProxyStatus:
    """A proxy rests only once it is known to be at fault, which may take another that works."""
    requests = traffic["requests"]
    if failing_share is None:  # it was last used by the first release, or thousands of proxies ago
        failing_share = traffic["failures"] / max(1, requests)
    state: ProxyState
    if rest:
        state, reason = "resting", rest.reason
    elif failing_share > 0.5:
        state, reason = "in_doubt", "most of its latest requests failed, by its fault or the sites'"
    else:
        state, reason = "healthy" if requests else "untried", ""
    return {
        "id": proxy.id,
        "proxy": proxy.label,
        "limit": proxy.limit,
        "tier": proxy.tier,
        "state": state,
        "healthy": rest is None,
        "reason": reason or None,
        "probe_at": rest.until if rest else None,
        **traffic,
    }


def traffic_in(totals: Mapping[str, float]) -> Traffic:
    requests = int(totals.get("requests", 0))
    return {
        "requests": requests,
        "failures": int(totals.get("failures", 0)),
        "rate_limits": int(totals.get("rate_limits", 0)),
        "bytes": int(totals.get("bytes", 0)),
        "mean_seconds": round(totals.get("seconds", 0) / requests, 4) if requests else None,
    }


def totals_under(prefix: str, totals: Mapping[str, float]) -> dict[str, float]:
    return {name.removeprefix(prefix): amount for name, amount in totals.items() if name.startswith(prefix)}
