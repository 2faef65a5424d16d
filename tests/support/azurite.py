"""Real Azurite for tests: in memory, on free ports, with an unused account for each test.

It is as strict as Azure, through strict_azure.cjs.
"""

import json
import os
import re
import shutil
import tempfile
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest

from pilotfish.entry.host import azurite
from pilotfish.entry.host.azurite import install_azurite
from pilotfish.storage.azure.connection import EMULATOR_ACCOUNT, EMULATOR_KEY

# They are passed in one environment variable, which Windows limits to 32,767 characters.
ACCOUNTS = [f"test{number}" for number in range(300)]


def _node_options(*scripts):
    paths = (json.dumps(str(Path(__file__).with_name(script)), ensure_ascii=False) for script in scripts)
    fewer_collections = "--max-semi-space-size=32"
    return " ".join(
        [os.environ.get("NODE_OPTIONS", ""), fewer_collections, *(f"--require {path}" for path in paths)]
    )


def installed_azurite():
    if not shutil.which("node") and not os.environ.get("CI"):
        pytest.skip("it runs on Azurite, which needs Node.js")
    return install_azurite(print)


@contextmanager
def azurite_on(folder):
    """It is not strict, and keeps its data in the folder, as under `pilotfish storage`."""
    quick = {"NODE_OPTIONS": _node_options("quick_azurite.cjs")}
    with azurite.running_azurite(
        installed_azurite(), folder, azurite.FREE_PORTS, environment=quick
    ) as running:
        yield running.connection_string()


class RunningAzurite:
    def __init__(self, stack, options):
        self._stack = stack
        self._options = ["--inMemoryPersistence", *map(str, options)]
        self._start()

    @property
    def ports(self):
        """The ports by service: "blob", "queue" and "table"."""
        return self._azurite.ports

    def fresh_connection(self):
        if not self._unused:
            self._start()  # the full one stays up for tests that still use it
        return self._azurite.connection_string(self._unused.pop())

    def _start(self):
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="azurite-")))
        environment = {
            "NODE_OPTIONS": _node_options("quick_azurite.cjs", "strict_azure.cjs"),
            "AZURITE_ACCOUNTS": ";".join(f"{name}:{EMULATOR_KEY}" for name in [EMULATOR_ACCOUNT, *ACCOUNTS]),
        }
        self._azurite = self._stack.enter_context(
            azurite.running_azurite(
                installed_azurite(), folder, azurite.FREE_PORTS, self._options, environment
            )
        )
        self._unused = ACCOUNTS[::-1]


@contextmanager
def running_azurite(*extra_args):
    with ExitStack() as stack:
        yield RunningAzurite(stack, extra_args)


def throttle(connection, seconds, retry_after=None):
    """For so long, each call to the account gets 503 ServerBusy."""
    _control(connection, busy=seconds, **({} if retry_after is None else {"retry_after": retry_after}))


def finish_deleting(connection):
    """Frees the names of deleted tables, containers and queues now, and not after 40 s."""
    _control(connection, deleted=1)


def whole_pages(connection):
    """No more empty pages, for a test that counts calls."""
    _control(connection, whole_pages=1)


def _control(connection, **orders):
    address, account = re.search(r"TableEndpoint=http://([^/]+)/([^;]+)", connection).groups()
    with closing(HTTPConnection(address, timeout=60)) as client:
        client.request("POST", f"/{account}/$strict?{urlencode(orders)}")
        assert client.getresponse().status == 204
