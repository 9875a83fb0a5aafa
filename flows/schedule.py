"""The order in which a run's steps go."""

import asyncio
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any

from dgem_matrix.engine.session import Session
from dgem_matrix.errors import InputError, MatrixError, StoreError
from dgem_matrix.flows.runtime.task_results import results_beside
from dgem_matrix.jsonio import Json
from dgem_matrix.store.manifest import Step
from dgem_matrix.tasks.steps import RETRY_WAITS, check_health, run_step


async def _together(jobs: Iterable[Coroutine[Any, Any, object]]) -> None:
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


async def ask_targets(session: Session) -> list[Json]:
    """Health, then every target's steps at the same time, then what must run alone. Returns the tasks' results."""
    plan, directory = session.plan, session.directory
    step_task = run_step.with_options(retry_delay_seconds=[wait * plan.policy.backoff for wait in RETRY_WAITS])
    if directory.location.is_bucket:
        step_task = step_task.with_options(result_storage=await results_beside(directory.location))
    afresh, loop = step_task.with_options(refresh_cache=True), asyncio.get_running_loop()
    results: dict[Step, asyncio.Future[Json | None]] = {step: loop.create_future() for step in plan.steps}
    health: dict[str, Json] = {}

    async def check(target: str) -> None:
        health[target] = await check_health(target)

    async def run(step: Step, earlier: Sequence[Step]) -> None:
        result = None
        try:
            after = [health[step.target], *filter(None, [await results[other] for other in earlier])]
            if session.has_stopped_early and not session.in_lockstep(step):
                return
            # The manifest is the record: a cached result counts only beside a receipt whose digest was verified.
            result = await (step_task if directory.entry(step) else afresh)(*step, after)
        except InputError:  # the run cannot be resumed on this server
            raise
        except MatrixError as error:
            session.record_failure(step, error)
            if plan.settings.fail_fast or isinstance(error, StoreError):  # answers that cannot be kept are wasted
                raise
        finally:
            session.step_ended(step)
            if not results[step].done():
                results[step].set_result(result)

    async def lane(target: str) -> None:
        own = [step for step in main if step.target == target]
        await _together(run(step, []) for step in own if session.in_lockstep(step))
        async with asyncio.TaskGroup() as group:
            for step in (step for step in own if not session.in_lockstep(step)):
                group.create_task(run(step, plan.sampler.waits_for(step)))
                await session.winding_down[step].wait()

    main, alone = ([step for step in plan.steps if plan.suite(step).stage == stage] for stage in ("main", "alone"))
    await _together(map(check, plan.targets))
    await _together(map(lane, plan.targets))
    await _together(run(step, [other for other in main if other.target == step.target][-1:]) for step in alone)
    return [result for step in (*main, *alone) if (result := results[step].result())]
