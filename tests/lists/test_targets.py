import io
from datetime import time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilotfish.lists.proxies import read_proxy_list
from pilotfish.lists.targets import read_target_list
from pilotfish.model.validate import with_defaults

A, B = "https://a.test/", "https://b.test/café?x=1,2&y=3"
B_HREF = "https://b.test/caf%C3%A9?x=1,2&y=3"
WITH_SETTINGS = [(A, {"delay": 0.5, "max_pages": 5_000}), (B_HREF, {})]
BARE = [(A, {}), (B_HREF, {})]


def read(data, name="-"):
    found = read_target_list(data.encode() if isinstance(data, str) else data, name)
    return [(target.url.href, target.given) for target in found.targets], found.problems


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


LISTS = {
    "text": (f"{A}\n{B}\n\n", BARE),
    "untidy text": (f"My sites\n--------\n# shops\n  a.test  # main\n\n- {B}\n{A}#top\n", BARE),
    "one column": (f"URL\n{A} # main\n{B}\n", BARE),
    "csv": (f'url,delay,max_pages\n{A},0.5,5000\n"{B}",,\n', WITH_SETTINGS),
    "untidy csv": (
        'sep=;\nMy "sites;;\n\n;Site;Delay;Max Pages;Notes; URL \n# it\'s "old\n1;Shop;0,5;5.000;"a\nb";'
        " a.test\n"
        f";;;;;\n2;;;;;{B}\n3;;0,50;;;{A}\n",
        WITH_SETTINGS,
    ),
    "tsv": (f"# url\tdelay\tmax-pages\n{A}\t.5\t5,000\n{B}\n", WITH_SETTINGS),
    "json": (
        f'[\n{{"url": "{A}",\n"delay": 0.5, "max_pages": 5000, "title": "Shop"}},\n"{B}",\n]',
        WITH_SETTINGS,
    ),
    "fenced": (f'```json\n["{A}", "{B}"]\n```\n', BARE),
    "wrapped json": (f'{{"targets": ["{A}", "{B}"]}}', BARE),
    "json lines": (f'{{"url": "{A}", "delay": 0.5, "max_pages": 5000}}\n\n# b\n"{B}"\n', WITH_SETTINGS),
    "jq output": (f'{{\n "url": "{A}"\n}}\n{{\n "url": "{B}"\n}}\n', BARE),
    "opml": (
        '\n<?xml version="1.0" encoding="UTF-8"?><opml><body><outline text="A&nbsp;B">\n'
        f'<outline xmlUrl="{A}"'
        f' htmlUrl="https://c.test/"/></outline><outline xmlurl="{B}"/></body></opml>',
        BARE,
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("kind", LISTS)
def test_every_format_is_known_by_its_content(kind, encoding):
    text, expected = LISTS[kind]
    for ending in ("\n", "\r\n", "\r"):
        assert read(text.replace("\n", ending).encode(encoding)) == (expected, [])


def test_a_workbook():
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (
        ["Sites"],
        [],
        ["URL", "Every", "Direct"],
        [A, time(0, 5), True],
        ["The other shop"],
        ["htp://c.test"],
    ):
        sheet.append(row)
    sheet["A5"].hyperlink = B
    sheet.merge_cells("B4:B5")
    book.create_sheet("Notes").append(["ask before adding more"])
    assert read(saved(book), "t.xlsx") == (
        [(A, {"every": 300, "direct": True}), (B_HREF, {"every": 300})],
        ['t.xlsx sheet "Sheet" row 6: "htp://c.test" is not an http(s) URL'],
    )
    sheet["C5"] = "=C4"
    assert read(saved(book), "t.xlsx")[1] == [
        "t.xlsx: the formula in C5 has no value; open the file and save it"
    ]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("t.txt", f"{A}\n\nhtp://a.test", 't.txt line 3: "htp://a.test" is not an http(s) URL'),
        ("-", f"not a url\n{A}", 'standard input line 1: "not a url" is not'),
        ("t.txt", f"{A}\nb.test/ c.test/", 'line 2: "b.test/" has more after it'),
        ("t.csv", f"url\n{A}\nb.test/ the shop", 'line 3: "b.test/" has more after it'),
        ("t.csv", f"url,dept\n{A},1", 'line 1: unknown column "dept"; did you mean "depth"?'),
        ("t.csv", f'url,notes,depth\n{A},"a\nb",\nb.test,,deep', "line 4: depth: expected"),
        ("t.csv", f'url,notes\nb.test,"open\n{A},"shut"', "line 2: a quotation mark is not closed"),
        ("t.csv", f"url,delay\n{A},\nb.test,0,5", "line 3: column 3 has a value but no name"),
        ("t.csv", f"url,select\n{A},\n,#price", "line 3: the url is missing"),
        ("t.csv", f"url\n{A}\nb.test/ the shop", 'line 3: "b.test/" has more after it'),
        ("t.csv", f"url,depth\n{A},1\n{A},2", "line 3: repeats the URL of line 2 with a different depth"),
        ("t.csv", f"url,template\n{A},\nb.test,/app/x.py", "line 3: template: expected a template's name"),
        ("t.csv", f"{A}\nb.test/x,2", "line 2: several columns need a header row"),
        ("t.csv", f"b.test\nurl\n{A}", "line 1: this URL is above the header row"),
        ("t.json", f'[\n"{A}",\n{{"url": "b.test",\n"depth": -1}}]', "line 3: depth: expected"),
        ("t.json", f'[\n"{A}",\n', "the JSON list is not closed"),
        ("t.jsonl", f'{{"url": "b.test"\n{{"url": "{A}"}}', "line 1: not valid JSON"),
        (
            "t.opml",
            f'<opml>\n<outline xmlUrl="{A}"/>\n<outline type="rss"/></opml>',
            "line 3: this outline has no",
        ),
    ],
)
def test_a_bad_line_is_named_and_the_good_one_kept(name, text, problem):
    targets, [found] = read(text, name)
    assert problem in found
    assert [href for href, _ in targets] == [A]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"# nothing\n", "no targets"),
        (b"url,depth\n", "no targets"),
        (b"PK\x03\x04junk", "not a readable .xlsx"),
        (b"<urlset></urlset>", "not OPML"),
        (b'<!DOCTYPE opml [<!ENTITY a "b">]><opml></opml>', "entities"),
        ("https://пример.test/".encode("cp1251"), "save it as UTF-8"),
    ],
)
def test_an_unusable_file(data, cause):
    targets, [problem] = read(data)
    assert targets == [] and cause in problem


def test_columns_beat_flags_and_repeats_merge():
    text = f"url,depth,header,header\n{A},1,,\n{A},,X-A: 1,X-B: 2\nb.test,,,"
    flags = {"depth": 5, "headers": {"x-a": "0"}}
    targets = read_target_list(text.encode(), "t.csv").targets
    assert [(each.url.href, with_defaults(each, flags).given) for each in targets] == [
        (A, {"depth": 1, "headers": {"X-A": "1", "X-B": "2"}}),
        ("https://b.test/", {"depth": 5, "headers": {"x-a": "0"}}),
    ]


PIECES = [
    *(
        text.encode()
        for text in ("url,depth\n", "host,port\n", "a.test", "<opml>", '{"url":', "\\ud800", "80")
    ),
    *(bytes([byte]) for byte in b'\n\t ,;:@"[]{}#\x00\x1b\xff\xfe'),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join), st.sampled_from(["-", "t.csv"]))
def test_any_bytes_give_entries_or_printable_problems(data, name):
    targets, proxies = read_target_list(data, name), read_proxy_list(data, name)
    assert targets.targets or targets.problems
    assert proxies.proxies or proxies.problems
    assert all(problem.isprintable() for problem in targets.problems + proxies.problems)
