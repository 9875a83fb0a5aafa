"""Running a flow from this process."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import nullcontext
from typing import Any

from dgem_matrix.engine.location import run_location
from dgem_matrix.engine.plan import Plan
from dgem_matrix.errors import MatrixError
from dgem_matrix.events import Listener
from dgem_matrix.flows.launch import Launch, Outcome, Watch, ignore, prepared
from dgem_matrix.flows.runtime.embedded import prefect_server
from dgem_matrix.store.location import Location
from dgem_matrix.store.summary import Summary


def _result_of(flow_call: Coroutine[Any, Any, Any], launch: Launch) -> Outcome:
    """A result counts whatever state Prefect gave the run, and even if it could give it none."""
    import httpx
    from prefect.exceptions import TerminationSignal

    async def call() -> None:
        state = await flow_call
        if launch.outcome is None:
            await state.aresult()

    try:
        asyncio.run(call())
    except TerminationSignal, asyncio.CancelledError:
        raise KeyboardInterrupt from None
    except Exception as error:
        if not any(isinstance(cause, httpx.HTTPError) for cause in (error, error.__cause__)):
            raise
        if launch.outcome is None:  # only Prefect's client raises these; ours returns its errors
            raise MatrixError("the Prefect server stopped answering; once it is back, add --resume") from None
    if launch.outcome is None:
        raise MatrixError("the flow run ended without a result")
    return launch.outcome


async def _call(launch: Launch, name: str) -> Any:
    """With the run's settings as the flow's parameters, so that its record says how to run it again."""
    from dgem_matrix.flows.sweep import sweep
    from dgem_matrix.flows.tiers import FLOWS

    prepared.set(launch)
    plan = launch.plan
    flow = sweep if plan.mode == "sweep" else FLOWS[plan.tier]
    flags = plan.redactor.value(plan.settings.model_dump(mode="json", exclude_defaults=True, exclude={"tier"}))
    named = {key: flags.pop(key) for key in flow.parameters.properties if key in flags}
    competitors = [name for name, target in plan.targets.items() if target.is_competitor]
    names = [name for name in plan.names if name not in competitors]
    named |= {"models": names} if plan.mode == "sweep" else {"targets": names, "competitors": competitors}
    return await flow.with_options(flow_run_name=lambda: name)(**named, flags=flags, return_state=True)


def run_plan(
    plan: Plan,
    listeners: Sequence[Listener] = (),
    watch: Watch = nullcontext,
    stored: Callable[[Outcome], None] = ignore,
) -> Outcome:
    location = settle_location(plan)
    with prefect_server() as shared:
        launch = Launch(plan, list(listeners), watch, stored, shared_server=shared)
        outcome = _result_of(_call(launch, location.name), launch)
    if launch.undelivered:
        verdicts = f". Its verdict: {outcome.result.verdicts}" if isinstance(outcome.result, Summary) else ""
        raise MatrixError(f"{launch.undelivered}{verdicts}")
    return outcome


def settle_location(plan: Plan) -> Location:
    location = run_location(plan.settings, plan.tier)
    plan.settings = plan.settings.model_copy(update={"out_dir": str(location)})
    return location
