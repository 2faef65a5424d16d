import random

import pytest

from pilotfish.crawl.frontier.robots_cache import DISALLOWED, RobotsCache
from pilotfish.storage.tables import Row
from pilotfish.storage.values import checked_size, pack, unpack
from pilotfish.urls.robots import MAX_ROBOTS_BYTES
from pilotfish.urls.url import parse_url

ORIGIN = "http://a.test"
NOISE = random.Random(1).randbytes(MAX_ROBOTS_BYTES)
RULES = b"User-agent: *\nDisallow: /private\n"


def row_for(body):
    cache = RobotsCache([], "pilotfish")
    cache.store(ORIGIN, body, 0)
    (write,) = cache.take_writes()
    checked_size(write.values)
    row = Row(write.values)
    row.key = write.key
    return row


def objections(row):
    cache = RobotsCache([row], "pilotfish")
    return [cache.objection(parse_url(ORIGIN + path)) for path in ("/open", "/private")]


def test_random_bytes_are_no_rules():
    assert objections(row_for(NOISE)) == ["", ""]


@pytest.mark.parametrize("prefix", [b"# ", b"Disallow: /x"])
def test_rules_hold_after_lines_that_do_not_compress(prefix):
    noise = NOISE.translate(bytes.maketrans(b"\r\n#", b"abc"))
    lines = b"".join(prefix + noise[start : start + 5000] + b"\n" for start in range(0, 510_000, 5000))
    assert objections(row_for(b"User-agent: *\n" + lines + b"Disallow: /private\n")) == ["", DISALLOWED]


def test_a_row_is_packed_json_of_latin_1_text_in_both_directions():
    row = row_for(b"User Agent: * # all\nDisallow: /caf\xe9")
    assert unpack("Body", row) == "user-agent:*\ndisallow:/café\n"
    row.update(pack("Body", "# café\n" + RULES.decode()))
    assert objections(row) == ["", DISALLOWED]
