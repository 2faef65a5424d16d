"""A seeded run of every kind of fault against three instances, and the checks that follow it."""

import random
import re
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from pilotfish.crawl.run import MAX_UNSAVED_PAGES
from pilotfish.storage.names import name_of
from pilotfish.storage.records import warc
from pilotfish.storage.records.pages import PAGES_END, PAGES_START
from tests.support.fault_proxy import Drop, EmptyPage, Fail, FaultProxy, Hold, LoseReply, Repeat, Swallow
from tests.support.locks import is_locked
from tests.support.rig import fetched, tree
from tests.support.waiting import wait_until
from tests.system.folder_faults import FolderFaults
from tests.system.outages import Outages, Proxy, Site

INSTANCES = ("one", "two", "three")
CONCURRENCY = 2
SITE_OUTAGES = ("refuse", 503, "hang")
PROXY_OUTAGES = ("refuse", 502)
SMALL_FAULTS = ("500", "503", "dropped", "lost reply", "500 after", "empty page", "swallowed", "repeated")


@dataclass(frozen=True)
class Form:
    domains: int
    pages: int  # in each
    delay: float
    kills: int
    outage: float  # of storage
    sites_down: int  # the direct ones first
    site_outage: float  # a page's attempts are spent within 14 s
    proxy_outage: float
    collect: float


