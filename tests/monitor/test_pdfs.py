import hashlib

import pytest

from tests.support import pdfs
from tests.support.stores import on_both_stores
from tests.support.web import Reply


def served(text, made):
    return Reply(pdfs.pdf(f"Price list\n{text}", title="Prices", made=made), content_type="application/pdf")


@pytest.mark.parametrize("confirm", [False, True])
@on_both_stores
def test_a_pdf_alerts_on_its_text_alone_also_across_the_upgrade(rig, web, hook, check, confirm):
    first = served("Mug £12", "2024")
    check(first, notify=hook.url, confirm=confirm)
    row, store = rig.row(web.url("a")), rig.store(web.url("a"))
    compared = f"{len(first.body)}bytes,SHA-256\0{hashlib.sha256(first.body).hexdigest()}"
    row.title, row.compare_hash = "", hashlib.sha256(compared.encode()).hexdigest()[:32]  # as 0.1.0 did
    store.rows.write(row.to_write(store.domain, store.place))
    check(served("Mug £12", "2025"), confirm=confirm)
    check(served("Mug £12", "2026"), confirm=confirm)
    assert hook.alerts == []
    check(served("Mug £14", "2026"), confirm=False)
    assert [(a["type"], a["title"], a["diff"]) for a in hook.alerts] == [
        ("page_changed", "Prices", "- Mug £12\n+ Mug £14")
    ]
