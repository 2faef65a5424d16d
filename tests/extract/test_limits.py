import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pilotfish.extract.document import ParseError
from pilotfish.extract.page import Page
from pilotfish.extract.templates.toml import TemplateError, parse_template
from pilotfish.monitor.compare import compared_content
from tests.extract.bombs import HTML, STRAY_END_TAGS, outcome
from tests.extract.pages import markdown_of

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_bombs_are_refused_and_a_full_sitemap_is_read_in_bounded_memory():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PILOTFISH_MEMORY_MB": "512"}
    command = [sys.executable, "-m", "tests.extract.bombs"]
    report = json.loads(subprocess.check_output(command, env=environment, timeout=180))
    assert [name for name, result in report["outcomes"].items() if not isinstance(result, str)] == []
    assert report["sitemap_links"] == 50_000
    assert report["peak_bytes"][0] < 180_000_000 and report["peak_bytes"][1] < 350_000_000


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "<p>text"),
        ("", "<p><font face=Arial><b>text"),
        ("<ul>", "<li><a href=/x>text"),
        ("<dl>", "<dt>a<dd><p>b"),
        ("<table>", "<tr><td><font size=2>a<td><div>b"),
        ("<select>", "<option>a"),
        ("", "<b><div>a</b></div><br><img src=x>"),
        ("<svg>", '<path d="M0 0"/>'),
        ("<script>", r"'<div><\/div>'"),
    ],
)
def test_sloppy_pages_are_read(start, unit):
    assert outcome(f"<a href=/x></a>{start}{unit * 8000}".encode(), sitemap=False) == 1


@pytest.mark.parametrize("name", ["genindex-all.html", "contents.html"])
def test_the_largest_pages_of_the_python_manual_are_read(name):
    if not (PYTHON_DOCS / name).exists():
        pytest.skip("python3.11-doc is not installed")
    assert outcome((PYTHON_DOCS / name).read_bytes(), sitemap=False) > 300


def test_stray_end_tags_are_read_or_cut_short():
    assert outcome(STRAY_END_TAGS, sitemap=False) in (0, "reading it takes more than 1.8 s")


@pytest.mark.parametrize(
    "markup",
    [
        "<p " + " ".join(f"a{n}" for n in range(3000)) + ">",
        "".join(f"<x{n}></x{n}>" for n in range(21_000)),
        "<div>" * 4900,
    ],
    ids=["attributes", "names", "nesting"],
)
def test_odd_pages_that_cost_little_are_read(markup):
    assert outcome(f"<a href=/x></a>{markup}".encode(), sitemap=False) == 1


@pytest.mark.parametrize(
    ("bomb", "reason"), [("<template>", "nested too deeply"), ("reopened attribute", "memory")]
)
def test_every_way_of_reading_a_page_survives_a_bomb(bomb, reason):
    page = Page("http://a.test/", HTML[bomb](), "text/html")
    for read in (lambda: page.tree, lambda: markdown_of(page)):
        with pytest.raises(ParseError, match=reason):
            read()
    with pytest.raises(TemplateError, match=reason):
        parse_template('fields.a = "p"', "t").extract(page)
    assert reason in compared_content(page).problem


def test_a_large_page_reads_like_a_small_one():
    page = Page("http://a.test/", b"<h1>Top</h1>" + b"<p>word</p>" * 30_000, "text/html")
    assert parse_template('fields.a = "h1"', "t").extract(page).fields == {"a": "Top"}
    assert compared_content(page).text == page.text == "Top" + "\nword" * 30_000


@pytest.mark.parametrize("start", [b"", b"<template>", b"<svg>", b"<table><td>"])
def test_the_limit_on_nesting_holds_in_any_element(start):
    assert outcome(b"<a href=/x></a>" + start + b"<g>" * 4990 + b"<br>" * 100, sitemap=False) == 1
    assert outcome(start + b"<g>" * 5010, sitemap=False) == "HTML nested too deeply"
