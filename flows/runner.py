"""Running a flow from this process."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from dgem_matrix.errors import MatrixError
from dgem_matrix.events import Listener
from dgem_matrix.flows.embedded import prefect_server
from dgem_matrix.flows.launch import Launch, Outcome, Watch, prepared
from dgem_matrix.store.location import Location
from dgem_matrix.suites.opening import run_location
from dgem_matrix.suites.plan import Plan

if TYPE_CHECKING:
    from dgem_matrix.sweep.ledger import Ledger
    from dgem_matrix.sweep.plan import SweepPlan


async def _run(launch: Launch, name: str) -> None:
    from dgem_matrix.flows.tiers import FLOWS

    prepared.set(launch)
    plan = launch.plan
    shown = plan.settings.model_dump(
        include={"baseline", "matrix", "label"} | ({"confirm"} if plan.tier == "T2" else set())
    )
    state = await FLOWS[plan.tier].with_options(flow_run_name=lambda: name)(
        list(plan.targets), **shown, return_state=True
    )
    if launch.outcome is None:
        await state.aresult()


def run_plan(plan: Plan, listeners: Sequence[Listener] = (), watch: Watch = nullcontext) -> Outcome:
    location = run_location(plan)
    plan.settings = plan.settings.model_copy(update={"out_dir": str(location)})
    with prefect_server() as shared:
        launch = Launch(plan, list(listeners), watch, shared_server=shared)
        asyncio.run(_run(launch, location.name))
    if launch.outcome is None:
        raise MatrixError("the flow run ended without a verdict")
    if launch.undelivered:
        raise MatrixError(f"{launch.undelivered}. Its verdict: {launch.outcome.verdicts}")
    return launch.outcome


def run_sweep(plan: "SweepPlan", location: Location, watch: Watch = nullcontext) -> "Ledger":
    with prefect_server():
        from dgem_matrix.flows.sweep import SweepLaunch, run_prepared

        return asyncio.run(run_prepared(SweepLaunch(plan, location, watch)))
