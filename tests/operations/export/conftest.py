import os
import subprocess
import sys
from pathlib import Path

import pytest

from pilotfish.context import AppContext
from tests.support.stores import location_of, settings_for

SOURCE = Path(__file__).resolve().parents[3] / "shared"


@pytest.fixture
def app(storage):
    return AppContext(location_of(storage), {}, local=True)


@pytest.fixture
def environment(storage):
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().startswith(("pilotfish_", "azurewebjobs"))
    }
    return kept | {**settings_for(storage), "PYTHONPATH": str(SOURCE)}


@pytest.fixture
def cli(environment, tmp_path):
    def run(*arguments, status=0, python=("-m", "pilotfish")):
        command = [sys.executable, *python, *map(str, arguments)]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr.decode()
        return done

    return run
