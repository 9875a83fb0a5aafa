"""What all tasks share."""

from collections.abc import Callable
from contextvars import ContextVar
from uuid import UUID

from prefect.runtime import task_run

from dgem_matrix.engine.session import Session

# Not a task parameter: it holds addresses and tokens, and Prefect inspects parameters.
session: ContextVar[Session] = ContextVar("session")

# Prefect stores task runs some time after they end. The embedded server waits for these before it stops.
task_runs: set[UUID] = set()


def named(name: Callable[..., str]) -> Callable[[], str]:
    """Names a task run from its parameters, and notes its id: this alone is called for cached runs too."""

    def run_name() -> str:
        task_runs.add(task_run.id)
        return name(**task_run.parameters)

    return run_name
