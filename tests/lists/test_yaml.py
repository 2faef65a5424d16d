import pytest

from pilotfish.lists.targets import read_target_list

LIST = """
defaults:
  every: 1h
  max-pages: 5
x-shop: &shop
  tags: [shop, no]
  select: "#price"
targets:
  - a.test  # the front page
  - url: b.test
    <<: *shop
    name: 1.10
    max_pages: 7
    every: off #for now
    paused: yes
    notes: passed over
  - {url: c.test, body: {page: 1, id: "1"}, depth: }
"""


@pytest.mark.parametrize("name", ["w.yaml", "-"])
def test_values_mean_what_they_say(name):
    listed = read_target_list(LIST.replace("\n", "\r\n").encode("utf-16"), name)
    a, b, c = listed.targets
    assert not listed.problems and a.given == {"every": 3600, "max_pages": 5}
    own = {"name": "1.10", "tags": ["shop", "no"], "select": "#price", "max_pages": 7, "every": None}
    assert (b.given, b.paused, a.paused) == (own, True, None)
    assert c.given["body"].replace(" ", "") == '{"page":1,"id":"1"}' and "depth" not in c.given


BOMB = "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [{f'*{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("- a.test\n- url: b.test\n  select: #price", "line 2: select: YAML takes # and what follows"),
        ("- url: b.test\n  select: div #price", "line 1: select: YAML takes #"),
        ("- url: b.test\n  headers:\n    X-Key: !s3cret", "line 1: headers: YAML takes a leading !"),
        ("- url: b.test\n  headers:\n    X-Key: *s3cret", "line 3: not valid YAML"),
        ("- url: a.test\n  url: b.test", 'line 1: "url" is given twice'),
        ("- url: a.test\n\tevery: 1h", "line 2: not valid YAML"),
        ("targets:\n- a.test\nevery: 1h", 'line 3: expected defaults or targets, not "every"'),
        (
            "defaults: {every: soon}\ntargets:\n- a.test\n- b.test\n\n- c.test",
            "lines 3-4, 6: every: expected",
        ),
        (BOMB + "targets:\n- {url: a.test, ignore: *12}", "more than 2,000 values"),
        ("[" * 5_000, "nested too deeply"),
        ("targets:\n# - a.test", "there are no targets"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_is_named_once(text, problem):
    [found] = read_target_list(text.encode(), "w.yml").problems
    assert problem in found and "s3cret" not in found


def test_no_break_spaces_from_a_web_page():
    pasted = read_target_list(LIST.replace("  ", "\xa0 ").replace(": ", ":\xa0").encode(), "w.yaml")
    assert pasted == read_target_list(LIST.encode(), "w.yaml")
