"""How many requests may be in flight on a server."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class Slots:
    """A semaphore whose limit can move."""

    def __init__(self, limit: int) -> None:
        self._limit, self._floors = limit, [0]
        self.taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> int:
        return max(self._limit, *self._floors)

    @contextmanager
    def at_least(self, limit: int) -> Iterator[None]:
        self._floors.append(limit)
        self._wake()
        try:
            yield
        finally:
            self._floors.remove(limit)

    def _wake(self) -> None:
        while self._waiting and self.taken < self.limit:
            if not (turn := self._waiting.popleft()).done():
                self.taken += 1
                turn.set_result(None)

    async def __aenter__(self) -> None:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._wake()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self.taken -= 1
        self._wake()
