"""Pilotfish as the benchmarks drive it: only through its command line."""

import compileall
import json
import sys
from collections import Counter
from functools import cache

from benchmarks.stage import ROOT, Figures, Stage

FLAT_OUT = ("--delay=0", "--concurrency=8")


@cache
def _compile() -> None:
    """As pip has done for the peers. Python may have been told not to keep what it compiles."""
    compileall.compile_dir(ROOT / "shared", quiet=1)


def pilotfish(*arguments: str) -> list[str]:
    _compile()
    return [sys.executable, "-m", "pilotfish", *arguments]


def usage(stage: Stage) -> Counter[str]:
    """The running totals, with all storage calls summed as "calls"."""
    stage.run(pilotfish("status", "--json"))
    totals: Counter[str] = Counter(json.loads((stage.folder / "stdout").read_text())["usage"])
    totals["calls"] = sum(totals[f"calls.{kind}"] for kind in ("table", "queue", "blob", "blob_read"))
    return totals


def crawl(stage: Stage, *arguments: str, pages_per_domain: int | None = None) -> Figures:
    cap = pages_per_domain or stage.pages
    pages = cap * stage.domains
    figures = stage.crawl(pilotfish("crawl", "--from", stage.seeds, f"--max-pages={cap}", *arguments), pages)
    used = usage(stage)
    return figures | {
        "storage calls/page": used["calls"] / pages,
        "table calls/page": used["calls.table"] / pages,
        "queue calls/page": used["calls.queue"] / pages,
        "blob calls/page": (used["calls.blob"] + used["calls.blob_read"]) / pages,
        "rows read/page": used["rows_read"] / pages,
        "busy seconds": used["busy_seconds"],
    }
