"""Prefect's runner, for deployments that are already registered."""

from typing import Any
from uuid import UUID

from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

from dgem_matrix.deployments.spec import HEARTBEAT_SECONDS

_POLL_SECONDS = 0.5


class _Registered(RunnerDeployment):
    """Adding a plain one to a runner would write it anew."""

    id: UUID

    async def aapply(self, *args: Any, **options: Any) -> UUID:
        return self.id


async def serve(deployments: list[DeploymentResponse], limit: int) -> None:
    # Pausing at shutdown would undo, or outlast, an operator's own choice.
    runner = Runner(
        "dgem-matrix", _POLL_SECONDS, limit=limit, heartbeat_seconds=HEARTBEAT_SECONDS, pause_on_shutdown=False
    )
    for deployment in deployments:
        await runner.aadd_deployment(_Registered(id=deployment.id, name=deployment.name))
    await runner.start()
