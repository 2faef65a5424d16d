"""Sleeping until a time, or until there is news."""

import asyncio
import time


class Alarm:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def ring(self, _cause: object = None) -> None:
        self._event.set()

    async def wait(self, until: float) -> None:
        """Returns at once if it has rung since the last wait."""
        timer = asyncio.get_running_loop().call_later(until - time.time(), self._event.set)
        await self._event.wait()
        self._event.clear()
        timer.cancel()
