"""Queue messages, always as plain text."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

MAX_MESSAGES = 32  # in one call


@dataclass(frozen=True)
class Received:
    id: str
    text: str
    dequeue_count: int
    pop_receipt: str
    inserted_at: datetime | None


class Queues(ABC):
    """A queue that does not exist reads as empty. Messages never expire, and times are whole seconds."""

    on_send: Callable[[str], None] | None = None

    @abstractmethod
    def create(self, name: str) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def length(self, name: str) -> int | None:
        """Delayed and running messages included; None if there is no such queue."""

    def send(self, name: str, text: str, delay: float = 0) -> None:
        """Creates the queue if need be."""
        self._send(name, text, int(delay))
        if self.on_send and delay < 1:
            self.on_send(name)

    @abstractmethod
    def _send(self, name: str, text: str, delay: int) -> None: ...

    @abstractmethod
    def receive(self, name: str, count: int, visibility: float) -> list[Received]:
        """The messages stay hidden for `visibility` seconds, and then come again unless they are deleted."""

    @abstractmethod
    def peek(self, name: str) -> list[str]:
        """The first 32 messages, which is all that Azure shows without taking them."""

    @abstractmethod
    def delete_message(self, name: str, message: Received) -> None: ...

    @abstractmethod
    def hide(self, name: str, message: Received, seconds: float) -> Received:
        """Returns the message with its new receipt."""

    @abstractmethod
    def rewrite(self, change: Callable[[str], str | None]) -> None:
        """Changes the text of every waiting message, or for None deletes it, where a store can."""
