"""Running a flow from this process."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

from dgem_matrix.errors import MatrixError
from dgem_matrix.events import Listener
from dgem_matrix.flows.embedded import prefect_server
from dgem_matrix.flows.launch import Launch, Outcome, Watch, ignore, prepared
from dgem_matrix.store.location import Location
from dgem_matrix.suites.opening import run_location
from dgem_matrix.suites.plan import Plan

if TYPE_CHECKING:
    from dgem_matrix.sweep.ledger import Ledger
    from dgem_matrix.sweep.plan import SweepPlan

Result = TypeVar("Result")


def _result_of(flow_call: Coroutine[Any, Any, Any], result: Callable[[], Result | None]) -> Result:
    """A result counts whatever state Prefect gave the run, and even if it could give it none."""
    import httpx
    from prefect.exceptions import TerminationSignal

    async def call() -> None:
        state = await flow_call
        if result() is None:
            await state.aresult()

    try:
        asyncio.run(call())
    except (TerminationSignal, asyncio.CancelledError):
        raise KeyboardInterrupt from None
    except Exception as error:
        if not any(isinstance(cause, httpx.HTTPError) for cause in (error, error.__cause__)):
            raise
        if result() is None:  # only Prefect's client raises these; ours returns its errors
            raise MatrixError("the Prefect server stopped answering; once it is back, add --resume") from None
    if (found := result()) is None:
        raise MatrixError("the flow run ended without a result")
    return found


async def _call_tier(launch: Launch, name: str) -> Any:
    from dgem_matrix.flows.tiers import FLOWS

    prepared.set(launch)
    plan = launch.plan
    shown = plan.settings.model_dump(
        include={"baseline", "matrix", "label"} | ({"confirm"} if plan.tier == "T2" else set())
    )
    flow = FLOWS[plan.tier].with_options(flow_run_name=lambda: name)
    return await flow(list(plan.targets), **shown, return_state=True)


def run_plan(
    plan: Plan,
    listeners: Sequence[Listener] = (),
    watch: Watch = nullcontext,
    stored: Callable[[Outcome], None] = ignore,
) -> Outcome:
    location = run_location(plan)
    plan.settings = plan.settings.model_copy(update={"out_dir": str(location)})
    with prefect_server() as shared:
        launch = Launch(plan, list(listeners), watch, stored, shared_server=shared)
        outcome = _result_of(_call_tier(launch, location.name), lambda: launch.outcome)
    if launch.undelivered:
        raise MatrixError(f"{launch.undelivered}. Its verdict: {outcome.verdicts}")
    return outcome


def run_sweep(plan: "SweepPlan", location: Location, watch: Watch, stored: Callable[["Ledger"], None]) -> "Ledger":
    with prefect_server():
        from dgem_matrix.flows.sweep import SweepLaunch, call_prepared

        launch = SweepLaunch(plan, location, watch, stored)
        return _result_of(call_prepared(launch), lambda: launch.ledger)
