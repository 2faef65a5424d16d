import json

import pytest

from pilotfish import Client, InputError, PilotfishError
from pilotfish.context import AppContext
from tests.support.stores import location_of, on_both_stores


@pytest.fixture
def app(storage):
    app = AppContext(location_of(storage), {})
    for number in range(3):
        app.queues.send("told", json.dumps({"id": number}))
    return app


@on_both_stores
def test_each_alert_is_given_once_and_in_order(app):
    client = Client(app)
    assert list(client.receive("told")) == [{"id": 0}, {"id": 1}, {"id": 2}]
    assert list(client.receive("queue:told")) == list(client.receive("never-used")) == []


@pytest.mark.parametrize("storage", ["sqlite"], indirect=True)  # Azurite puts it back behind later ones
def test_an_alert_that_its_reader_did_not_finish_comes_again(app):
    client = Client(app)
    for alert in client.receive("told"):
        if alert["id"] == 1:
            break
    assert list(client.receive("told")) == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize("name", ["targets", "alerts", "crawl-local", "No Queue"])
def test_only_an_alert_address_can_be_read(app, name):
    with pytest.raises(InputError):
        Client(app).receive(name)


def test_another_programs_message_is_kept_and_holds_up_no_alert(app):
    app.queues.send("mixed", "plain text")
    app.queues.send("mixed", '{"id": 0}')
    with pytest.raises(PilotfishError, match="is not an alert"):
        list(Client(app).receive("mixed"))
    assert list(Client(app).receive("mixed")) == [{"id": 0}] and app.queues.length("mixed") == 1
