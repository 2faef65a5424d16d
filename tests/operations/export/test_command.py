import json
import subprocess
import sys

import duckdb
import pytest

from tests.operations.export.stored import put_page, store_of


def test_the_options_reach_the_export(app, cli):
    put_page(app, "http://a.test/", "<h1>é</h1>", kind="text/html; charset=utf-8")
    put_page(app, "http://a.test/old", "x", at=1e9)
    put_page(app, "http://a.test/gone", status="failed")
    put_page(app, "http://b.test/", "x")
    done = cli("export", "--domain=a.test", "--status=visited", "--since=2026-01-01", "--text", "--markdown")
    record = json.loads(done.stdout)
    assert (record["url"], record["text"], record["markdown"]) == ("http://a.test/", "é", "# é")


@pytest.mark.parametrize(("name", "start"), [("a.CSV", b"\xef\xbb\xbfurl"), ("a.warc.gz", b"\x1f\x8b")])
def test_the_file_name_gives_the_format(app, cli, tmp_path, name, start):
    put_page(app, "http://a.test/", "x")
    done = cli("export", "--output", name)
    assert done.stdout == b"" and b"Wrote 1 record to" in done.stderr
    assert (tmp_path / name).read_bytes().startswith(start)


def test_parquet_goes_through_a_pipe(app, cli, tmp_path):
    put_page(app, "http://a.test/", "x", fields={"price": 2})
    put_page(app, "http://a.test/", "y", fields={"price": 1})
    (tmp_path / "piped").write_bytes(cli("export", "--format=parquet", "--history").stdout)
    history = duckdb.read_parquet(str(tmp_path / "piped")).select("version, field_price")
    assert history.fetchall() == [(1, 2), (2, 1)]


def test_a_failed_export_leaves_the_earlier_file(app, cli, tmp_path):
    row = put_page(app, "http://a.test/", "x")
    store_of(app, "a.test").delete_blob(row.current.blob)
    (tmp_path / "pages.jsonl").write_text("earlier")
    cli("export", "--text", "--output=pages.jsonl", status=1)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"pages.jsonl": "earlier"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--domain=typo.test", 2, "nothing is stored for typo.test"),
        ("--format=warc --text", 2, "leave out --text"),
        ("--output=no/such/folder.csv", 1, "cannot write no/such/folder.csv"),
    ],
)
def test_mistakes_are_explained(cli, arguments, status, message):
    done = cli("export", *arguments.split(), status=status)
    assert done.stdout == b"" and message in done.stderr.decode()


def test_parquet_without_pyarrow_says_what_to_install(cli):
    without = "import sys; sys.modules['pyarrow'] = None; from pilotfish.entry.cli.main import main; main()"
    assert (
        b"pip install pyarrow" in cli("export", "--format=parquet", status=1, python=("-c", without)).stderr
    )


def test_a_reader_may_stop_early(app, environment, tmp_path):
    put_page(app, "http://a.test/", "word " * 100_000)
    command = [sys.executable, "-m", "pilotfish", "export", "--text"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, **pipes) as export:
        assert export.stdout.read(7) == b'{"url":'
        export.stdout.close()
        assert len(export.stderr.read().splitlines()) == 1  # which storage it is
    assert export.returncode == 0
