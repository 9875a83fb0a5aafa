"""One deployment for each flow. Only T0 and T1 have schedules."""

from collections.abc import Iterator
from typing import Any

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from pydantic import ValidationError

from dgem_matrix.deployments.pools import job_variables
from dgem_matrix.deployments.spec import TAG, Action, Spec, outcome
from dgem_matrix.errors import InputError
from dgem_matrix.flows import calibration, tiers

TIER_TAG = f"{TAG}-tier"  # all but T-cal, which asks no target and gives no verdict
_FLOWS: dict[str, tuple[Flow[..., Any], str]] = {
    **{tier: (flow, f"{tiers.__name__}.{tier.lower()}") for tier, flow in tiers.FLOWS.items()},
    "T-cal": (calibration.t_cal, f"{calibration.__name__}.t_cal"),
}


def registered(client: SyncPrefectClient) -> list[DeploymentResponse]:
    return client.read_deployments(deployment_filter=DeploymentFilter(tags=DeploymentFilterTags(all_=[TAG])))


def _crons(tier: str, spec: Spec) -> list[CronSchedule]:
    if tier not in spec.watches:
        return []
    try:
        return [CronSchedule(cron=spec.watches[tier].cron, timezone=spec.timezone)]
    except ValidationError:
        raise InputError(f"--{tier.lower()}-schedule takes a cron line such as '37 5 * * *', or off") from None


def _fields(tier: str, spec: Spec) -> dict[str, Any]:
    flow, entrypoint = _FLOWS[tier]
    offered = {"targets": list(spec.targets), **spec.parameters}
    return {
        "entrypoint": entrypoint,
        "description": flow.description,
        "tags": [TAG, TIER_TAG] if tier in tiers.FLOWS else [TAG],
        "parameters": {name: value for name, value in offered.items() if name in flow.parameters.properties},
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
        "enforce_parameter_schema": True,
        "work_pool_name": spec.pool and spec.pool.name,
        "job_variables": job_variables(spec.pool, tier),
    }


def apply_deployments(client: SyncPrefectClient, spec: Spec, write: bool) -> Iterator[Action]:
    existing = {found.name: found for found in registered(client)}
    for tier, (flow, _) in _FLOWS.items():
        name, fields, crons = tier.lower(), _fields(tier, spec), _crons(tier, spec)
        found = existing.get(name)
        before = found and ({key: getattr(found, key) for key in fields}, [one.schedule for one in found.schedules])
        change = outcome(before, (fields, crons))
        if write and change != "keep":
            if found and found.work_pool_name and not spec.pool:
                client.delete_deployment(found.id)  # Prefect has no call that takes a deployment out of its pool
            client.create_deployment(
                client.create_flow_from_name(flow.name),
                name,
                schedules=[DeploymentScheduleCreate(schedule=cron, slug=name) for cron in crons],
                paused=bool(found and found.paused),
                pull_steps=[],
                **fields,
            )
        when = f"{crons[0].cron} ({spec.timezone})" if crons else "on demand"
        yield Action(change, f"deployment {flow.name}/{name}: {when}{', paused' if found and found.paused else ''}")
