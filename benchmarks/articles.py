"""Main content against trafilatura's on labelled articles, and whether code blocks stay verbatim."""

import argparse
import json
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trafilatura
from markdown_it import MarkdownIt

from pilotfish.extract.content.main_content import main_content
from pilotfish.extract.html.text import normalise_text
from pilotfish.extract.page import Page

MARGIN = 0.01
COMMONMARK = MarkdownIt().enable("table")


def ours(body: bytes, url: str) -> str:
    """The Markdown as a reader sees it, since a snippet may run across a link."""
    markdown = main_content(Page(url, body, "text/html")).markdown or ""
    return Page(url, COMMONMARK.render(markdown).encode(), "text/html; charset=utf-8").text


def theirs(body: bytes, url: str) -> str:
    """As in trafilatura's own evaluation."""
    return trafilatura.extract(body, include_comments=False) or ""


def f1(extract: Callable[[bytes, str], str], folder: Path, articles: list[dict[str, Any]]) -> float:
    counts: Counter[tuple[str, bool]] = Counter()
    started = time.monotonic()
    for article in articles:
        text = _plain(extract((folder / article["file"]).read_bytes(), article["url"]))
        counts.update((side, _plain(each) in text) for side in ("with", "without") for each in article[side])
    found, missed, extra = counts["with", True], counts["with", False], counts["without", True]
    score = 2 * found / (2 * found + missed + extra)
    print(
        f"{extract.__name__}: F1 {score:.3f}, precision {found / (found + extra):.3f}, "
        f"recall {found / (found + missed):.3f}, {len(articles)} pages in {time.monotonic() - started:.1f} s"
    )
    return score


def _plain(text: str) -> str:
    return re.sub(r"\s+", " ", normalise_text(text))


def code_is_verbatim(folder: Path) -> bool:
    blocks = same = 0
    for file in sorted(folder.rglob("*.html")):
        page = Page(f"http://docs.test/{file.relative_to(folder)}", file.read_bytes(), "text/html")
        wanted = Counter(pre.text().removesuffix("\n") + "\n" for pre in page.css("pre"))
        tokens = COMMONMARK.parse(main_content(page).markdown or "")
        fences = Counter(token.content for token in tokens if token.type == "fence")
        blocks, same = blocks + wanted.total(), same + (wanted & fences).total()
    print(f"{same:,} of {blocks:,} code blocks are verbatim")
    return same == blocks > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "articles", type=Path, help="a folder with index.json: a list of {file, url, with, without}"
    )
    parser.add_argument("--docs", type=Path, help="a folder of HTML, such as python3.11-doc's")
    options = parser.parse_args()
    articles = json.loads((options.articles / "index.json").read_bytes())
    is_level = f1(ours, options.articles, articles) >= f1(theirs, options.articles, articles) - MARGIN
    raise SystemExit(0 if (not options.docs or code_is_verbatim(options.docs)) and is_level else 1)


if __name__ == "__main__":
    main()
