"""Where a storage account is and how to sign in, read from the settings that the Functions host reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pilotfish.runtime.errors import InputError

MAIN_SETTING = "AzureWebJobsStorage"
SERVICES = ("blob", "queue", "table")

# Azurite's account and key are public, and the same everywhere.
EMULATOR_ACCOUNT = "devstoreaccount1"
EMULATOR_KEY = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
EMULATOR_PORTS = {"blob": 10000, "queue": 10001, "table": 10002}
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


@dataclass(frozen=True)
class Connection:
    account: str
    endpoints: Mapping[str, str]
    key: str | None = field(default=None, repr=False)
    signature: str | None = field(default=None, repr=False)
    managed_identity: bool = False
    client_id: str | None = None

    @property
    def is_emulator(self) -> bool:
        host = urlsplit(self.endpoints["table"]).hostname or ""
        return self.account == EMULATOR_ACCOUNT or host == "::1" or host.startswith("127.")

    def __str__(self) -> str:
        if self.is_emulator:
            return f"Azurite at {urlsplit(self.endpoints['table']).netloc}"
        return f"account {self.account}"

    def token_credential(self) -> Any:
        """Name the credential outright: a chain would probe for a metadata address on a laptop."""
        from azure.identity import AzureCliCredential, ManagedIdentityCredential

        if self.managed_identity:
            return ManagedIdentityCredential(client_id=self.client_id)
        return AzureCliCredential()

    @classmethod
    def from_string(cls, text: str) -> "Connection":
        pairs = (part.partition("=") for part in text.split(";"))
        parts = {name.strip().lower(): value.strip() for name, _, value in pairs}
        if parts.get("usedevelopmentstorage", "").lower() == "true":
            ports = EMULATOR_PORTS.items()
            local = {service: f"http://127.0.0.1:{port}/{EMULATOR_ACCOUNT}" for service, port in ports}
            return cls(EMULATOR_ACCOUNT, local, EMULATOR_KEY)
        account, key = parts.get("accountname", ""), parts.get("accountkey")
        signature = parts.get("sharedaccesssignature")
        if not (account and key) and not signature:
            raise InputError("the storage connection string needs AccountName and AccountKey, or a signature")
        if key and not _BASE64.fullmatch(key):
            raise InputError("the storage connection string's AccountKey is damaged; copy it again")
        given = {service: parts.get(f"{service}endpoint") for service in SERVICES}
        endpoints = _endpoints(account, given, parts.get("endpointsuffix", "core.windows.net"))
        return cls(account or _account_in(endpoints), endpoints, key, signature)

    @classmethod
    def from_account_name(cls, account: str) -> "Connection":
        if not re.fullmatch(r"[a-z0-9]{3,24}", account):
            raise InputError("a storage account's name is 3 to 24 lower-case letters and digits")
        return cls(account, _endpoints(account, {}))

    @classmethod
    def from_settings(cls, environ: Mapping[str, str], setting: str = MAIN_SETTING) -> "Connection | None":
        values = {name.lower(): value for name, value in environ.items() if value}
        setting = setting.lower()
        if setting in values:
            return cls.from_string(values[setting])
        account = values.get(f"{setting}__accountname", "")
        given = {service: values.get(f"{setting}__{service}serviceuri") for service in SERVICES}
        if not account and not any(given.values()):
            return None
        endpoints = _endpoints(account, given)
        # Without the credential setting, the host in Azure uses its system identity, which this marks.
        managed = values.get(f"{setting}__credential", "").lower() == "managedidentity"
        return cls(
            account or _account_in(endpoints),
            endpoints,
            managed_identity=managed or "identity_endpoint" in values,
            client_id=values.get(f"{setting}__clientid"),
        )


def emulator_string(endpoints: Mapping[str, str], account: str) -> str:
    """A connection string with Azurite's public key."""
    scheme = urlsplit(endpoints["blob"]).scheme
    parts = [f"DefaultEndpointsProtocol={scheme}", f"AccountName={account}", f"AccountKey={EMULATOR_KEY}"]
    return ";".join(parts + [f"{service.title()}Endpoint={url}" for service, url in endpoints.items()])


def _account_in(endpoints: Mapping[str, str]) -> str:
    return (urlsplit(endpoints["table"]).hostname or "").split(".")[0]


def _endpoints(
    account: str, given: Mapping[str, str | None], suffix: str = "core.windows.net"
) -> dict[str, str]:
    endpoints = {}
    for service in SERVICES:
        url = given.get(service)
        if not url and not account:
            raise InputError(f"the storage settings give neither an account name nor a {service} endpoint")
        # The table SDK takes "localhost" on an unusual port for Cosmos DB.
        url = (url or f"https://{account}.{service}.{suffix}").replace("://localhost:", "://127.0.0.1:")
        endpoints[service] = url.rstrip("/")
    return endpoints
