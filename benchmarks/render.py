"""Rendering against Crawlee's Playwright crawler: where one page in ten needs a browser, and where all do."""

import json
import subprocess
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from benchmarks.commands import FLAT_OUT, pilotfish, usage
from benchmarks.measure import TrialFailed
from benchmarks.rounds import new_parser, run_rounds
from benchmarks.speed import HERE, install_peers
from benchmarks.stage import ROOT, Figures, new_stage
from pilotfish.fetch.browser.chromium import NOT_INSTALLED, find_chromium


def trial(options: Namespace, site: str, crawler: str) -> Figures:
    pages = options.pages if site == "mixed" else options.app_pages
    serve = [sys.executable, "-m", "tests.support.vue_shop", site, str(pages)]
    with (
        new_stage(options, 1, 1) as stage,
        subprocess.Popen(serve, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        assert server.stdout is not None
        texts: dict[str, str] = json.loads(server.stdout.readline())
        front = next(iter(texts))
        if crawler == "crawlee":
            python = options.peers_python or install_peers()
            script = HERE / "peers" / "crawlee_render.py"
            cost = stage.run([str(python.absolute()), str(script), front, str(find_chromium())])
            rendered, kept, member = pages, stage.folder / "pages.jsonl", "body"
        else:
            cost = stage.run(pilotfish("crawl", front, "--render=auto", "--blobs=warc", *FLAT_OUT))
            rendered, kept, member = usage(stage)["rendered"], stage.folder / "stdout", "text"
            stage.run(pilotfish("export", "--format=jsonl", "--text"))
        found = {each["url"]: each[member] for each in map(json.loads, kept.read_bytes().splitlines())}
    if lacking := [url for url, text in texts.items() if text not in (found.get(url) or "")]:
        raise TrialFailed(f"{len(lacking)} pages lack their content, such as {lacking[0]}")
    return {
        "pages/s": pages / cost.seconds,
        "CPU ms/page": 1000 * cost.cpu_seconds / pages,
        "peak MB": cost.peak_mb,
        "rendered %": 100 * rendered / pages,
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--pages", type=int, default=300, help="where one in ten needs a browser")
    parser.add_argument("--app-pages", type=int, default=100, help="where all do")
    parser.add_argument("--peers-python", type=Path, help="has the peers; else they go into .venv-peers")
    options = parser.parse_args()
    if not find_chromium():
        sys.exit(NOT_INSTALLED)
    sites, crawlers = ("mixed", "app"), ("pilotfish", "crawlee")
    trials = {f"{site}-{each}": partial(trial, options, site, each) for site in sites for each in crawlers}
    run_rounds(options, trials, [("pages/s", f"{site}-pilotfish", f"{site}-crawlee") for site in sites])


if __name__ == "__main__":
    main()
