import csv
import io
import json

import duckdb
import pytest
from warcio.archiveiterator import ArchiveIterator

from pilotfish.operations.export.parquet import write_parquet
from pilotfish.operations.export.spreadsheet import MAX_CELL, write_csv
from pilotfish.operations.export.table import MAX_FIELD_COLUMNS
from tests.operations.export.stored import NOON, exported, put_page
from tests.support.stores import on_both_stores


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def csv_of(*fields):
    output = io.BytesIO()
    write_csv([{"fields": each} for each in fields], {"fields": "json"}, output)
    return csv_rows(output.getvalue())


def parquet_of(data, tmp_path):
    (tmp_path / "pages.parquet").write_bytes(data)
    return duckdb.read_parquet(str(tmp_path / "pages.parquet"))


def test_csv_is_as_excel_wants_it(app):
    put_page(app, "http://a.test/", "<p>one<p>two", title='Café, "the"')
    put_page(app, "http://b.test/", "x", fields={"change": -2.5, "sizes": ["S", "é"]})
    data = exported(app, "csv", text=True)
    assert data.startswith(b"\xef\xbb\xbfurl,") and data.count(b"\xef\xbb\xbf") == 1
    assert data.count(b"\r\n") == 3
    first, second = csv_rows(data)
    assert (first["title"], first["text"], first["field_change"]) == ('Café, "the"', "one\ntwo", "")
    assert first["visited_at"] == "2026-03-01 12:00:00"
    assert (second["field_change"], second["field_sizes"]) == ("-2.5", '["S", "é"]')


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\tx", "\r=1", "\n=1", "  =1", "＝1"])
def test_a_formula_stays_text(text):
    assert csv_of({"x": text})[0]["field_x"] == "'" + text


def test_a_cell_fits_excel_and_holds_no_control_character():
    long, odd = (row["field_x"] for row in csv_of({"x": "=" + "😀" * 20_000}, {"x": "\0=a\x1b\ud800"}))
    assert MAX_CELL - 1 <= len(long.encode("utf-16-le")) // 2 <= MAX_CELL
    assert long.startswith("'=😀") and long.endswith("😀…")
    assert odd == "\ufffd=a\ufffd\ufffd"


def test_fields_beyond_the_column_limit_stay_in_the_json():
    rows = csv_of(*({f"f{number}": number} for number in range(MAX_FIELD_COLUMNS + 1)))
    assert len(rows[-1]) == MAX_FIELD_COLUMNS + 1
    assert json.loads(rows[-1]["fields"]) == {f"f{MAX_FIELD_COLUMNS}": MAX_FIELD_COLUMNS}


@on_both_stores
def test_duckdb_reads_typed_columns(app, tmp_path):
    first = {"price": 20, "stock": 3, "sale": True, "sku": 7, "sizes": ["S"], "huge": 2**63}
    put_page(app, "http://a.test/", "<h1>A</h1>", fields=first)
    put_page(app, "http://b.test/", "B", fields={"price": 17.5, "sku": "B-7", "stock": None}, blobs="warc")
    put_page(app, "http://c.test/", status="failed", http_status=None)
    pages = parquet_of(exported(app, "parquet", markdown=True), tmp_path)
    types = dict(zip(pages.columns, map(str, pages.types), strict=True))
    assert [types[f"field_{name}"] for name in first] == ["DOUBLE", "BIGINT", "BOOLEAN", *["VARCHAR"] * 3]
    assert pages.select("http_status, epoch(changed_at), field_price, field_sku, markdown").fetchall() == [
        (200, NOON, 20.0, "7", "# A"),
        (200, NOON, 17.5, "B-7", "B"),
        (None, None, None, None, None),
    ]
    assert pages.select("fields ->> '$.sizes[0]'").fetchall()[0] == ("S",)


def test_parquet_has_a_field_that_first_comes_in_a_late_row_group(tmp_path):
    pages = ({"depth": depth, "fields": {"late": 1.5} if depth == 11_999 else {}} for depth in range(12_000))
    output = io.BytesIO()
    write_parquet(pages, {"depth": "integer"}, output)
    totals = parquet_of(output.getvalue(), tmp_path).aggregate("count(distinct depth), sum(field_late)")
    assert totals.fetchall() == [(12_000, 1.5)]


def test_empty_exports_are_valid(app, tmp_path):
    assert exported(app, "jsonl") == b""
    assert exported(app, "csv").endswith(b",noindex\r\n")
    assert parquet_of(exported(app, "parquet"), tmp_path).select("url").fetchall() == []
    assert [each.rec_type for each in ArchiveIterator(io.BytesIO(exported(app, "warc")))] == ["warcinfo"]


def responses(data):
    return [
        (
            record.rec_headers["WARC-Target-URI"],
            record.rec_headers["WARC-Date"],
            record.http_headers.get_statuscode(),
            record.http_headers["Content-Type"],
            record.http_headers.get_header("Server"),
            record.content_stream().read(),
        )
        for record in ArchiveIterator(io.BytesIO(data), check_digests="raise")
        if record.rec_type == "response"
    ]


@on_both_stores
def test_warcio_reads_both_blob_forms(app):
    binary = b"\0\r\n\r\n\xff"
    put_page(app, "http://a.test/", "old", at=NOON - 60)
    put_page(app, "http://a.test/", binary, kind="image/png", http_status=304)
    put_page(app, "http://b.test/", binary, blobs="warc")
    put_page(app, "http://c.test/", status="failed")
    latest = [
        ("http://a.test/", "2026-03-01T12:00:00Z", "200", "image/png", None, binary),
        ("http://b.test/", "2026-03-01T12:00:00Z", "200", "text/html", "shop", binary),
    ]
    assert responses(exported(app, "warc")) == latest
    old = ("http://a.test/", "2026-03-01T11:59:00Z", "200", "text/html", None, b"old")
    assert responses(exported(app, "warc", history=True)) == [old, *latest]
