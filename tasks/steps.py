"""The tasks that ask targets."""

from typing import Any

from prefect import task
from prefect.runtime import task_run

from dgem_matrix.errors import AnswersMissing
from dgem_matrix.store.manifest import Step
from dgem_matrix.tasks.common import TRACKED, UNCACHED, session

RETRY_WAITS = (2, 10)  # in units of the client's first backoff


@task(name="health", task_run_name="health: {target}", **UNCACHED)
async def check_health(target: str) -> None:
    await session.get().check_health(target)


def _run_name() -> str:
    parameters = task_run.parameters
    order = f" ({parameters['perm']})" if parameters["perm"] else ""
    return f"{parameters['suite']}{order}: {parameters['target']}, run {parameters['run']}"


def _cache_key(context: Any, parameters: dict[str, Any]) -> str:
    return f"dgem-matrix/{session.get().directory.manifest.key}/{Step(**parameters).name}"


def _answers_are_missing(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, AnswersMissing)


@task(
    name="suite step",
    task_run_name=_run_name,
    cache_key_fn=_cache_key,
    persist_result=True,
    result_serializer="json",
    retries=len(RETRY_WAITS),
    retry_condition_fn=_answers_are_missing,
    **TRACKED,
)
async def run_step(suite: str, target: str, run: int, perm: str | None) -> str:
    return await session.get().run_step(Step(suite, target, run, perm), task_run.run_count > len(RETRY_WAITS))
