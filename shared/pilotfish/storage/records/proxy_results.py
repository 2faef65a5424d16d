"""How each proxy's latest requests went. Its totals say little of that once it has a long history."""

from collections.abc import Iterable, Mapping

_LATEST = 20  # requests
# So that the results fit in a row beside the totals, with those of proxies that have been removed.
_SMALLEST_PART = 5  # requests
_MOST_PROXIES = 7_000

# Requests that were reported together, as [when, how many, how many failed].
Part = list[float]
Results = dict[str, list[Part]]  # by the proxy's id, oldest first


def add_results(results: Results, amounts: Mapping[str, float], now: float) -> None:
    """Take in a meter's amounts, and drop the parts that are no longer among the latest."""
    for name, amount in amounts.items():
        if not (name.startswith("proxy.") and name.endswith(".requests") and amount):
            continue
        proxy = name.split(".")[1]
        parts = results[proxy] = results.pop(proxy, [])  # the last to be used comes last
        _, requests, failures = parts.pop() if parts and parts[-1][1] < _SMALLEST_PART else (0, 0, 0)
        failures += int(amounts.get(f"proxy.{proxy}.failures", 0))
        parts.append([round(now, 3), requests + int(amount), failures])
        while sum(part[1] for part in parts[1:]) >= _LATEST:
            del parts[0]
    for proxy in list(results)[:-_MOST_PROXIES]:
        del results[proxy]


def failing_shares(by_instance: Iterable[Results]) -> dict[str, float]:
    """For each proxy, the share of its latest requests that failed, whichever instances sent them."""
    merged: Results = {}
    for results in by_instance:
        for proxy, parts in results.items():
            merged.setdefault(proxy, []).extend(parts)
    return {proxy: _failing_share(parts) for proxy, parts in merged.items()}


def _failing_share(parts: Iterable[Part]) -> float:
    counted = failed = 0.0
    for _, requests, failures in sorted(parts, key=lambda part: part[0])[::-1]:
        taken = min(requests, _LATEST - counted)
        counted, failed = counted + taken, failed + failures * taken / requests
    return failed / counted
