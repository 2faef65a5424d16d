from ipaddress import ip_network

import pytest

from pilotfish.notify.sender import Sender
from pilotfish.storage.records.alerts import Alert
from pilotfish.urls.guard import Guard
from tests.support.web import Web

LOOPBACK = Guard(networks=(ip_network("127.0.0.0/8"),))
HOSTILE = (
    "@everyone @here <@123> <@&9> <!channel> <#55> ``` [pay here](https://evil.test) <https://evil.test|bank>"
)


def alert(number=0, **changes):
    usual = {
        "id": f"id-{number:04}",
        "type": "changed",
        "url": f"https://shop.test/{number}",
        "title": "Kettle",
        "message": "price fell",
        "diff": "-20\n+18",
        "at": 1_700_000_000.0,
    }
    return Alert(**usual | changes)


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def environ():
    return {"PILOTFISH_WEBHOOK_KEY": "the-key"}


@pytest.fixture
def queued():
    return []


@pytest.fixture
def sender(environ, queued):
    return Sender(environ, lambda name, text: queued.append((name, text)), "Pilotfish/test", 30)
