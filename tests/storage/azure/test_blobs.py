import pytest
from azure.storage.blob import BlobServiceClient

from pilotfish.storage.azure.account import AzureAccount
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.errors import Missing
from tests.storage.conftest import first
from tests.support.fault_proxy import Fail


@pytest.fixture
def blobs(faults):
    blobs = AzureAccount(Connection.from_string(faults.connection)).blobs
    blobs.create_container("pages")
    return blobs


def stored(connection_string):
    container = BlobServiceClient.from_connection_string(connection_string).get_container_client("pages")
    return {
        blob.name: (container.download_blob(blob.name).readall(), blob.content_settings.content_type)
        for blob in container.list_blobs()
    }


def test_the_sdk_reads_what_was_put_last_under_any_name(blobs, connection_string):
    bodies = {"a/b c+d.html": b"1", "100%41?x=1#y&z": b"2", "é/中~'(;)": b"3", "empty": b""}
    for name, body in bodies.items():
        blobs.put("pages", name, b"older", "text/plain")
        blobs.put("pages", name, body, "text/html; charset=utf-8")
    expected = {name: (body, "text/html; charset=utf-8") for name, body in bodies.items()}
    assert stored(connection_string) == expected


def test_a_missing_container_is_named(blobs):
    with pytest.raises(Missing, match="ContainerNotFound"):
        blobs.put("other", "name", b"body", "text/html")


def test_an_upload_that_is_challenged_is_left_to_the_sdk(blobs, faults, connection_string):
    faults.rule = first(Fail(401))
    blobs.put("pages", "name", b"body", "text/html")
    assert stored(connection_string) == {"name": (b"body", "text/html")}
