"""Stored records keep their names."""

import gzip
from dataclasses import dataclass

import pytest

from pilotfish.storage.records import warc
from pilotfish.storage.records.alerts import ALERT
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.records.targets import CRAWL, DOMAIN_STATS, PACE, TARGET
from pilotfish.storage.records.versions import VERSION


@dataclass
class Renamed:
    parent: str
    depth: int = 0


def test_an_attribute_can_be_renamed_while_its_stored_name_stays():
    schema = Schema(Renamed, "father=parent depth")
    assert schema.dump(Renamed("a")) == {"father": "a"}
    assert schema.load({"father": "a", "depth": 2}) == Renamed("a", 2)


@pytest.mark.parametrize("names", ["father depth", "parent", "parent depth gone"])
def test_a_field_that_the_schema_does_not_name_is_refused_at_import(names):
    with pytest.raises(TypeError, match="Renamed and its schema differ"):
        Schema(Renamed, names)


@pytest.mark.parametrize(
    ("schema", "stored"),
    [
        (TARGET, {"key": "k", "url": "http://a.test/", "original": "", "given": {}, "added_at": 1, "due": 2}),
        (CRAWL, {"key": "k", "lanes": {"0": [0, 1, 2, 3]}}),
        (PACE, {"blocked_until": 5}),
        (DOMAIN_STATS, {"pages": {"visited": 3}}),
        (VERSION, {"at": 1, "content_hash": "h", "content_type": "", "size": 0, "offset": 0}),
        (ALERT, {"id": "i", "type": "t", "url": "", "title": "", "message": "", "diff": "", "at": 1}),
    ],
)
def test_a_record_is_stored_as_it_was_read_and_no_field_is_dropped_unseen(schema, stored):
    assert schema.dump(schema.load(stored)) == stored
    with pytest.raises(KeyError, match="later"):
        schema.load({**stored, "later": [1]})


def test_a_warc_record_keeps_a_headers_bytes_but_no_line_break():
    sent = "à\u00a0la carte\u2026  à".encode()  # its bytes include 0xA0 and 0x80
    headers = {"title": sent.decode("latin-1"), "next": "\x85a\r\n\r\nb"}
    record = warc.response_record("http://a.test/", 0, 200, headers, b"body")
    assert b"\r\ntitle: " + sent + b"\r\nnext: \x85a    b\r\n" in gzip.decompress(record)
    assert warc.body_of(record) == b"body"
