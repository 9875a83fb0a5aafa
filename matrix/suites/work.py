"""What a suite is handed for one step."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from dgem_matrix.cases.model import Case
from dgem_matrix.client.binary import Binary
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.definition.model import Suite
from dgem_matrix.errors import AnswersMissing
from dgem_matrix.store.journal import Journal
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.settings import RunSettings

Item = TypeVar("Item")
Result = TypeVar("Result")


async def in_parallel(
    items: Sequence[Item], work: Callable[[Item], Awaitable[Result]], width: int, all_taken: asyncio.Event | None = None
) -> list[Result]:
    """Results in the items' order. After an error, work in flight is finished, since it is already paid for."""
    results: dict[int, Result] = {}
    errors: list[Exception] = []
    queue = iter(enumerate(items))

    async def worker() -> None:
        for index, item in queue:
            if errors:
                break
            if all_taken and index >= len(items) - width:
                all_taken.set()
            try:
                results[index] = await work(item)
            except Exception as error:
                errors.append(error)

    await asyncio.gather(*(worker() for _ in range(min(width, len(items)))))
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


@dataclass
class Work:
    step: Step
    suite: Suite
    cases: Sequence[Case]
    settings: RunSettings
    endpoint: Endpoint
    binary: Binary | None  # set if this suite goes through the dgem binary
    journal: Journal
    last_attempt: bool
    winding_down: asyncio.Event  # once set, the target's next step starts, so that the target never idles
    floor: asyncio.Lock  # held while a latency request is timed
    passing_failure: str | None = None

    async def once(self, key: str, ask: Callable[[], Awaitable[tuple[Any, str | None]]]) -> Any:
        """The journal's answer, or a new one. `ask` also returns the cause of a failure worth another attempt."""
        if key in self.journal.entries:
            return self.journal.entries[key]
        value, failure = await ask()
        if failure is None or self.last_attempt:
            return self.journal.add(key, value)
        self.passing_failure = failure
        return value

    async def each(self, items: Sequence[Item], work: Callable[[Item], Awaitable[Result]]) -> list[Result]:
        results = await in_parallel(items, work, self.endpoint.server.width, self.winding_down)
        if self.passing_failure:
            raise AnswersMissing(f"some requests failed, the last with {self.passing_failure}")
        return results
