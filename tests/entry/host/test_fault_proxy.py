import itertools
import threading

import pytest
from azure.core.exceptions import AzureError, HttpResponseError
from azure.data.tables import TableClient
from azure.storage.blob import ContainerClient
from azure.storage.queue import QueueClient

from tests.support.fault_proxy import Drop, EmptyPage, Fail, FaultProxy, Hold, LoseReply, Repeat, Swallow


@pytest.fixture
def proxy(connection_string):
    with FaultProxy(connection_string) as running:
        yield running


@pytest.fixture
def queue(proxy):
    client = QueueClient.from_connection_string(proxy.connection, "work", retry_total=0)
    client.create_queue()
    return client


@pytest.fixture
def table(proxy):
    client = TableClient.from_connection_string(proxy.connection, "rows", retry_total=0)
    client.create_table()
    return client


def test_calls_pass_through_and_are_logged(proxy):
    container = ContainerClient.from_connection_string(proxy.connection, "pages")
    container.create_container()
    blob = container.upload_blob("a b/c", b"body")
    assert (blob.get_blob_properties().size, blob.download_blob().readall()) == (4, b"body")
    assert [(call.service, call.method) for call in proxy.log] == [
        ("blob", method) for method in ("PUT", "PUT", "HEAD", "GET")
    ]


@pytest.mark.parametrize(
    ("action", "raises", "stored"),
    [
        (Fail(503, "ServerBusy"), True, 0),
        (Drop(), True, 0),
        (LoseReply(), True, 1),
        (LoseReply(500), True, 1),
        (Swallow(), False, 0),
        (Repeat(), False, 2),
    ],
)
def test_what_each_fault_does_to_a_send(proxy, queue, action, raises, stored):
    proxy.rule = lambda call: action if call.method == "POST" else None
    if raises:
        with pytest.raises(AzureError):
            queue.send_message("hello")
    else:
        assert queue.send_message("hello").id
    assert len(queue.peek_messages(32)) == stored


def test_a_table_failure_carries_its_code(proxy, table):
    proxy.rule = lambda call: Fail(409, "TableBeingDeleted")
    with pytest.raises(HttpResponseError) as caught:
        table.upsert_entity({"PartitionKey": "p", "RowKey": "r"})
    assert (caught.value.status_code, caught.value.error_code) == (409, "TableBeingDeleted")


def test_a_held_call_lands_after_its_client_has_gone(proxy, queue):
    release = threading.Event()
    proxy.rule = lambda call: Hold(release) if b"late" in call.body else None
    with pytest.raises(AzureError):
        queue.send_message("late", read_timeout=0.3)
    assert queue.peek_messages() == []
    release.set()
    (held,) = [call for call in proxy.log if call.action]
    assert held.done.wait(10)
    assert (held.status, queue.peek_messages()[0].content) == (201, "late")


def test_empty_pages_resume_at_the_right_row(proxy, table):
    table.submit_transaction([("create", {"PartitionKey": "p", "RowKey": key}) for key in "abcde"])
    actions = itertools.cycle([EmptyPage(), EmptyPage(), None])
    proxy.rule = lambda call: next(actions)
    pages = table.query_entities("PartitionKey eq 'p' and RowKey gt 'a'", results_per_page=2).by_page()
    assert ["".join(row["RowKey"] for row in page) for page in pages] == ["", "", "bc", "", "", "de"]
