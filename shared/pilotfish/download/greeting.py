"""Asking a proxy something that involves no site. libcurl has no way to do so for SOCKS."""

import asyncio
import time
from contextlib import closing

from pilotfish.download.addresses import Resolver
from pilotfish.download.blame import as_proxy_error, connect_reason, proxy_error
from pilotfish.download.messages import FetchError
from pilotfish.proxies.proxy import Proxy
from pilotfish.runtime.local_faults import raise_if_local
from pilotfish.urls.guard import Guard

_SOCKS, _NO_PASSWORD, _PASSWORD = 5, 0, 2


async def greet_socks(proxy: Proxy, guard: Guard, resolver: Resolver, deadline: float) -> None:
    """RFC 1928 and 1929, as far as the point where a site would be named. Raises FetchError."""
    user, password = (proxy.username or "").encode()[:255], (proxy.password or "").encode()[:255]
    methods = [_NO_PASSWORD, _PASSWORD] if user else [_NO_PASSWORD]
    try:
        async with asyncio.timeout(deadline - time.monotonic()):
            address = await resolver.first_allowed(proxy.host, guard, deadline)
            reader, writer = await asyncio.open_connection(address, proxy.port)
            with closing(writer):
                writer.write(bytes([_SOCKS, len(methods), *methods]))
                version, method = await reader.readexactly(2)
                admitted = method == _NO_PASSWORD
                if version == _SOCKS and method == _PASSWORD and user:
                    writer.write(bytes([1, len(user), *user, len(password), *password]))
                    admitted = (await reader.readexactly(2))[1] == 0
    except FetchError as error:
        raise as_proxy_error(error) from None
    except OSError as error:
        raise_if_local(error)
        raise proxy_error(
            "timed out" if isinstance(error, TimeoutError) else connect_reason(error.errno)
        ) from None
    except EOFError:
        raise proxy_error("SOCKS handshake failed") from None
    if version != _SOCKS or not admitted:
        raise proxy_error("authentication failed (SOCKS)" if version == _SOCKS else "SOCKS handshake failed")
