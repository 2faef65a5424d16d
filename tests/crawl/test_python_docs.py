"""A real site: Debian's python3.11-doc, with wget as the judge of what it holds."""

import mimetypes
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

from tests.deploy.project import absent
from tests.support.rig import fetched
from tests.support.web import Reply

SITE = Path("/usr/share/doc/python3.11/html")


def serve_file(hit):
    file = SITE / unquote(hit.path.partition("?")[0]).lstrip("/")
    if not file.is_file():
        return Reply(status=404)
    return Reply(file.read_bytes(), content_type=mimetypes.guess_type(file)[0] or "application/octet-stream")


def test_it_finds_what_wget_finds_and_keeps_every_byte(rig, web, tmp_path):
    if not (SITE / "index.html").exists() or not shutil.which("wget"):
        absent("Debian's python3.11-doc and wget are not both installed")
    web.route("127.0.0.1", "*", serve_file)
    url = web.url("127.0.0.1", "/index.html")
    subprocess.run(
        ["wget", "-q", "--no-proxy", "-r", "-l", "inf", "--follow-tags=a", "-nH", url], cwd=tmp_path
    )
    expected = {f"/{file.relative_to(tmp_path).as_posix()}" for file in tmp_path.rglob("*.html")}
    web.log.clear()

    rig.add(url, concurrency=8)
    rig.wait_until_done(240)
    store, rows = (
        rig.store(url),
        {path: row for path, row in rig.rows(url).items() if row.status == "visited"},
    )
    assert {path for path in rows if path.endswith(".html")} == expected and len(expected) == 526
    assert set(fetched(web).values()) == {1}
    assert all(store.body(row.current) == (SITE / path[1:]).read_bytes() for path, row in rows.items())

    blobs = rig.blobs(url)
    rig.add(url)
    rig.wait_until_done(240)
    assert {row.visited_count for row in rig.rows(url).values()} == {2} and rig.blobs(url) == blobs
