import os
import re
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from azure.storage.queue import QueueClient

from pilotfish.entry.host.azurite import install_azurite
from pilotfish.runtime.errors import PilotfishError
from pilotfish.storage.azure.connection import EMULATOR_ACCOUNT, emulator_string
from tests.entry.cli.running import Cli
from tests.support.azurite import azurite_on, installed_azurite
from tests.support.waiting import wait_until

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or shell scripts")

# Other numbers stand in for the standard ports, which may be a developer's own Azurite's.
STORAGE = """
import sys
from pilotfish.storage.azure.connection import EMULATOR_PORTS
EMULATOR_PORTS.update(zip(EMULATOR_PORTS, map(int, sys.argv[1:])))
sys.argv[1:] = ["storage"]
from pilotfish.entry.cli.main import main
main()
"""


@pytest.fixture
def cli(tmp_path):
    installed_azurite()
    with Cli(tmp_path) as running:
        yield running


def start_storage(cli, ports=(0, 0, 0)):
    return cli.start(*ports, command=[sys.executable, "-c", STORAGE])


def connection_to(data):
    found = re.findall(
        r"Azurite (\w+) service is successfully listening at (\S+)", (data / "azurite.log").read_text()
    )
    return emulator_string(
        {name.lower(): f"{url}/{EMULATOR_ACCOUNT}" for name, url in found}, EMULATOR_ACCOUNT
    )


def process_of(data):
    return psutil.Process(int((data / "azurite.pid").read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix_only
@pytest.mark.parametrize("how", ["Ctrl-C", "terminate", "kill"])
def test_storage_saves_however_it_is_ended_and_keeps_its_folder_private(cli, how):
    data, storage = cli.folder / ".pilotfish", start_storage(cli)
    storage.wait_for("AzureWebJobsStorage=UseDevelopmentStorage=true")
    process = process_of(data)
    QueueClient.from_connection_string(connection_to(data), "targets").send_message("kept")
    os.killpg(storage.pid, signal.SIGINT) if how == "Ctrl-C" else getattr(storage, how)()
    assert storage.wait(30) == (-signal.SIGKILL if how == "kill" else 0), storage.output
    wait_until(lambda: has_ended(process))
    assert (data / "azurite.log").read_text().count("is closing") == 3  # each service once
    assert not any(path.stat().st_mode & 0o077 for path in [data, *data.rglob("*")])
    (data / "azurite.pid").write_text(str(os.getpid()))  # as after a reboot: another program's number
    with azurite_on(data) as connection:
        [message] = QueueClient.from_connection_string(connection, "targets").peek_messages()
    assert message.content == "kept"


def test_storage_fails_when_its_azurite_dies(cli):
    storage = start_storage(cli)
    storage.wait_for("Ctrl-C stops it")
    process_of(cli.folder / ".pilotfish").kill()
    assert storage.wait(30) == 1 and "Azurite has ended" in storage.output


def test_a_port_that_is_taken_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        storage = start_storage(cli, (0, port := taken.getsockname()[1], 0))
        assert storage.wait(60) == 1 and f"port {port} is in use" in storage.output


def test_one_folder_gets_one_azurite(tmp_path):
    with azurite_on(tmp_path), pytest.raises(PilotfishError, match="another Azurite is serving"):
        azurite_on(tmp_path).__enter__()


def test_missing_node_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PilotfishError, match=r"\A[^\n]*`node` is not on the PATH[^\n]*\Z"):
        install_azurite(print)


@pytest.fixture
def fake_node(tmp_path, monkeypatch):
    def make(version, npm):
        for name, script in {"node": f"echo {version}", "npm": npm}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PILOTFISH_CACHE", str(tmp_path / "cache"))
    return make


@posix_only
@pytest.mark.parametrize(("node", "wanted"), [("v20.1.0", "azurite@3.35.0"), ("v22.0.0", "azurite@3.37.0")])
def test_racing_commands_install_the_pinned_version_once(tmp_path, fake_node, node, wanted):
    source = "node_modules/azurite/dist/src"
    fake_node(node, f"echo $2 >> ../../calls; sleep 0.2; mkdir -p {source}; touch {source}/azurite.js")
    with ThreadPoolExecutor(4) as pool:
        assert all(each.script.exists() for each in pool.map(install_azurite, [print] * 4))
    assert (tmp_path / "calls").read_text().split() == [wanted]


@posix_only
@pytest.mark.parametrize(("node", "problem"), [("v16.0.0", "too old"), ("v20.0.0", r"see .*npm\.log")])
def test_an_install_that_cannot_work_says_why(fake_node, node, problem):
    fake_node(node, "exit 1")
    with pytest.raises(PilotfishError, match=problem):
        install_azurite(print)
