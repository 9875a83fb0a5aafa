"""Prefect's runner, for deployments that are already registered."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runner import Runner

from dgem_matrix.deployments.wanted import HEARTBEAT_SECONDS

_GLANCE_SECONDS = 0.5


async def _start_due_runs(runner: Runner, deployments: list[DeploymentResponse]) -> None:
    """The runner polls every 10 s, and each poll writes to the database. Between polls, a read looks for work."""
    ours = {"deployment_id": {"any_": [str(one.id) for one in deployments]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
    async with get_client() as client:
        while True:
            await asyncio.sleep(_GLANCE_SECONDS)
            if runner.started and runner.has_slots_available():
                due = ours | {"next_scheduled_start_time": {"before_": datetime.now(UTC).isoformat()}}
                with suppress(httpx.HTTPError):  # the runner's own poll reports a server that is down
                    if (await client.request("POST", "/flow_runs/count", json={"flow_runs": due})).json():
                        await runner._scheduled_run_poller._get_and_submit_flow_runs()


async def serve(deployments: list[DeploymentResponse], limit: int) -> None:
    # Pausing at shutdown would undo, or outlast, an operator's own choice.
    runner = Runner("dgem-matrix", limit=limit, heartbeat_seconds=HEARTBEAT_SECONDS, pause_on_shutdown=False)
    for deployment in deployments:  # the public `add_deployment` would write the deployment anew
        runner._deployment_registry.register_deployment(deployment.id, deployment.name)
    glancing = asyncio.create_task(_start_due_runs(runner, deployments))
    try:
        await runner.start()
    finally:
        glancing.cancel()
