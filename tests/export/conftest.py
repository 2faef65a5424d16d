import os
import subprocess
import sys
from pathlib import Path

import pytest

from pilotfish.engine.fleet import Fleet
from pilotfish.storage.azure.connection import Connection

SOURCE = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture
def fleet(connection_string):
    return Fleet(Connection.from_string(connection_string), {}, local=True)


@pytest.fixture
def environment(connection_string):
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().startswith(("pilotfish_", "azurewebjobs"))
    }
    return kept | {"AzureWebJobsStorage": connection_string, "PYTHONPATH": str(SOURCE)}


@pytest.fixture
def cli(environment, tmp_path):
    def run(*arguments, status=0, python=("-m", "pilotfish")):
        command = [sys.executable, *python, *map(str, arguments)]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr.decode()
        return done

    return run
