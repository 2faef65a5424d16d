import pytest

from pilotfish import Client, InputError
from tests.support.stores import on_both_stores

TEMPLATE = """
def extract(page):
    page.add_row("Jobs", "a/b 100%", {"title": page.text, "pay": 3, "tags": ["a"], "none": None, "etag": 1})
    page.add_blob("texts", "one/page.txt", page.text)
"""


@on_both_stores
def test_what_a_template_wrote_can_be_read_from_python(rig, web):
    (rig.folder / "templates").mkdir()
    (rig.folder / "templates" / "jobs.py").write_text(TEMPLATE)
    web.route("a", "/", "text")
    rig.crawl(web.url("a"), template="jobs")
    client = Client(rig.app)
    values = {"title": "text", "pay": 3, "tags": '["a"]', "etag_": 1}
    row = {"domain": "a.localhost", "key": "a/b 100%", "values": values}
    assert list(client.output_rows("jobs")) == [row]
    assert list(client.output_blobs("texts")) == [("one/page.txt", b"text")]
    for read in (client.output_rows, client.output_blobs):
        with pytest.raises(InputError, match="no template has written"):
            read("other")
