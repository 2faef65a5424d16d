import re
from pathlib import Path

import pytest

from pilotfish.extract.templates import python as python_templates
from pilotfish.extract.templates.python import load_python_template
from pilotfish.extract.templates.toml import OutputBlob, OutputRow, TemplateError
from pilotfish.runtime.errors import InputError
from tests.extract.pages import html_page


@pytest.fixture
def load(tmp_path):
    def load(source):
        path = tmp_path / "shop.py"
        path.write_text(source, encoding="utf-8")
        return load_python_template(path)

    return load


def test_outputs_do_not_carry_over(load):
    template = load("""
MATCH = "/d/*"
REQUIRED = ["title", "price"]
def extract(page):
    title = page.css_text("h1")
    page.css("h1")[0].decompose()
    page.add_url("next")
    page.add_url("mailto:x@a.test")
    page.add_row("Prices", 7, {"cost": 1.5})
    page.add_blob("notes", "a/b.txt", "é")
    return {"title": title}
""")
    page = html_page("<h1>Kettle</h1>")
    first = template.extract(page)
    assert first == template.extract(page)
    assert (first.fields, first.missing, first.urls) == (
        {"title": "Kettle"},
        ("price",),
        ("http://a.test/d/next",),
    )
    assert first.rows == (OutputRow("Prices", "7", {"cost": 1.5}),)
    assert first.blobs == (OutputBlob("notes", "a/b.txt", "é".encode(), "text/plain; charset=utf-8"),)
    assert page.text == "Kettle"
    assert (template.name, template.matches(page.url), template.matches("http://a.test/x")) == (
        "shop",
        True,
        False,
    )


def test_fields_become_json_safe(load):
    template = load("""
from __future__ import annotations
import dataclasses, datetime, decimal
@dataclasses.dataclass
class Size:
    width: int
def extract(page):
    return dict(nan=float("nan"), cost=decimal.Decimal("1.50"), day=datetime.date(2024, 3, 4), big=10**5000,
                tags={"b", "a"}, size=Size(3), keyed={1: (2, 3)}, text="\\ud800")
""")
    assert template.extract(html_page("x")).fields == {
        "nan": None,
        "cost": 1.5,
        "day": "2024-03-04",
        "big": "1" + "0" * 5000,
        "tags": ["a", "b"],
        "size": {"width": 3},
        "keyed": {"1": [2, 3]},
        "text": "\ufffd",
    }


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("1 / 0", "shop.py line 2: ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return extract(page)", "RecursionError"),
        ("return [1]", "expected a dict"),
        ("return {'a b': 1}", "field name"),
        ("return {'a': object()}", "JSON cannot store"),
        ("a = []; a.append(a); return {'a': a}", "holds itself"),
        ("return {'a': iter(lambda: 'x' * 999, None)}", "characters"),
        ("page.json", "not valid JSON"),
        ("page.css('a[')", "not a CSS selector"),
        ("page.add_row('a-b', 'k', {})", "table name"),
        ("page.add_row('abc', '', {})", "row key"),
        ("page.add_row('abc', 'k', {'v': '😀' * 20000})", "too large"),
        ("[page.add_row('abc', n, {}) for n in range(9999)]", "at most 1000 rows"),
        ("page.add_blob('a--b', 'n', b'')", "container name"),
        ("page.add_blob('abc', '../n', b'')", "blob name"),
        ("page.add_blob('abc', 'n', 5)", "bytes or str"),
        ("page.add_blob('abc', 'n', bytes(33 << 20))", "32 MiB"),
    ],
)
def test_every_failure_is_a_template_error(load, statement, message):
    with pytest.raises(TemplateError, match=message):
        load(f"def extract(page):\n    {statement}").extract(html_page("x"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def extract(page:", "SyntaxError"),
        ("\nraise SystemExit", "line 2: SystemExit"),
        ("x = 1", "def extract"),
        ("def extract(): pass", "def extract"),
        ("async def extract(page): pass", "def extract"),
        ("MATCH = 3\ndef extract(page): pass", "match"),
    ],
)
def test_a_broken_file_is_an_input_error(load, source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        load_python_template(tmp_path / "none.py")


def test_an_edit_is_seen_at_once(load):
    first, second = (load(f"def extract(page): return dict(n={n})") for n in (1, 2))
    assert second.extract(html_page("x")).fields == {"n": 2}
    assert first.fingerprint != second.fingerprint


def test_the_manuals_example(load):
    manual = (Path(__file__).parents[2] / "docs/guides/templates.md").read_text(encoding="utf-8")
    template = load(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    extraction = template.extract(html_page("<h1>Jobs</h1><a class=job id=j1 href=/j1>Cook</a>"))
    assert extraction.fields == {"title": "Jobs", "count": 1}
    assert extraction.rows == (OutputRow("Jobs", "j1", {"title": "Cook"}),)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("while True: pass", "template shop.py takes more than 0.3 s"),
        ("return {'a': len(b'x' * 2**32)}", "template shop.py needs more than .* MB of memory"),
        ("import os; os._exit(3)", "template shop.py crashed"),
    ],
)
def test_a_runaway_template_fails_only_its_page(load, monkeypatch, statement, message):
    template = load(f"def extract(page):\n  if page.body == b'ok': return dict(a=1)\n  {statement}")
    with monkeypatch.context() as patch, pytest.raises(TemplateError, match=message):
        patch.setattr(python_templates, "TEMPLATE_SECONDS", 0.3 if "while" in statement else 30)
        template.extract(html_page("x"))
    assert template.extract(html_page("ok")).fields == {"a": 1}


def test_names_may_be_of_the_templates_own_classes(load):
    template = load("""
import enum
class Name(enum.StrEnum):
    A = "abc"
REQUIRED = [Name.A]
MATCH = [Name.A]
def extract(page):
    page.add_row(Name.A, Name.A, {Name.A: 1})
    page.add_blob(Name.A, Name.A, b"")
    return {Name.A: Name.A}
""")
    extraction = template.extract(html_page("x"))
    assert (extraction.fields, extraction.rows) == ({"abc": "abc"}, (OutputRow("abc", "abc", {"abc": 1}),))


@pytest.mark.parametrize(
    ("first_line", "encoding"), [("", "utf-8-sig"), ("", "utf-16"), ("# coding: latin-1", "latin-1")]
)
def test_the_files_encoding(tmp_path, first_line, encoding):
    (tmp_path / "t.py").write_text(f"{first_line}\ndef extract(page): return dict(a='é')", encoding)
    assert load_python_template(tmp_path / "t.py").extract(html_page("x")).fields == {"a": "é"}
