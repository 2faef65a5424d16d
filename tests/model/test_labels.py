import json

import pytest

from pilotfish.lists.targets import read_target_list
from pilotfish.model.labels import read_tags
from pilotfish.model.validate import validate_target
from pilotfish.notify.chat import discord_message
from pilotfish.runtime.errors import InputError
from pilotfish.storage.records.alerts import Alert


def test_tags_are_split_and_merged():
    assert read_tags(["shop, Home  office;SHOP", " ", 2024]) == ["shop", "Home office", "2024"]
    with pytest.raises(InputError, match="name: longer than 200"):
        validate_target({"url": "a.test", "name": "x" * 201})


def test_a_label_that_cannot_be_kept_is_a_warning():
    rows = ["url,Name,tag,tags,name", 'a.test,Kettle,"a,b",c,', f"b.test,{'x' * 201},b,,", "c.test,#N/A,,,"]
    listed = read_target_list("\n".join([*rows, "a.test,Pot,d,,"]).encode(), "t.csv")
    assert [target.given for target in listed.targets] == [
        {"name": "Kettle", "tags": ["a", "b", "c", "d"]},
        {"tags": ["b"]},
        {},
    ]
    assert not listed.problems
    assert [each.split(":")[0] for each in listed.warnings] == [f"t.csv line {n}" for n in (1, 3, 4, 5)]


def test_alerts_carry_them_whole_and_as_text():
    name, tags = "@everyone" + "😀" * 191, [chr(0x1F600 + number) * 5 for number in range(100)]
    long, fields = "😀" * 20_000, {str(number): "x" * 90 for number in range(99)}
    alert = Alert("i", "item_new", long, long, long, long, 0, fields, fields, long, long, name, tags)
    payload = alert.payload()
    assert (payload["name"], payload["tags"]) == (name, tags) and len(json.dumps(payload)) < 40_000
    [embed] = discord_message([alert])[0]["embeds"]
    assert embed["title"].startswith("Item new: @\u200beveryone") and tags[0] in embed["footer"]["text"]
