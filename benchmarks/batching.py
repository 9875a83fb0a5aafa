"""Servers that batch or refuse, simulated on a clock that never waits, and asked through the shipped client.

Usage: python -m benchmarks.batching [SEEDS]
"""

import asyncio
import math
import selectors
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from statistics import median
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.measuring import print_table
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import AdaptiveSlots, Slots
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.redact import Redactor
from dgem_matrix.suites.context import in_parallel


class InstantLoop(asyncio.SelectorEventLoop):
    """Where it would wait, its clock jumps."""

    def __init__(self) -> None:
        self._now = 0.0
        loop = self

        class Jumping(selectors.DefaultSelector):
            def select(self, timeout: float | None = None) -> list[Any]:
                loop._now += timeout or 0
                return []

        super().__init__(Jumping())

    def time(self) -> float:
        return self._now


@dataclass(frozen=True)
class Shape:
    slots: int
    calls: int = 750
    seconds: float = 1.0  # a reply, on average
    spread: float = 0.0  # the standard deviation of its logarithm
    rate: float | None = None  # requests a second
    burst: float = 1.0  # seconds of that rate that may come at once
    window: bool = False  # the allowance starts anew every `burst` seconds
    retry_after: bool = False
    queues: bool = True  # or else it refuses at once what has no slot
    halves_at: float | None = None
    chance_refusals: float = 0.0


class Simulation:
    def __init__(self, shape: Shape, seed: int) -> None:
        self.shape, self._draw = shape, Random(seed)
        self._slots, self._in_flight = Slots(shape.slots), 0
        self._allowance, self._filled_at = (shape.rate or 0) * shape.burst, 0.0
        self.requests = self.refusals = 0
        self.last_start = 0.0
        self.loads: list[int] = []

    def _wait_for_allowance(self, now: float) -> float:
        shape = self.shape
        if not shape.rate:
            return 0
        since = (
            now // shape.burst - self._filled_at // shape.burst
            if shape.window
            else (now - self._filled_at) / shape.burst
        )
        self._allowance, self._filled_at = (
            min(self._allowance + since * shape.burst * shape.rate, shape.burst * shape.rate),
            now,
        )
        if self._allowance < 1:
            return shape.burst - now % shape.burst if shape.window else (1 - self._allowance) / shape.rate
        self._allowance -= 1
        return 0

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply:
        shape, now = self.shape, asyncio.get_running_loop().time()
        self.requests += 1
        self._slots._limit = shape.slots // (2 if shape.halves_at and now > shape.halves_at else 1)
        is_full = not shape.queues and self._in_flight >= self._slots.limit
        if (wait := self._wait_for_allowance(now)) or is_full or self._draw.random() < shape.chance_refusals:
            self.refusals += 1
            await asyncio.sleep(0.005)
            return Reply(
                503 if is_full else 429,
                5,
                error="busy",
                headers={"retry-after": str(math.ceil(wait))} if shape.retry_after else {},
            )
        self._in_flight += 1
        self.loads.append(self._in_flight)
        self.last_start = now
        seconds = shape.seconds * self._draw.lognormvariate(-(shape.spread**2) / 2, shape.spread)
        try:
            async with asyncio.timeout(timeout), self._slots:
                await asyncio.sleep(seconds)
        except TimeoutError:
            return Reply(None, 0, error="no answer", timed_out=True)
        finally:
            self._in_flight -= 1
        return Reply(200, 0, {})

    async def aclose(self) -> None:
        pass


class Measured(NamedTuple):
    times_the_limit: float  # the asking, over the least that the server allows
    refused: float  # the share of requests
    settled: int  # the most in flight in the second half
    lost: int  # calls that got no reply in time


async def ask(shape: Shape, seed: int, slots: Slots) -> tuple[float, Simulation, int]:
    server = Simulation(shape, seed)
    target = parse_target("simulated=http://127.0.0.1:9", "openai")
    with (
        mock.patch.object(type(target.protocol), "connect", return_value=server),
        mock.patch("random.uniform", Random(seed).uniform),
    ):
        endpoint = Endpoint(target, Credentials({}), Server(slots), Redactor(), RetryPolicy(), 300)
        replies = await in_parallel(range(shape.calls), lambda call: endpoint.request("", call), lambda: slots.askers)
    return asyncio.get_running_loop().time(), server, sum(reply.error is not None for reply in replies)


def measure(shape: Shape, seed: int) -> Measured:
    """The limit is the time of a client that knows the slots; under a rate, the earliest start of the last call."""
    with asyncio.Runner(loop_factory=InstantLoop) as runner:
        seconds, server, failed = runner.run(ask(shape, seed, AdaptiveSlots(300, 1)))
    with asyncio.Runner(loop_factory=InstantLoop) as runner:
        least = runner.run(ask(replace(shape, rate=None, queues=True, chance_refusals=0), seed, Slots(shape.slots)))[0]
    if shape.rate:
        seconds, least = server.last_start, (shape.calls - shape.rate * shape.burst) / shape.rate
    return Measured(
        seconds / least,
        server.refusals / server.requests,
        max(server.loads[len(server.loads) // 2 :]),
        failed,
    )


ROWS = {
    "64 slots, 1 s, 750 calls": Shape(64),
    "256 slots, 3,000 calls": Shape(256, 3000),
    "16 slots": Shape(16),
    "4 slots": Shape(4),
    "1 slot, 10 s, 100 calls": Shape(1, 100, 10),
    "20 a second": Shape(256, rate=20),
    "20 a second, with `Retry-After`": Shape(256, rate=20, retry_after=True),
    "20 in each second, with `Retry-After`": Shape(256, rate=20, window=True, retry_after=True),
    "50 a second, 0.05 s": Shape(256, seconds=0.05, rate=50),
    "5 a second, 0.2 s, no burst": Shape(256, 300, 0.2, rate=5, burst=0.4),
    "300 in each minute, with `Retry-After`": Shape(256, 1500, rate=5, burst=60, window=True, retry_after=True),
    "64 slots, halved after 10 s, 3,000 calls": Shape(64, 3000, halves_at=10),
    "24 slots and no queue": Shape(24, queues=False),
    "4 slots and no queue": Shape(4, queues=False),
    "64 slots, no queue, halved after 10 s": Shape(64, 3000, queues=False, halves_at=10),
    "64 slots, 5% refused by chance": Shape(64, 3000, chance_refusals=0.05),
}


SPREADS = {0.02: "alike", 0.8: "varied"}  # exactly equal times would end each wave at one instant, as no server does


def main(seeds: int = 20) -> None:
    rows = []
    for (name, shape), spread in product(ROWS.items(), SPREADS):
        times, refused, settled, lost = zip(
            *(measure(replace(shape, spread=spread), seed) for seed in range(seeds)), strict=True
        )
        figures = (
            median(times),
            max(times),
            f"{median(refused):.1%}",
            f"{max(refused):.1%}",
            int(median(settled)),
            max(settled),
            sum(lost),
        )
        rows.append((name, SPREADS[spread], *figures))
    print_table(
        ("Server", "Replies", "Times the limit", "Worst", "Refused", "Worst", "In flight", "Worst", "Lost"), rows
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
