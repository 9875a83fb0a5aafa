"""What a suite is handed for one step."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dgem_matrix.cases.model import Case
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.errors import AnswersMissing, GraderError
from dgem_matrix.jsonio import encode
from dgem_matrix.response import Failure
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Step

if TYPE_CHECKING:
    from dgem_matrix.engine.lockstep import Lockstep
    from dgem_matrix.engine.plan import Plan


async def in_parallel[Item, Value](
    items: Sequence[Item],
    work: Callable[[Item], Awaitable[Value]],
    concurrency: int | Callable[[], int],
    all_taken: asyncio.Event | None = None,
) -> list[Value]:
    """Results in the items' order. After an error, work in flight is finished, since it is already paid for."""
    results: dict[int, Value] = {}
    errors: list[Exception] = []
    queue, workers = iter(enumerate(items)), 0

    def wanted() -> int:
        return concurrency() if callable(concurrency) else concurrency

    def hire() -> None:
        nonlocal workers
        while workers < min(wanted(), len(items)):
            workers += 1
            group.create_task(worker())

    async def worker() -> None:
        for index, item in queue:
            if errors:
                break
            if all_taken and index >= len(items) - wanted():
                all_taken.set()
            try:
                results[index] = await work(item)
            except Exception as error:
                errors.append(error)
            hire()

    async with asyncio.TaskGroup() as group:
        hire()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


class Activity:
    """Keeps asking and grading apart: a grader may keep this machine busy, or ask a judge on the same server."""

    def __init__(self) -> None:
        self._steps, self._quiet = 0, asyncio.Event()
        self._grades: set[asyncio.Future[Any]] = set()

    @asynccontextmanager
    async def asking(self) -> AsyncIterator[None]:
        self._steps += 1
        self._quiet.clear()
        try:
            if self._grades:
                await asyncio.wait(list(self._grades))
            yield
        finally:
            self._steps -= 1
            if not self._steps:
                self._quiet.set()

    async def grading[Value](self, start: Callable[[], Future[Value]]) -> Future[Value]:
        """Returns once the future is done."""
        while self._steps:
            await self._quiet.wait()
        self._grades.add(running := asyncio.wrap_future(grade := start()))
        running.add_done_callback(self._grades.discard)
        with suppress(GraderError):
            await running
        return grade


@dataclass
class StepContext:
    step: Step
    cases: Sequence[Case]
    plan: Plan
    endpoint: Endpoint
    journal: Journal
    last_attempt: bool
    winding_down: asyncio.Event  # once set, the target's next step starts, so that the target never idles
    latency_lock: asyncio.Lock  # held while a request is timed
    activity: Activity
    lockstep: Lockstep | None = None  # if the step may stop early
    transient_failure: str | None = None

    async def once(self, key: str, ask: Callable[[], Awaitable[tuple[Any, Failure | None]]]) -> Any:
        """The journal's value, or a new one, as JSON. `ask` also returns the failure that the value records, if any."""
        if key in self.journal.entries:
            return self.journal.entries[key]
        value, failure = await ask()
        if failure and failure.is_transient and not self.last_attempt:
            self.transient_failure = failure.message
        elif not (failure and failure.kind == "error" and self.plan.mends_gaps):
            return self.journal.add(key, value)
        return json.loads(encode(value))

    @contextmanager
    def widened(self, in_flight: int) -> Iterator[None]:
        """So many at once, unless the caller has said how many the server may be sent."""
        with self.endpoint.server.slots.at_least(0 if self.plan.settings.workers else in_flight):
            yield

    async def each[Item, Value](self, items: Sequence[Item], work: Callable[[Item], Awaitable[Value]]) -> list[Value]:
        async with self.activity.asking():
            results = await in_parallel(items, work, lambda: self.endpoint.server.slots.askers, self.winding_down)
        if self.transient_failure:
            raise AnswersMissing(f"some requests failed, the last with {self.transient_failure}")
        return results
