"""What all tasks share."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    from dgem_matrix.suites.session import Session

# Not a task parameter: it holds addresses and tokens, and Prefect inspects parameters.
session: ContextVar["Session"] = ContextVar("session")

# Prefect stores task runs some time after they end. The embedded server waits for these before it stops.
ended_task_runs: set[UUID] = set()


def _note_end(task: Any, task_run: Any, state: Any) -> None:
    ended_task_runs.add(task_run.id)


TRACKED: dict[str, Any] = {"on_completion": [_note_end], "on_failure": [_note_end]}
UNCACHED: dict[str, Any] = {**TRACKED, "persist_result": False}
