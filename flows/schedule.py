"""The order in which a run's steps go."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

from dgem_matrix.errors import InputError, MatrixError, StoreError
from dgem_matrix.flows.task_results import results_beside
from dgem_matrix.store.manifest import Step
from dgem_matrix.suites.session import Session
from dgem_matrix.tasks.steps import RETRY_WAITS, check_health, run_step


async def together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first error ends them all."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as errors:
        first: Exception = errors
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def ask_targets(session: Session) -> None:
    """Health, then every target's steps at the same time, then latency with nothing else going on."""
    plan = session.plan
    step_task = run_step.with_options(retry_delay_seconds=[wait * plan.policy.backoff for wait in RETRY_WAITS])
    if session.directory.location.is_bucket:
        step_task = step_task.with_options(result_storage=await results_beside(session.directory.location))

    ended = {step: asyncio.Event() for step in plan.steps}

    async def run(step: Step) -> None:
        try:
            if plan.settings.quick and step.run > 1:  # what it repeats depends on the others' first answers
                firsts = (Step(step.suite, target) for target in plan.targets)
                await asyncio.gather(*(ended[first].wait() for first in firsts if first in ended))
            await step_task(*step)
        except InputError:  # the run cannot be resumed on this server
            raise
        except MatrixError as error:
            session.record_failure(step, error)
            if plan.settings.fail_fast or isinstance(error, StoreError):  # answers that cannot be kept are wasted
                raise
        finally:
            session.winding_down[step].set()
            ended[step].set()

    async def lane(target: str) -> None:
        async with asyncio.TaskGroup() as group:
            for step in plan.steps:
                if step.target == target and plan.kind(step) not in ("health", "latency"):
                    group.create_task(run(step))
                    await session.winding_down[step].wait()

    await together(check_health(target) for target in plan.targets)
    await together(lane(target) for target in plan.targets)
    await together(run(step) for step in plan.steps if plan.kind(step) == "latency")
