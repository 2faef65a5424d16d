import os
import socket
import subprocess
import sys
import time

import pytest

from pilotfish.context import AppContext
from pilotfish.entry.host.instance import claimed_names
from pilotfish.storage.records.registry import heartbeat
from pilotfish.storage.tables import Write
from tests.support.stores import location_of

HERE = socket.gethostname()


@pytest.fixture
def app(storage):
    return AppContext(location_of(storage), {}, local=True)


def beat(app, name, age=0, **columns):
    write = heartbeat(name, 1, 600, time.time() - age)
    app.registry.rows.write(Write("put", write.key, {**write.values, **columns}))


def claim(app, *count, **options):
    with claimed_names(app, *count, **options) as names:
        return names


def test_the_name_of_a_killed_command_is_free_at_once(app):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as command:
        beat(app, "local", Process=f"{HERE} {command.pid}")
        assert claim(app) == ["local-2"]
        command.kill()
    assert claim(app) == ["local"]


def test_a_name_used_elsewhere_is_free_once_it_has_left_or_lapsed(app):
    beat(app, "local-1", Process=f"not-{HERE} {os.getpid()}")
    beat(app, "local-2", Left=True)
    beat(app, "local-3")  # as a function app writes it
    beat(app, "local-4", age=601, Process=f"{HERE} {os.getppid()}")
    assert claim(app, 3) == ["local-2", "local-4", "local-5"]


def test_a_name_that_was_asked_for_is_kept(app):
    beat(app, "local")
    assert claim(app, insist=True) == ["local"]
