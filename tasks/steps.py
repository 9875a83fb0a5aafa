"""The tasks that ask targets."""

from typing import Any

from prefect import get_run_logger, task
from prefect.runtime import task_run

from dgem_matrix.errors import AnswersMissing
from dgem_matrix.events import printable
from dgem_matrix.jsonio import Json
from dgem_matrix.store.manifest import Step
from dgem_matrix.tasks.common import named, session

RETRY_WAITS = (2, 10)  # in units of the client's first backoff


@task(name="health", task_run_name=named("health: {target}".format), persist_result=False)
async def check_health(target: str) -> Json:
    await session.get().greet(target)
    return {"target": target, **session.get().directory.manifest.header.target(target).health}


def _run_name(suite: str, target: str, run: int, perm: str | None, after: object) -> str:
    return f"{suite}{f' ({perm})' if perm else ''}: {target}, run {run}"


def _cache_key(context: Any, parameters: dict[str, Any]) -> str:
    step = Step(*(parameters[name] for name in Step._fields))
    return f"dgem-matrix/{session.get().directory.manifest.id}/{step.name}"


def _answers_are_missing(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, AnswersMissing)


@task(
    name="suite step",
    task_run_name=named(_run_name),
    cache_key_fn=_cache_key,
    persist_result=True,
    result_serializer="json",
    retries=len(RETRY_WAITS),
    retry_condition_fn=_answers_are_missing,
)
async def run_step(suite: str, target: str, run: int, perm: str | None, after: list[Json]) -> Json:
    """`after` holds the results of the tasks that it follows."""
    step, attempt, log = Step(suite, target, run, perm), task_run.run_count, get_run_logger()
    try:
        return {"receipt": await session.get().run_step(step, last_attempt=attempt > len(RETRY_WAITS))}
    except AnswersMissing as error:
        log.warning("attempt %d left answers missing, so the step is retried: %s", attempt, printable(str(error)))
        raise
    finally:
        if (retries := session.get().retries[step]).causes:
            log.warning("%s", retries.model_copy(update={"steps": 0}))
