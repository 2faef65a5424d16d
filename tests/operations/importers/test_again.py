"""Importing a file again leaves what its user has done since, unless an update is asked for."""

import pytest

from pilotfish.entry.client import Client
from tests.entry.cli.running import Cli
from tests.entry.http.hosting import HttpHost
from tests.storage.conftest import app_on

A, B = "https://a.test/", "https://b.test/"
EDITED, UPDATED = [("Mine", True), (None, False)], [("Theirs", False), (None, False)]
CHANGE = {"url": A, "settings": {"name": ["Mine", "Theirs"], "paused": [True, False]}}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "urls.yaml"


@pytest.fixture
def client(storage, file):
    """A was imported, edited and paused. Then the file gained B."""
    client = Client(app_on(storage))
    file.write_text(f"url: {A}\nname: Theirs\n")
    client.import_watches(file)
    client.edit(A, name="Mine")
    client.pause(A)
    file.write_text(f"{file.read_text()}---\nurl: {B}\n")
    return client


def state(client):
    return [(each["name"], each["paused"]) for each in client.targets()]


def test_python(client, file):
    planned, report = client.import_watches(file, dry_run=True), client.import_watches(file)
    assert planned == report and (report["added"], report["changed"], report["kept"]) == ([B], [], [A])
    assert report["notes"][0].startswith("Left 1 existing target alone") and state(client) == EDITED
    report = client.import_watches(file, update=True)
    assert (report["changed"], report["unchanged"], report["kept"]) == ([CHANGE], 1, [])
    assert state(client) == UPDATED


def test_the_command_line(client, file, storage, tmp_path):
    with Cli(tmp_path, storage) as cli:
        assert "Would import 1 target " in cli("import", file, "--dry-run").stdout
        assert (
            "Left 1 existing target alone; --update changes those.\nImported 1 " in cli("import", file).stdout
        )
        assert state(client) == EDITED
        assert (
            f'~ {A}  name: "Mine" -> "Theirs"; paused: true -> false'
            in cli("import", file, "--update").stdout
        )
    assert state(client) == UPDATED


def test_the_api(client, file, storage):
    with HttpHost(app_on(storage)) as host:
        assert host.call("POST", "import", data=file.read_bytes()).json()["kept"] == [A]
        assert state(client) == EDITED
        assert host.call("POST", "import?update=true", data=file.read_bytes()).json()["changed"] == [CHANGE]
    assert state(client) == UPDATED
