"""Blobs and their containers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress

from pilotfish.storage.errors import Missing


class Blobs(ABC):
    """Reading or writing raises Missing if the container or the blob does not exist. Deleting does not."""

    @abstractmethod
    def create_container(self, container: str) -> None: ...

    @abstractmethod
    def delete_container(self, container: str) -> None: ...

    @abstractmethod
    def has_container(self, container: str) -> bool: ...

    @abstractmethod
    def containers(self) -> list[str]: ...

    @abstractmethod
    def put(self, container: str, name: str, data: bytes, content_type: str) -> None:
        """It outlives this process at once, and a power cut from the account's next row write on."""

    @abstractmethod
    def get(
        self, container: str, name: str, offset: int | None = None, length: int | None = None
    ) -> bytes: ...

    @abstractmethod
    def get_with_type(self, container: str, name: str) -> tuple[bytes, str]: ...

    @abstractmethod
    def names(self, container: str, marker: str, size: int) -> tuple[list[str], str]:
        """One call's worth, and the marker to go on from. There may be no names and still a marker."""

    @abstractmethod
    def delete(self, container: str, name: str) -> None: ...

    def read_all(self, container: str) -> Iterator[tuple[str, bytes]]:
        """Each blob with its name. One that is deleted meanwhile is passed over."""
        marker = ""
        while True:
            names, marker = self.names(container, marker, 1000)
            for name in names:
                with suppress(Missing):
                    yield name, self.get(container, name)
            if not marker:
                return


def header_safe(content_type: str) -> str:
    """A site's content type, fit to be sent on in a header of ours."""
    tidy = " ".join(content_type.split())
    fits = 0 < len(tidy) <= 200 and tidy.isascii() and tidy.isprintable()
    return tidy if fits else "application/octet-stream"
