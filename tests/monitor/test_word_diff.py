import random

from pilotfish.monitor.diff import word_diff


def changes(old, new):
    return [part for part in word_diff(old, new) if part[0] != "same"]


def test_only_the_words_that_differ_are_marked():
    assert changes("Blue kettle, now 1,299.00 with lid", "Red kettle, now 1,199.00 with lid") == [
        ("removed", "Blue"),
        ("added", "Red"),
        ("removed", "1,299.00"),
        ("added", "1,199.00"),
    ]
    assert changes("在庫があります", "在庫がありません") == [("removed", "す"), ("added", "せん")]
    assert changes("the same", "the same") == []


def test_unlike_lines_are_not_chopped_up():
    assert changes("one two three four", "five six seven") == [
        ("removed", "one two three four"),
        ("added", "five six seven"),
    ]


def test_long_runs_of_unchanged_lines_are_counted():
    old = "\n".join(f"line {number}" for number in range(100))
    assert changes(old, old.replace("line 50", "line fifty")) == [
        ("skipped", "48"),
        ("removed", "50"),
        ("added", "fifty"),
        ("skipped", "47"),
    ]


def test_the_parts_spell_both_texts():
    chance = random.Random(1)
    for _ in range(500):
        old, new = (
            "\n".join(" ".join(chance.choices("abcd", k=chance.randint(1, 4))) for _ in range(3))
            for _ in "12"
        )
        parts = word_diff(old, new)
        if all(change != "skipped" for change, _ in parts):
            assert "".join(text for change, text in parts if change != "added") == old + "\n"
            assert "".join(text for change, text in parts if change != "removed") == new + "\n"
