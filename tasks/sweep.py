"""The task that asks one model every case once."""

from contextvars import ContextVar

from prefect import task
from prefect.runtime import task_run

from dgem_matrix.sweep.session import SweepSession
from dgem_matrix.tasks.common import named
from dgem_matrix.tasks.steps import RETRY_WAITS, answers_are_missing

session: ContextVar[SweepSession] = ContextVar("sweep_session")


@task(
    name="sweep trial",
    task_run_name=named("{model}: trial {trial}".format),
    persist_result=False,  # no cache: the journal alone says what need not be asked again
    retries=len(RETRY_WAITS),
    retry_condition_fn=answers_are_missing,
)
async def run_trial(model: str, trial: int) -> int:
    return await session.get().run_trial(model, trial, task_run.run_count > len(RETRY_WAITS))
