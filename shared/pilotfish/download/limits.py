"""What one request, and one process's connections, may cost."""

from dataclasses import dataclass

KIB = 1024
MIB = 1024 * KIB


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
