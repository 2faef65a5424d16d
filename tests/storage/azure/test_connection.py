import time
from datetime import UTC, datetime, timedelta

import jwt
import pytest
import trustme
from azure.core.credentials import AccessToken, AzureNamedKeyCredential
from azure.core.exceptions import ClientAuthenticationError
from azure.storage.blob import generate_account_sas

from pilotfish.runtime.errors import InputError
from pilotfish.storage.azure.account import AzureAccount, SharedTokens
from pilotfish.storage.azure.connection import SERVICES, Connection
from pilotfish.storage.errors import StorageError
from pilotfish.storage.tables import Write
from tests.support.azurite import running_azurite

MAIN = "AzureWebJobsStorage"
KEY = "c2VjcmV0"
CLOUD = {service: f"https://shop.{service}.core.windows.net" for service in SERVICES}
LOCAL = {name: f"http://127.0.0.1:{10000 + at}/devstoreaccount1" for at, name in enumerate(SERVICES)}


def as_text(endpoints):
    return ";".join(f"{service.title()}Endpoint={url}" for service, url in endpoints.items())


def use_every_service(account):
    rows = account.partition("Rows", "p", create_table=True)
    rows.write(Write("put", "a", {"N": 1}), Write("put", "b", {"N": 2}))
    account.blobs.create_container("pages")
    account.blobs.put("pages", "page", b"body", "text/plain")
    account.queues.send("work", "text")
    assert [row["N"] for row in rows.range("a", "z")] == [1, 2]
    assert account.blobs.get("pages", "page") == b"body"
    assert [message.text for message in account.queues.receive("work", 1, 30)] == ["text"]


@pytest.mark.parametrize(
    ("environ", "endpoints"),
    [
        ({MAIN: "UseDevelopmentStorage=true"}, LOCAL),
        ({MAIN.upper(): "usedevelopmentstorage=True;"}, LOCAL),
        ({MAIN: f"DefaultEndpointsProtocol=https;AccountName=shop;AccountKey={KEY}"}, CLOUD),
        (
            {MAIN: f"AccountName=shop;AccountKey={KEY};EndpointSuffix=core.chinacloudapi.cn"},
            {service: url.replace("windows.net", "chinacloudapi.cn") for service, url in CLOUD.items()},
        ),
        ({MAIN: f"AccountName=a;AccountKey={KEY};{as_text(LOCAL).replace('127.0.0.1', 'localhost')}"}, LOCAL),
        ({MAIN: f"{as_text(CLOUD)};SharedAccessSignature=sv=1&sig={KEY}"}, CLOUD),
        ({MAIN: "", f"{MAIN}__accountName": "shop"}, CLOUD),
        ({f"{MAIN}__{service}ServiceUri": url + "/" for service, url in CLOUD.items()}, CLOUD),
        (
            {f"{MAIN}__accountName": "shop", f"{MAIN}__blobServiceUri": "https://b.test"},
            CLOUD | {"blob": "https://b.test"},
        ),
        ({MAIN: "UseDevelopmentStorage=true", f"{MAIN}__accountName": "shop"}, LOCAL),
    ],
)
def test_each_form_of_setting_finds_the_account(environ, endpoints):
    connection = Connection.from_settings(environ)
    assert connection.endpoints == endpoints
    assert str(connection) == ("Azurite at 127.0.0.1:10002" if endpoints == LOCAL else "account shop")
    assert KEY not in repr(connection)


@pytest.mark.parametrize(
    ("more", "managed", "client_id"),
    [
        ({}, False, None),
        ({f"{MAIN}__credential": "ManagedIdentity", f"{MAIN}__clientId": "id"}, True, "id"),
        ({"IDENTITY_ENDPOINT": "set by the platform"}, True, None),
    ],
)
def test_a_managed_identity_is_used_only_where_the_settings_name_one(more, managed, client_id):
    connection = Connection.from_settings({f"{MAIN}__accountName": "shop", **more})
    assert (connection.managed_identity, connection.client_id) == (managed, client_id)


