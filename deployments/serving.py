"""Prefect's runner, for deployments that are already registered."""

import sys
from typing import Any, Self
from uuid import UUID

import httpx
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.utilities.services import is_transient_http_error

from dgem_matrix.deployments.spec import HEARTBEAT_SECONDS

_POLL_SECONDS = 0.5


class _Registered(RunnerDeployment):
    """Adding a plain one to a runner would write it anew."""

    id: UUID

    async def aapply(self, *args: Any, **options: Any) -> UUID:
        return self.id


class _PatientRunner(Runner):
    """Prefect's own exits after three failed polls, and takes the runs in progress with it."""

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        poll, is_away = self._scheduled_run_poller._get_scheduled_flow_runs, False

        async def due_runs() -> list[FlowRun]:
            nonlocal is_away
            try:
                runs, is_away = await poll(), False
            except httpx.HTTPError as error:
                if not is_transient_http_error(error):
                    raise
                if not is_away:
                    print("warning: the Prefect server does not answer; waiting for it", file=sys.stderr)
                runs, is_away = [], True
            return runs

        self._scheduled_run_poller._get_scheduled_flow_runs = due_runs  # type: ignore[method-assign]
        return self


async def serve(deployments: list[DeploymentResponse], limit: int) -> None:
    # Pausing at shutdown would undo, or outlast, an operator's own choice.
    runner = _PatientRunner(
        "dgem-matrix", _POLL_SECONDS, limit=limit, heartbeat_seconds=HEARTBEAT_SECONDS, pause_on_shutdown=False
    )
    for deployment in deployments:
        await runner.aadd_deployment(_Registered(id=deployment.id, name=deployment.name))
    await runner.start()
