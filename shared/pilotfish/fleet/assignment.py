"""What one tick decides: which instance owns each domain, and which crawl messages to send. Pure."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.records.crawl_messages import CrawlMessage, is_wanted, messages_for
from pilotfish.storage.records.registry import Control, Domain, Instance, instance_key


def assign(domains: Sequence[Domain], instances: Sequence[str]) -> dict[str, str]:
    """Each domain's owner, with even counts and the fewest moves. There must be at least one instance."""
    by_instance: dict[str, list[Domain]] = {name: [] for name in instances}
    unassigned: list[Domain] = []
    for domain in domains:
        by_instance.get(domain.owner, unassigned).append(domain)
    share, extras = divmod(len(domains), len(instances))
    mean_load = _load(domains) / len(instances)

    # An instance that already holds more than its share keeps one extra: that saves a move.
    for owned in sorted((owned for owned in by_instance.values() if len(owned) > share), key=_load):
        keep = share + (extras > 0)
        extras -= keep - share
        unassigned += _take_out(owned, len(owned) - keep, _load(owned) - mean_load)

    lightest = [(_load(owned), name) for name, owned in by_instance.items() if len(owned) <= share]
    heapq.heapify(lightest)
    for domain in sorted(unassigned, key=lambda domain: (-_weight(domain), domain.name)):
        load, name = heapq.heappop(lightest)
        while len(by_instance[name]) == share and not extras:
            load, name = heapq.heappop(lightest)
        by_instance[name].append(domain)
        if len(by_instance[name]) > share:
            extras -= 1
        else:
            heapq.heappush(lightest, (load + _weight(domain), name))
    return check_assignment(domains, by_instance)


def check_assignment(
    domains: Sequence[Domain], by_instance: Mapping[str, Sequence[Domain]]
) -> dict[str, str]:
    owners = {domain.name: name for name, owned in by_instance.items() for domain in owned}
    if sum(map(len, by_instance.values())) != len(domains) or owners.keys() != {
        domain.name for domain in domains
    }:
        raise PilotfishError(
            "the assignment does not give every domain exactly one owner, so nothing was sent"
        )
    return owners


def _take_out(owned: list[Domain], count: int, excess_load: float) -> list[Domain]:
    """Remove and return `count` domains whose total weight is nearest to `excess_load`."""
    if not count:
        return []
    owned.sort(key=_weight)
    weight = _load(owned[:count])
    best, best_gap = 0, abs(weight - excess_load)
    for start in range(1, len(owned) - count + 1):
        weight += _weight(owned[start + count - 1]) - _weight(owned[start - 1])
        if abs(weight - excess_load) < best_gap:
            best, best_gap = start, abs(weight - excess_load)
    taken = owned[best : best + count]
    del owned[best : best + count]
    return taken


def _weight(domain: Domain) -> int:
    return max(1, domain.targets)


def _load(owned: Sequence[Domain]) -> int:
    return sum(map(_weight, owned))


@dataclass
class TickPlan:
    """What one tick is to write and send."""

    # By row key.
    changes: defaultdict[str, dict[str, object]] = field(default_factory=lambda: defaultdict(dict))
    messages: list[tuple[str, CrawlMessage]] = field(default_factory=list)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    counts: dict[str, int] = field(default_factory=dict)


def plan_tick(
    control: Control,
    domains: Sequence[Domain],
    now: float,
    tick: float,
    lease: float,
    *,
    halted: bool = False,
    spent_budgets: Collection[str] = (),
) -> TickPlan:
    """Plan a tick, and update `domains` to match.

    If `halted`, all domains lose their owner, which stops them. One that waits for a budget which is no
    longer spent falls due.
    """
    plan = TickPlan()
    alive = [] if halted else control.alive(now)
    if alive or halted:
        owners = assign(domains, alive) if alive else {}
        for domain in domains:
            _assign(plan, domain, owners.get(domain.name, ""))
    plan.counts = dict(Counter(domain.owner for domain in domains if domain.owner))

    for domain in domains:
        if domain.spent_budget and domain.spent_budget not in spent_budgets and domain.due > now:
            domain.due = plan.changes[domain.key]["Due"] = now
    wanted = [domain for domain in domains if is_wanted(domain, now, tick)] if alive else []
    for domain in wanted:
        domain.busy_until = plan.changes[domain.key]["BusyUntil"] = max(now, domain.due) + lease
    plan.messages = list(messages_for(wanted, now, tick))

    for owner, message in sorted(plan.messages, key=lambda sent: sent[1].visible_at):
        if not control.instances[owner].asked_at:
            plan.changes[instance_key(owner)].setdefault("AskedAt", message.visible_at)
    for name, instance in control.instances.items():
        if instance.state(now) in ("alive", "deaf") and _needs_probe(instance, now):
            plan.changes[instance_key(name)]["ProbedAt"] = now
            plan.messages.append((name, CrawlMessage(visible_at=now)))
    return plan


def _needs_probe(instance: Instance, now: float) -> bool:
    """Whether to test an instance that has left a message unanswered.

    The first probe is early, so that one lost message costs it no domains. Later ones are rarer, as they pile
    up.
    """
    overdue = now - instance.asked_at - instance.waking
    pause = min(max(instance.lease / 3, overdue / 4), 20 * instance.lease)
    return bool(instance.asked_at) and now - max(instance.asked_at, instance.probed_at) > pause


def _assign(plan: TickPlan, domain: Domain, owner: str) -> None:
    if owner != domain.owner:
        plan.moves[domain.owner, owner] += 1
        plan.changes[domain.key] |= {"Owner": owner, "BusyUntil": 0.0}
        domain.owner, domain.busy_until = owner, 0