def test_no_setting_gives_no_connection_and_a_name_is_enough():
    assert Connection.from_settings({MAIN: ""}) is None
    assert Connection.from_account_name("shop").endpoints == CLOUD
    with pytest.raises(InputError, match="lower-case"):
        Connection.from_account_name("other.test/")


@pytest.mark.parametrize(
    ("environ", "problem"),
    [
        ({MAIN: KEY}, "AccountName and AccountKey"),
        ({MAIN: f"AccountName=shop;AccountKey={KEY}x"}, "AccountKey is damaged"),
        ({MAIN: f"SharedAccessSignature=sig={KEY}"}, "blob endpoint"),
        ({f"{MAIN}__blobServiceUri": CLOUD["blob"]}, "queue endpoint"),
    ],
)
def test_a_broken_setting_is_explained_without_its_secret(environ, problem):
    with pytest.raises(InputError, match=problem) as raised:
        Connection.from_settings(environ)
    assert KEY not in str(raised.value)


def test_a_signature_opens_every_service(connection_string):
    keyed = Connection.from_string(connection_string)
    expiry = datetime.now(UTC) + timedelta(hours=1)
    signature = generate_account_sas(keyed.account, keyed.key, "sco", "rwdlacup", expiry, services="bqt")
    signed = Connection.from_string(f"{as_text(keyed.endpoints)};SharedAccessSignature={signature}")
    use_every_service(AzureAccount(signed))


def test_a_wrong_key_says_what_to_check(connection_string):
    connection = Connection.from_string(connection_string)
    account = AzureAccount(connection, credential=AzureNamedKeyCredential(connection.account, KEY))
    with pytest.raises(StorageError, match="check the key"):
        account.partition("Rows", "p").get("a")


class Identity:
    """Azurite's OAuth mode checks a token's issuer, audience and times, and not its signature."""

    def __init__(self, audience="https://storage.azure.com"):
        self.audience = audience
        self.asked = 0

    def get_token(self, *scopes, **options):
        self.asked += 1
        if not self.audience:
            raise ClientAuthenticationError("not signed in")
        now = int(time.time())
        times = {"iat": now - 60, "nbf": now - 60, "exp": now + 3600}
        claims = {"aud": self.audience, "iss": "https://sts.windows.net/test/", **times}
        return AccessToken(jwt.encode(claims, "k" * 32), times["exp"])


@pytest.fixture(scope="module")
def oauth_connection(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    options = ["--oauth", "basic", "--cert", folder / "cert.pem", "--key", folder / "key.pem"]
    with running_azurite(*options) as azurite, pytest.MonkeyPatch.context() as patch:
        patch.setenv("REQUESTS_CA_BUNDLE", str(folder / "ca.pem"))
        endpoints = Connection.from_string(azurite.fresh_connection()).endpoints
        yield Connection.from_settings({f"{MAIN}__{name}ServiceUri": url for name, url in endpoints.items()})


def test_an_identity_opens_every_service_with_one_token(oauth_connection):
    identity = Identity()
    assert oauth_connection.key is None
    use_every_service(AzureAccount(oauth_connection, credential=SharedTokens(identity)))
    assert identity.asked == 1


@pytest.mark.parametrize(("audience", "advice"), [("https://other.test", "data roles"), (None, "az login")])
def test_a_refused_identity_says_what_to_do(oauth_connection, audience, advice):
    account = AzureAccount(oauth_connection, credential=Identity(audience))
    for call in (
        lambda: account.partition("Rows", "p").get("a"),
        lambda: account.partition("Rows", "p").write(Write("put", "a"), Write("put", "b")),
        lambda: account.blobs.get("pages", "page"),
        lambda: account.queues.length("work"),
    ):
        with pytest.raises(StorageError, match=advice):
            call()
