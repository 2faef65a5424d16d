"""What the downloader is asked for, within which limits, and what it answers. No repr shows a secret."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from pilotfish.runtime.errors import PilotfishError

if TYPE_CHECKING:
    from pilotfish.fetch.cookies import CookieJar
    from pilotfish.model.proxy import Proxy
    from pilotfish.urls.guard import Guard
    from pilotfish.urls.url import Url


KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True, slots=True)
class Session:
    """The identity that a site sees: a proxy, and the cookies that were set through it."""

    proxy: Proxy | None = None
    cookies: CookieJar | None = None


@dataclass(frozen=True, slots=True)
class Request:
    url: Url = field(repr=False)
    guard: Guard
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    session: Session = Session()
    method: str = "GET"
    body: bytes | None = field(default=None, repr=False)
    truncate_at: int | None = None  # keep this many decoded bytes instead of failing
    patience: float | None = None  # seconds within which the reply must begin
    most_bytes: int | None = None  # as sent and as decoded, in place of the usual limits
    trust: str = field(default="", repr=False)  # certificates to accept beside the usual roots, as PEM
    skips_files: bool = False  # stop at the headers of an archive, an installer, audio, video or an image


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)  # lower-case names, Latin-1 values, repeats joined
    body: bytes = field(repr=False)  # complete and decoded; empty if a 3xx, 4xx or 5xx had a broken one
    location: str | None = field(repr=False)  # raw non-ASCII bytes escaped; not resolved
    wire_bytes: int  # the body as sent
    seconds: float  # until the last byte came: a wait for memory is not the site's doing
    set_cookie: bool
    cookies: Sequence[str] = field(default=(), repr=False)  # its Set-Cookie headers, one by one
    rendered: bool = False  # the body is what a browser made of it
    screenshot: bytes = field(default=b"", repr=False)  # a JPEG
    # If rendered, the body and type as served.
    source: tuple[bytes, str] | None = field(default=None, repr=False)
    # If rendered and asked for: the page before scrolling, with no frames, closed shadow roots or styles.
    dom_only: bytes | None = field(default=None, repr=False)
    answered: Sequence[str] = field(default=(), repr=False)  # if rendered, names of its requests that worked
    ended_at: str = field(default="", repr=False)  # if rendered, the tab's address when it was read
    left_out: str = ""  # why there is no body, if the request `skips_files`

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class Fault(Enum):
    PROXY_DOWN = "proxy down"
    NO_PERMIT = "no permit"  # the proxy is at its limit of requests
    TRANSIENT = "transient"
    PERMANENT = "permanent"
    LOCAL = "local"  # this machine's own, such as a full disk
    CANCELLED = "cancelled"


class Cause(Enum):
    """Those causes of a failure that code acts on. Its reason is only for people to read."""

    TOO_LARGE = "too large"
    TLS = "tls"
    NO_SERVER = "no server"  # its name has no address, or nothing listens there
    TIMED_OUT = "timed out"
    LOGIN = "login"  # it was refused, and is not tried again for a while
    CREDENTIALS = "credentials"  # the proxy refuses ours


@dataclass(frozen=True, slots=True)
class Failure:
    fault: Fault
    reason: str  # short, and quotes no URL, header or credential
    seconds: float
    began: bool = False  # part of a reply had arrived
    cause: Cause | None = None
    proxy_problem: str = ""  # the reason as it is shown beside a proxy that is down


class FetchError(PilotfishError):
    """A Failure on its way up through the downloader."""

    began = False

    def __init__(self, fault: Fault, problem: str, cause: Cause | None = None) -> None:
        self.fault, self.cause = fault, cause
        self._proxy_problem = problem if fault is Fault.PROXY_DOWN else ""
        self.reason = f"proxy: {problem}" if self._proxy_problem else problem
        super().__init__(self.reason)

    def as_failure(self, seconds: float) -> Failure:
        return Failure(self.fault, self.reason, seconds, self.began, self.cause, self._proxy_problem)


def is_forwarded(url: Url, proxy: Proxy | None) -> bool:
    """Whether a proxy reads the request and sends it on, rather than opening a tunnel for it."""
    return proxy is not None and proxy.scheme[0] == "h" and url.href.startswith("http:")


@dataclass(frozen=True)
class Limits:
    connect_seconds: float = 10  # DNS, TCP, the proxy's handshake and TLS together
    total_seconds: float = 60
    body_bytes: int = 32 * MIB  # as sent
    decoded_bytes: int = 32 * MIB
    header_bytes: int = 256 * KIB
    connections: int = 512  # busy and idle, over all hosts and proxies
    idle_seconds: float = 30
    memory_bytes: int = 96 * MIB  # for the large bodies that are in use at once
    disk_bytes: int = 200_000_000  # for those that wait, as sent; a Flex VM has 0.8 GB of temporary disk
