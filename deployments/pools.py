"""Work pools for Prefect's process and Cloud Run workers."""

from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectNotFound
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from dgem_matrix.deployments.spec import HEARTBEAT_SECONDS, Action, Pool
from dgem_matrix.errors import InputError
from dgem_matrix.flows.runtime.embedded import NO_TELEMETRY

_WORKER_TYPES = {"process": "process", "cloud-run": "cloud-run-v2"}
# dgem's limits are 1,800 s for T0 and 7,200 s for T1. Here either may first wait for the other to free the target.
_JOB_SECONDS = {"T0": 9000, "T1": 9000}
_LONG_JOB_SECONDS = 86400


def job_variables(pool: Pool | None, tier: str) -> dict[str, Any]:
    if pool is None:
        return {}
    variables = {"env": NO_TELEMETRY | {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}}
    if pool.type == "process":
        return variables
    timeout = _JOB_SECONDS.get(tier, _LONG_JOB_SECONDS)
    return variables | {"image": pool.image, "cpu": "2000m", "memory": "2Gi", "timeout": timeout}


def _template(pool: Pool) -> dict[str, Any]:
    if pool.type == "process":
        return ProcessWorker.get_default_base_job_template()
    try:
        from prefect_gcp.workers.cloud_run_v2 import CloudRunWorkerV2
    except ImportError:
        raise InputError("a cloud-run pool needs the extra: pip install 'dgem-matrix[cloud-run]'") from None
    return dict(CloudRunWorkerV2.get_default_base_job_template())


def apply_pool(client: SyncPrefectClient, pool: Pool, write: bool) -> Action:
    """A pool that exists is left alone: its region, service account and secrets are the operator's."""
    worker_type = _WORKER_TYPES[pool.type]
    try:
        new = WorkPoolCreate(name=pool.name, type=worker_type)
    except ValidationError:
        raise InputError("--work-pool takes a name without / % & > or <") from None
    what = f"work pool {pool.name} ({worker_type})"
    try:
        found = client.read_work_pool(pool.name)
    except ObjectNotFound:
        new.base_job_template = _template(pool)
        if write:
            client.create_work_pool(new)
        return Action("create", what)
    if found.type != worker_type:
        raise InputError(f"work pool {pool.name} is of type {found.type}, not {worker_type}: choose another name")
    return Action("keep", what)
