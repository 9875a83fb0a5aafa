"""The sweep's flow. Its parameters name models and files, and never hold an address."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefect import State, artifacts, flow
from prefect.states import Completed, Failed

from dgem_matrix.errors import InputError, MatrixError, TargetStopped
from dgem_matrix.flows.launch import Watch, ignore
from dgem_matrix.flows.schedule import together
from dgem_matrix.store.location import Location
from dgem_matrix.sweep import render
from dgem_matrix.sweep.ledger import Ledger
from dgem_matrix.sweep.models import read_config
from dgem_matrix.sweep.opening import sweep_location
from dgem_matrix.sweep.plan import SweepPlan, make_plan
from dgem_matrix.sweep.session import SweepSession, open_sweep
from dgem_matrix.sweep.settings import SweepSettings
from dgem_matrix.tasks import sweep as tasks
from dgem_matrix.tasks.steps import RETRY_WAITS


@dataclass
class SweepLaunch:
    """What a caller in this process hands to the flow, and gets back, without it passing through Prefect's database."""

    plan: SweepPlan
    location: Location
    watch: Watch = nullcontext
    stored: Callable[[Ledger], None] = ignore
    ledger: Ledger | None = None


prepared: ContextVar[SweepLaunch | None] = ContextVar("prepared_sweep", default=None)


async def _ask(session: SweepSession) -> None:
    """All trials start at once and share their model's places, so that no place idles between trials."""
    plan = session.plan
    task = tasks.run_trial.with_options(retry_delay_seconds=[wait * plan.policy.backoff for wait in RETRY_WAITS])

    async def run(model: str, trial: int) -> None:
        with suppress(TargetStopped):  # its cells say why, and the other models go on
            await task(model, trial)

    tasks.session.set(session)
    await together(run(model, trial) for trial in range(1, plan.settings.trials + 1) for model in plan.models)


async def _conduct(launch: SweepLaunch) -> State[None]:
    async with open_sweep(launch.plan, launch.location) as session:
        with launch.watch(session.shares):
            await _ask(session)
    launch.ledger = ledger = session.ledger
    launch.stored(ledger)
    with suppress(Exception):  # the result does not depend on its display
        await artifacts.acreate_markdown_artifact(render.markdown(ledger), "pass-matrix", "The pass matrix")
    counts, message = ledger.counts(), f"{render.totals(ledger)}; in {launch.location}"
    if counts["incomplete"]:
        return Failed(name="Broken", message=message)
    return Completed(name="NeedsReview" if counts["fragile"] or counts["blocked"] else "Passed", message=message)


def _launch(names: list[str], config: str, **settings: object) -> SweepLaunch:
    known = {model.name: model for model in read_config(Path(config))}
    if not set(names) <= known.keys():  # not repeated: someone may have typed an address
        raise InputError(f"models are chosen by their names in {config} ({', '.join(known)})")
    plan = make_plan(SweepSettings.from_flags(settings), [known[name] for name in names or known])
    return SweepLaunch(plan, sweep_location(plan.settings.out_dir, plan.settings.resume))


@flow(name="dgem-matrix sweep")
async def sweep(
    cases: str,
    config: str = "models.yaml",
    models: list[str] = [],  # noqa: B006
    trials: int = 3,
    workers: int = 8,
    timeout: float = 300,
    prompt: str | None = None,
    system: str | None = None,
    out_dir: str | None = None,
    resume: bool = False,
) -> State[None]:
    """The cross-model pass matrix: which cases a prompt only half handles.

    Args:
        cases: The file of golden cases, on the worker.
        config: The file on the worker that says how each model is reached.
        models: Names of models in that file; by default all. Never an address.
        trials: How often each model is asked each case.
        workers: Requests in flight on each model.
        timeout: Seconds for one request.
        prompt: A template around each case's input.
        system: A system message.
        out_dir: The sweep's directory, a folder or gs:// URL; by default a new folder under benchmarks/sweeps.
        resume: Go on with an interrupted sweep.
    """
    if launch := prepared.get():
        return await _conduct(launch)
    settings = {"trials": trials, "workers": workers, "timeout": timeout, "prompt": prompt, "system": system}
    try:
        return await _conduct(_launch(models, config, cases=cases, out_dir=out_dir, resume=resume, **settings))
    except MatrixError as error:
        return Failed(name="Broken", message=str(error))


async def call_prepared(launch: SweepLaunch) -> State[Any]:
    prepared.set(launch)
    settings = launch.plan.settings
    return await sweep.with_options(flow_run_name=lambda: launch.location.name)(
        str(settings.cases),
        config="",
        models=list(launch.plan.models),
        **settings.model_dump(include={"trials", "workers", "timeout", "resume"}),
        return_state=True,
    )
