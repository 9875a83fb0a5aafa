"""Running a tier's flow from this process."""

import asyncio
from collections.abc import Sequence

from dgem_matrix.errors import MatrixError
from dgem_matrix.events import Listener
from dgem_matrix.flows.embedded import prefect_server
from dgem_matrix.flows.launch import Launch, Outcome, prepared
from dgem_matrix.suites.opening import run_path
from dgem_matrix.suites.plan import Plan


def run_plan(plan: Plan, listeners: Sequence[Listener] = ()) -> Outcome:
    path = run_path(plan)
    plan.settings = plan.settings.model_copy(update={"out_dir": path})
    launch = Launch(plan, list(listeners))

    async def run() -> None:
        from dgem_matrix.flows.tiers import FLOWS

        prepared.set(launch)
        tier_flow = FLOWS[plan.tier].with_options(flow_run_name=path.resolve().name.replace("{", "(").replace("}", ")"))
        state = await tier_flow(
            list(plan.targets),
            plan.settings.baseline,
            plan.settings.matrix,
            plan.label,
            plan.settings.confirm,
            return_state=True,
        )
        if launch.outcome is None:
            await state.aresult()

    with prefect_server():
        asyncio.run(run())
    if launch.outcome is None:
        raise MatrixError("the flow run ended without a verdict")
    return launch.outcome
