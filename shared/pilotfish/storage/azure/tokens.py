"""One access token for all clients. Each would otherwise ask for its own, and `az` takes a second."""

import threading
import time
from typing import Any

from azure.core.credentials import AccessToken, TokenCredential

_RENEW_BEFORE_SECONDS = 240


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
