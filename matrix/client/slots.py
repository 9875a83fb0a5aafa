"""How many requests may be in flight on a server."""

import asyncio
import itertools
import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_transient, retry_after
from dgem_matrix.client.throttle import Throttle
from dgem_matrix.client.tuner import START, Tuner

_SPREAD = 6  # a limit is filled in this fraction of a reply's time
_WIDENING = 0.002  # seconds between requests that take the number in flight to a new height
_LONGEST_SLEEP = 0.25  # the pace may change meanwhile
_CLOCK_TICK = 0.003  # seconds by which a sleep may be late


def _now() -> float:
    return asyncio.get_running_loop().time()


class Slots:
    """A semaphore whose limit can move."""

    def __init__(self, limit: int) -> None:
        self._limit, self._floors = limit, [0]
        self._paused_until, self._next_in_line = 0.0, asyncio.Lock()
        self.taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def limit(self) -> int:
        return max(self._limit, *self._floors)

    @property
    def askers(self) -> int:
        """How many should wait for a slot."""
        return self.limit

    def _early_by(self) -> float:
        return self._paused_until - _now()

    async def due(self, sleep: Callable[[float], Awaitable[bool]]) -> None:
        """Waits until a request that has a slot may start, or `sleep` says that none will."""
        if self._early_by() > 0 or self._next_in_line.locked():
            async with self._next_in_line:
                while (seconds := self._early_by()) > 0 and await sleep(min(seconds, _LONGEST_SLEEP)):
                    pass

    def started(self) -> Callable[[Reply], None]:
        """Returns what to call with the reply."""
        return self._pause

    def _pause(self, reply: Reply) -> None:
        if is_transient(reply):
            self._paused_until = max(self._paused_until, _now() + retry_after(reply))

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


class AdaptiveSlots(Slots):
    """For a chat server whose capacity nobody has stated."""

    def __init__(self, timeout: float, backoff: float) -> None:
        super().__init__(START)
        self._tuner, self._throttle = Tuner(timeout), Throttle(backoff)
        self._most_sent = START
        self._numbers, self._sent, self._last_start = itertools.count(), 0, -math.inf

    @property
    def limit(self) -> int:
        return int(min(max(self._tuner.limit, *self._floors), self._throttle.cap))

    @property
    def askers(self) -> int:
        return max(self._tuner.limit, *self._floors) + START  # some wait to be retried

    def _next_start(self) -> float:
        """Even without a rate to keep, a raised limit is filled by and by, so that the first refusals can stop it."""
        spread = max(self._tuner.latency / (_SPREAD * self.limit), _WIDENING * (self._sent >= self._most_sent))
        return max(
            self._last_start + max(1 / self._throttle.rate, spread * (not any(self._floors))), self._paused_until
        )

    def _early_by(self) -> float:
        early = self._next_start() - _now()
        return 0.01 if self._sent >= self._throttle.cap else early if early > 1e-6 else 0

    def started(self) -> Callable[[Reply], None]:
        self._sent, self._last_start = self._sent + 1, max(min(self._next_start(), _now()), _now() - _CLOCK_TICK)
        self._most_sent = max(self._most_sent, self._sent)
        number, in_flight, at = next(self._numbers), self._sent, _now()
        self._tuner.started(number, at, in_flight)
        self._throttle.started(number, at)

        def ended(reply: Reply) -> None:
            self._sent -= 1
            if reply.timed_out:
                self._tuner.timed_out(number)
            self._tuner.ended(number, _now(), _now() - at, reply.error is None)
            if reply.status in (429, 503):
                if self._throttle.refused(number, _now(), in_flight, self._sent):
                    self._pause(reply)
            elif reply.error is None:
                self._throttle.answered(number, _now(), in_flight)

        return ended
