import random
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from pilotfish.storage.records.warc import WarcSpool


def test_records_come_back_whole_between_writes_and_a_spent_file_goes():
    chance, spool, kept = random.Random(1), WarcSpool(), []
    for _ in range(60):
        record = chance.randbytes(chance.randrange(600_000))
        kept.append((spool.keep(record), record))
        spooled, expected = chance.choice(kept)
        assert spooled.read() == expected
    first = weakref.ref(kept[0][0].file)
    assert kept[-1][0].file is not first()
    del spooled, kept[:-1]
    assert first() is None


def test_files_that_single_records_hold_open_count_against_the_budget():
    spool, record = WarcSpool(24_000_000), bytes(4_500_000)
    waiting = [[spool.keep(record), spool.keep(record)][0] for _ in range(3)]
    assert not spool.is_full
    assert spool.keep(b"in memory").read() == b"in memory" and spool.is_full
    del waiting[0]
    assert spool.keep(b"on disk").file.data.fileno() and not spool.is_full


def keep_on_a_small_disk(records):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2500, 2500))
    spool = WarcSpool()
    kept = [(spool.keep(record), spool.is_full) for record in records]
    return [(spooled.read(), was_full) for spooled, was_full in kept]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such limit to set")
def test_a_record_that_a_full_disk_cuts_short_is_kept_whole():
    records = [bytes([number]) * 1000 for number in range(4)]
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        kept = child.submit(keep_on_a_small_disk, records).result()
    assert kept == list(zip(records, [False, False, True, False], strict=True))
