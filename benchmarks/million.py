"""A million small pages with default settings: 700,000 over 14 domains, and then 300,000 on one more."""

import json
import sys
import time
from argparse import Namespace
from bisect import bisect
from functools import partial
from statistics import median

from benchmarks.commands import FLAT_OUT, pilotfish
from benchmarks.measure import Running, TrialFailed
from benchmarks.rounds import new_parser, run_rounds
from benchmarks.stage import Figures, Stage, Web, new_stage

_SMALL_DOMAINS = 14
_LARGE_SHARE = 0.3
_BLOCKS = 10


def run(options: Namespace) -> Figures:
    large = int(_LARGE_SHARE * options.pages)
    small = (options.pages - large) // _SMALL_DOMAINS
    with new_stage(options, _SMALL_DOMAINS + 1, large, delay=0, web=Web("small")) as stage:
        *others, last = stage.origins
        figures = _crawl(stage, "many domains", others, small) | _crawl(stage, "one domain", [last], large)
        figures["status: seconds"] = median(
            stage.run(pilotfish("status", "--json")).seconds for _ in range(3)
        )
        domains = json.loads((stage.folder / "stdout").read_text())["domains"]
        if (stored := sum(each["pages"]["visited"] for each in domains)) != large + len(others) * small:
            raise TrialFailed(f"{stored:,} pages are stored")
        files = (stage.folder / ".pilotfish").rglob("*")
        return figures | {
            "pages": stored,
            "folder MB": sum(file.stat().st_size for file in files) / 1e6,
            "doctor: seconds": stage.run(pilotfish("doctor")).seconds,
            "purge of one small domain: seconds": stage.run(pilotfish("purge", others[0], "--yes")).seconds,
        }


def _crawl(stage: Stage, label: str, origins: list[str], pages: int) -> Figures:
    """Its pages in ten blocks, each with its speed, its CPU and the most memory in use."""
    samples: list[tuple[float, float, float, float]] = []

    def sample(running: Running) -> None:
        while True:
            try:
                samples.append((time.time(), running.cpu_seconds(), running.own_mb(), running.resident_mb()))
                running.sleep_until(time.time() + 0.5)
            except TrialFailed:  # it has ended
                return

    began = time.time()
    command = pilotfish("crawl", *origins, f"--max-pages={pages}", *FLAT_OUT)
    stage.run_during(command, sample)
    times = [visit.time for visit in stage.visits() if visit.page >= 0 and visit.time > began]
    size, blocks = (len(times) - 1) // _BLOCKS, []
    for number in range(_BLOCKS):
        start, end = times[number * size], times[(number + 1) * size]
        during = samples[bisect(samples, (start,)) - 1 : bisect(samples, (end,))]
        cpu = 1000 * (during[-1][1] - during[0][1]) / size
        memory = {"MB": max(each[2] for each in during), "MB with workers": max(each[3] for each in during)}
        blocks.append({"pages/s": size / (end - start), "CPU ms/page": cpu} | memory)
    for figure in blocks[0]:
        print(f"{label}, {figure} by block:", *(f"{each[figure]:.4g}" for each in blocks), file=sys.stderr)
    ends = {"first": blocks[0], "last": blocks[-1]}
    return {f"{label}, {end} tenth: {name}": block[name] for name in blocks[0] for end, block in ends.items()}


def main() -> None:
    parser = new_parser(__doc__, rounds=1)
    parser.add_argument("--pages", type=int, default=1_000_000, help="in all")
    options = parser.parse_args()
    run_rounds(options, {"million": partial(run, options)})


if __name__ == "__main__":
    main()
