"""One storage account's clients."""

import threading
import time
from functools import cached_property, lru_cache
from typing import Any

from azure.core.credentials import AccessToken, AzureNamedKeyCredential, AzureSasCredential, TokenCredential
from azure.core.pipeline.policies import RetryPolicy
from azure.data.tables import TableClient, TableServiceClient

from pilotfish.runtime.meter import Meter
from pilotfish.storage.account import Account
from pilotfish.storage.azure.blobs import AzureBlobs
from pilotfish.storage.azure.calls import call_azure
from pilotfish.storage.azure.connection import Connection
from pilotfish.storage.azure.queues import AzureQueues
from pilotfish.storage.azure.tables import AzureTable
from pilotfish.storage.azure.transport import shared_transport

_RENEW_BEFORE_SECONDS = 240

# Every supported Azurite accepts this version, even when started without --skipApiVersionCheck.
_API_VERSION = "2025-01-05"
_UNUSED_RETRIES = RetryPolicy(retry_total=0)  # or each domain's client makes its own, of 16 KB


class SharedTokens:
    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential
        self._lock = threading.Lock()
        self._tokens: dict[tuple[object, ...], AccessToken] = {}

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        key = (*scopes, options.get("tenant_id"), options.get("claims"))
        with self._lock:
            token = self._tokens.get(key)
            if token is None or token.expires_on < time.time() + _RENEW_BEFORE_SECONDS:
                token = self._tokens[key] = self._credential.get_token(*scopes, **options)
            return token


class AzureAccount(Account):
    def __init__(self, connection: Connection, meter: Meter | None = None, credential: Any = None) -> None:
        super().__init__(meter)
        self.connection = connection
        self.is_local = self.is_in_memory = connection.is_emulator
        self._options = {
            "credential": credential or _credential(connection),
            "transport": shared_transport(connection, self._meter),
            "retry_total": 0,
        }
        self._table = lru_cache(maxsize=512)(self._new_table)

    def __str__(self) -> str:
        return str(self.connection)

    def table(self, name: str) -> AzureTable:
        return self._table(name)

    def table_names(self) -> list[str]:
        service = TableServiceClient(self.connection.endpoints["table"], **self._options)
        return call_azure(lambda: [table.name for table in service.list_tables()])

    def check(self, *, thorough: bool = False) -> None:
        """Azure looks after its own files."""

    def compact(self) -> None:
        """Azure does so by itself."""

    def close(self) -> None:
        self._options["transport"].session.close()

    @cached_property
    def blobs(self) -> AzureBlobs:
        from azure.storage.blob import BlobServiceClient

        url = self.connection.endpoints["blob"]
        service = BlobServiceClient(url, api_version=_API_VERSION, **self._options)
        return AzureBlobs(service, self._options["transport"])

    @cached_property
    def queues(self) -> AzureQueues:
        from azure.storage.queue import QueueServiceClient

        url = self.connection.endpoints["queue"]
        return AzureQueues(QueueServiceClient(url, api_version=_API_VERSION, **self._options))

    def _new_table(self, name: str) -> AzureTable:
        url = self.connection.endpoints["table"]
        return AzureTable(TableClient(url, name, retry_policy=_UNUSED_RETRIES, **self._options))


def _credential(connection: Connection) -> Any:
    if connection.key:
        return AzureNamedKeyCredential(connection.account, connection.key)
    if connection.signature:
        return AzureSasCredential(connection.signature)

    return SharedTokens(connection.token_credential())
