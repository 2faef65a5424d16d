import os
import socket
import subprocess
import sys
import time

import pytest

from pilotfish.context import Fleet
from pilotfish.entry.host.instance import claimed_names
from pilotfish.storage.records.registry import heartbeat
from pilotfish.storage.tables import Write
from tests.support.stores import location_of

HERE = socket.gethostname()


@pytest.fixture
def fleet(storage):
    return Fleet(location_of(storage), {}, local=True)


def beat(fleet, name, age=0, **columns):
    write = heartbeat(name, 1, 600, time.time() - age)
    fleet.registry.rows.write(Write("put", write.key, {**write.values, **columns}))


def claim(fleet, *count, **options):
    with claimed_names(fleet, *count, **options) as names:
        return names


def test_the_name_of_a_killed_command_is_free_at_once(fleet):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as command:
        beat(fleet, "local", Process=f"{HERE} {command.pid}")
        assert claim(fleet) == ["local-2"]
        command.kill()
    assert claim(fleet) == ["local"]


def test_a_name_used_elsewhere_is_free_once_it_has_left_or_lapsed(fleet):
    beat(fleet, "local-1", Process=f"not-{HERE} {os.getpid()}")
    beat(fleet, "local-2", Left=True)
    beat(fleet, "local-3")  # as a function app writes it
    beat(fleet, "local-4", age=601, Process=f"{HERE} {os.getppid()}")
    assert claim(fleet, 3) == ["local-2", "local-4", "local-5"]


def test_a_name_that_was_asked_for_is_kept(fleet):
    beat(fleet, "local")
    assert claim(fleet, insist=True) == ["local"]
