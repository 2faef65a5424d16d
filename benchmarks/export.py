"""Export's peak memory at N rows and at ten times as many."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from benchmarks.commands import FLAT_OUT, crawl, pilotfish
from benchmarks.measure import TrialFailed
from benchmarks.rounds import new_parser, run_rounds
from benchmarks.stage import Figures, new_stage

EXPORTS = {
    "jsonl": ["--format=jsonl"],
    "csv": ["--format=csv"],
    "parquet": ["--format=parquet"],
    "text": ["--format=jsonl", "--text"],  # reads every body
}


def run(options: Namespace, rows: int) -> Figures:
    figures: Figures = {}
    with new_stage(options, options.domains, rows // options.domains, delay=0) as stage:
        crawl(stage, *FLAT_OUT, "--blobs=warc")
        for form, arguments in EXPORTS.items():
            cost = stage.run(pilotfish("export", *arguments))
            if (written := _count_rows(stage.folder / "stdout", form)) != rows:
                raise TrialFailed(f"the {form} export has {written:,} rows, not {rows:,}")
            figures |= {f"{form}: peak MB": cost.peak_mb, f"{form}: rows/s": rows / cost.seconds}
    return figures


def _count_rows(file: Path, form: str) -> int:
    if form == "parquet":
        import duckdb

        return len(duckdb.read_parquet(str(file)))
    with file.open("rb") as lines:
        return sum(1 for _ in lines) - (form == "csv")


def main() -> None:
    parser = new_parser(__doc__, rounds=1)
    parser.add_argument("--rows", type=int, default=5000, help="N")
    parser.add_argument("--domains", type=int, default=10, help="that share the rows")
    options = parser.parse_args()
    if options.rows % options.domains:
        parser.error("--rows must be a multiple of --domains")
    trials = {"small": partial(run, options, options.rows), "large": partial(run, options, 10 * options.rows)}
    run_rounds(options, trials, [(f"{form}: peak MB", "large", "small") for form in EXPORTS])


if __name__ == "__main__":
    main()
