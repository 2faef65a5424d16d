import io
import json
from datetime import timedelta

import pytest

from pilotfish.entry.client import Client
from pilotfish.operations.export.formats import export_items
from pilotfish.operations.export.selection import Selection
from pilotfish.runtime.errors import InputError
from tests.support.rig import links
from tests.support.web import Reply


def test_a_tag_selects_what_its_targets_have_reached(rig, web):
    client, a = Client(rig.app), lambda path: web.url("a", path)
    web.route("a", "*", "<li>one")
    web.route("a", "/docs", links("/deep"))
    web.route("a", "/blog", links("/post"))
    web.route("a", "/moved", Reply(status=302, headers={"Location": web.url("b")}))
    web.route("b", "/", "<p>there")
    rig.app.templates.save(
        "rows", b'[items]\ncss = "li"\nkey = "word"\n[items.fields]\nword = { regex = "(.+)" }'
    )
    listing = {"every": timedelta(days=300), "template": "rows"}
    rows = [
        {"url": a("/docs"), "tags": "x"},
        {"url": a("/blog")},
        {"url": a("/moved"), "depth": 0, "tags": "x"},
    ]
    rows += [{"url": a("/list"), **listing}, {"url": a("/other"), **listing}]
    assert len(client.sync([row | {"delay": 0} for row in rows])["added"]) == 5
    rig.wait_until_done()
    assert client.edit(a("/list"), add_tags=["X"])["targets"] == 1

    found = {page.url for page in client.pages(tag="x")}
    assert found == {*map(a, ("/docs", "/deep", "/moved", "/list")), web.url("b")}
    export_items(rig.app, Selection(tags=["x"]), "jsonl", output := io.BytesIO())
    assert [json.loads(line)["url"] for line in output.getvalue().splitlines()] == [a("/list")]
    assert client.check(tag="x") == len(list(client.targets(tag="x"))) == 3
    with pytest.raises(InputError, match='no target has the tag "y"'):
        client.pages(tag="y").__next__()