class Chaos:
    def __init__(self, rig, seed, form):
        self.rig, self.form = rig, form
        self.chance, self._dice = random.Random(seed), random.Random(seed)
        self.lease = rig.settings["lease_seconds"]
        self.hosts = [f"d{number}.localhost" for number in range(form.domains)]
        self.sites = {host: rig.enter_context(Site()) for host in self.hosts}
        self.urls = {host: tree(site, host, form.pages) for host, site in self.sites.items()}
        self.proxied = self.hosts[-(form.domains // 3) :]
        self.web_proxies = [rig.enter_context(Proxy(f"p{number}")) for number in range(3)]
        self._plan_outages()
        self.proxy = rig.enter_context(faults_for(rig.storage))
        self.landed = Counter()  # the faults that came while work remained
        self.interruptions = Counter()  # by domain
        self._outage = False
        self._trap = None
        self._release = threading.Event()
        self.held = None

    def _plan_outages(self):
        """They fall among the other faults as they may."""
        form, chance = self.form, self.chance
        kinds = cycle(chance.sample(SITE_OUTAGES, len(SITE_OUTAGES)))
        for number, site in enumerate(self.sites.values()):
            self.rig.callback(Outages([site], [site], form.site_outage).close)
            if number < form.sites_down:
                site.outages.planned.append((chance.uniform(0.1, 0.8) * form.pages, next(kinds)))
        behind = [self.sites[host] for host in self.proxied]
        self.proxy_outages = Outages(self.web_proxies, behind, form.proxy_outage)
        self.rig.callback(self.proxy_outages.close)
        for start, kind in zip((0.1, 0.5), chance.sample(PROXY_OUTAGES, 2), strict=True):
            share = chance.uniform(start, start + 0.3)
            self.proxy_outages.planned.append((share * form.pages * len(behind), kind))

    def run(self):
        rig = self.rig
        rig.settings["collect_seconds"] = self.form.collect
        rig.add_proxies(*(proxy.url for proxy in self.web_proxies))
        rig.serve_all(*INSTANCES, storage=self.proxy.connection, prelude=self.proxy.prelude)
        self.proxy.rule = self._rule
        for number, host in enumerate(self.hosts):
            rig.add(
                self.urls[host],
                delay=self.form.delay,
                concurrency=CONCURRENCY,
                blobs="warc" if number % 4 else "page",
                direct=host not in self.proxied,
            )
        faults = [self.freeze, self.outage, self.hold_back, *[self.kill] * self.form.kills]
        self.chance.shuffle(faults)
        for fault in faults:
            self._wait_for_progress()
            time.sleep(self.chance.uniform(0, 1))
            fault()
            self.landed[fault.__name__] += self._work_remains()
        self._wait_until(lambda: not self._work_remains() or not any(each.working for each in rig.domains()))
        rig.wait_until_done()

    def kill(self):
        name = self._victim()
        self.rig.processes[name].kill()
        self.rig.processes[name].wait()
        time.sleep(self.chance.choice([0, self.lease + 2]))
        self._restart(name)

    def freeze(self):
        process = self.rig.processes[self._victim()]
        process.send_signal(signal.SIGSTOP)
        thaw_at = time.time() + self.lease + 3
        if isinstance(self.rig.storage, Path) and is_locked(self.rig.storage, self.lease / 2):
            self.interruptions.update(self.hosts)  # it froze in mid-write, which is an outage for all
        time.sleep(thaw_at - time.time())
        process.send_signal(signal.SIGCONT)

    def outage(self):
        self.interruptions.update(self.hosts)
        self._outage = True
        time.sleep(self.form.outage)
        self._outage = False

    def hold_back(self):
        """One checkpoint arrives only after its sender has died and a successor has committed."""
        self._trap = min(self.hosts, key=lambda host: len(self.sites[host].log))
        wait_until(lambda: self.held, 120)
        host, self._trap = self._trap, None
        store = self.rig.store(self.urls[host])
        holder = store.rows.get("~a-lease")["Holder"] or self.rig.app.registry.domain(host).owner
        self._interrupt(holder)
        self.rig.processes[holder].kill()
        self.rig.processes[holder].wait()
        stored = self._count_rows(store)
        self._restart(holder)
        self._wait_until(lambda: self._count_rows(store) > stored)
        self._release.set()
        assert self.held.done.wait(30)

    def _count_rows(self, store):
        return sum(1 for _ in store.rows.range(PAGES_START, PAGES_END, columns=()))

    def _wait_until(self, condition):
        """Slowly, so that many seeds can share a machine."""
        wait_until(lambda: condition() or time.sleep(0.5), 240)

    def _restart(self, name):
        """It must be up before the next fault: `serve` refuses to start during an outage."""
        started_at = time.time()
        self.rig.serve(name, self.proxy.connection, self.proxy.prelude)
        self._wait_until(lambda: self.rig.app.registry.control().instances[name].beat_at > started_at)

    def _victim(self):
        name = self.chance.choice(INSTANCES)
        self._interrupt(name)
        return name

    def _interrupt(self, name):
        """Its domains, and any that are just now moving away from it."""
        for domain in self.rig.domains():
            lease = self.rig.app.store.domain(domain.name, domain.place).rows.get("~a-lease") or {}
            self.interruptions[domain.name] += name in (domain.owner, lease.get("Holder"))

    def _wait_for_progress(self):
        def served():
            return sum(len(site.log) for site in self.sites.values())

        enough = served() + 2 * len(self.hosts)
        self._wait_until(lambda: served() > enough and len(self.rig.alive()) == 3)

    def _work_remains(self):
        return any(len(fetched(site)) < self.form.pages for site in self.sites.values())

    def _rule(self, call):
        if self._outage:
            return self._dice.choice([Drop(), Fail(503, "ServerBusy")])
        if self._trap and not self.held and is_checkpoint(call, self._trap):
            self.held = call
            return Hold(self._release)
        is_send = call.service == "queue" and call.method == "POST"
        is_query = call.service == "table" and call.method == "GET" and "filter=" in call.path
        odds = {"500": 0.01, "503": 0.01, "dropped": 0.01, "lost reply": 0.02, "500 after": 0.01}
        odds |= {"empty page": 0.1 * is_query, "swallowed": 0.15 * is_send, "repeated": 0.2 * is_send}
        kind = self._dice.choices([*odds, None], [*odds.values(), 1 - sum(odds.values())])[0]
        if is_send:  # they are few, so chance alone can leave one of their faults out
            kind = next((each for each in ("swallowed", "repeated") if not self.landed[each]), kind)
        if kind and not self.landed[kind]:
            self.landed[kind] += self._work_remains()
        actions = [
            Fail(),
            Fail(503, "ServerBusy"),
            Drop(),
            LoseReply(),
            LoseReply(500),
            EmptyPage(),
            Swallow(),
            Repeat(),
        ]
        return dict(zip(SMALL_FAULTS, actions, strict=True)).get(kind)

    def check(self):
        """Returns how many fetches were repeats."""
        form, repeats = self.form, 0
        assert all(self.landed[kind] for kind in (*SMALL_FAULTS, "freeze", "outage", "hold_back")), (
            self.landed
        )
        assert self.landed["kill"] == form.kills
        assert was_refused(self.held)
        assert sorted(self.proxy_outages.begun, key=str) == [502, "refuse"]
        assert {kind for site in self.sites.values() for kind in site.outages.begun} == set(SITE_OUTAGES)
        last_fetch = max(site.log[-1].started for site in self.sites.values())
        assert any(at < last_fetch for at in self.collected()), "no orphan was deleted while work remained"
        # A holder that cannot commit stops fetching within a lease.
        checkpoint = min(MAX_UNSAVED_PAGES, self.lease / form.delay + CONCURRENCY)
        for host, site in self.sites.items():
            url = self.urls[host]
            rows = self.rig.rows(url)
            assert len(rows) == form.pages, host
            assert {(row.status, row.visited_count) for row in rows.values()} == {("visited", 1)}, host
            self._check_blobs(host, rows)
            assert self.rig.domain_status(url)["pages"] == {"visited": form.pages}
            assert {"via" in hit.headers for hit in site.log} == {host in self.proxied}
            # Each outage ends with a probe that is served, and a refusal begins by cutting off a reply.
            outages = site.outages.begun + self.proxy_outages.begun * (host in self.proxied)
            extra = max(0, fetched(site).total() - form.pages - len(outages) - outages.count("refuse"))
            assert extra <= self.interruptions[host] * checkpoint, host
            repeats += extra
        return repeats

    def collected(self):
        """When each blob was deleted. No page has a second version, so only the collector deletes any."""
        calls = (call for call in self.proxy.log if call.service == "blob" and call.method == "DELETE")
        return [call.time for call in calls if call.status == 202]

    def _check_blobs(self, host, rows):
        """No row is written twice, so one that ever named a missing blob still does."""
        store, named = self.rig.store(self.urls[host]), {row.current.blob for row in rows.values()}
        self._wait_until(lambda: self.rig.blobs(self.urls[host]) <= named)
        blobs = {name: store.account.blobs.get(store.place.container, name) for name in named}
        for path, row in rows.items():
            body, start = blobs[row.current.blob], row.current.offset
            body = body if start is None else warc.body_of(body[start : start + row.current.length])
            assert f"<title>{host} {path[1:] or 0}<".encode() in body


def faults_for(storage):
    return FolderFaults(storage) if isinstance(storage, Path) else FaultProxy(storage)


def is_checkpoint(call, host):
    return b"VisitedCount" in call.body and name_of(host).encode() in call.body


def was_refused(call):
    """Azure accepts a transaction's request, and refuses it inside the reply."""
    return (re.findall(rb"HTTP/1.1 (\d+)", call.reply) if call.reply else [b"%d" % call.status]) == [b"412"]
