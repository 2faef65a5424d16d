"""A domain that keeps crashing is set aside, and holds up no other."""

from pilotfish.storage.tables import Write
from tests.support.rig import tree
from tests.support.waiting import wait_until

KILLS_ITS_PROCESS = """
import os, pathlib

def extract(page):
    if not pathlib.Path("mended").exists():
        os.kill(os.getppid(), 9)  # the template itself runs in a worker process
"""


def note(rig, url):
    return rig.domain_status(url)["note"] or ""


def test_a_domain_whose_stored_state_is_damaged(rig, web):
    rig.settings |= {"tick_seconds": 0.25, "lease_seconds": 3}
    bad, good = tree(web, "bad", 4), tree(web, "good", 40)
    rig.add(bad, good)
    damage = Write("put", "~pending-0000", {"Items0": b"not what was stored"})
    rig.store(bad).rows.write(damage)
    rig.start()
    wait_until(lambda: "set aside" in note(rig, bad))
    assert "unpack" in note(rig, bad)
    wait_until(lambda: len(rig.rows(good)) == 40)

    rig.store(bad).rows.delete_all([damage.key])
    wait_until(lambda: len(rig.rows(bad)) == 4 and not note(rig, bad), 60)


def test_a_domain_that_kills_its_process(rig, web):
    rig.settings |= {"tick_seconds": 0.25, "lease_seconds": 2}
    (rig.folder / "templates").mkdir()
    (rig.folder / "templates" / "fatal.py").write_text(KILLS_ITS_PROCESS)
    bad, good = tree(web, "bad", 4), tree(web, "good", 40)
    rig.add(bad, template="fatal")
    rig.add(good, delay=0.05)
    rig.serve("one")

    def keep_running_until(condition):
        def check():
            if rig.processes["one"].poll() is not None:
                rig.serve("one")
            return condition()

        wait_until(check, 120)

    keep_running_until(lambda: "its process died" in note(rig, bad))
    keep_running_until(lambda: len(rig.rows(good)) == 40)
    (rig.folder / "mended").touch()
    keep_running_until(lambda: len(rig.rows(bad)) == 4)
    assert {row.visited_count for url in (bad, good) for row in rig.rows(url).values()} == {1}
