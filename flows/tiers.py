"""One flow for each tier. Their parameters name targets and never hold an address."""

from collections.abc import Callable
from datetime import UTC
from typing import Any

from prefect import Flow, State, flow
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Cancelled, Failed

from dgem_matrix.definition.loader import DEFAULT
from dgem_matrix.errors import MatrixError
from dgem_matrix.events import json_line
from dgem_matrix.flows.conduct import conduct
from dgem_matrix.flows.launch import Launch, prepared
from dgem_matrix.flows.targets import resolve
from dgem_matrix.store.location import Location
from dgem_matrix.streams import ignore_closed_pipes
from dgem_matrix.suites.plan import make_plan
from dgem_matrix.suites.settings import RunSettings

RUNS = "benchmarks/runs"
_ARGUMENTS = """
    Args:
        targets: Names of the targets, as `dgem-matrix target list` shows them. Never an address.
        baseline: The target that the others are compared with.
        reference: Instead of a baseline: a pinned reference, as a file on the worker or a gs:// URL.
        quick: Repeat only the cases whose first answers differ.
        matrix: A published matrix, or the path of your own on the worker.
        output: The folder or gs:// prefix that run directories go under.
        label: Part of the run id.
        confirm: T2 is long and reads the held-out sets. It runs only with this on.
        competitors: Names of other models to compare. They get no verdict.
"""


def _is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def _claim(place: Location) -> bool:
    """Whether the directory is this flow run's: new, or left by an earlier attempt of it."""
    marker = place / "flow-run.txt"
    if not marker.exists() and not (place / "manifest.json").exists():
        marker.write(flow_run.id.encode())
    return marker.exists() and marker.read().decode() == flow_run.id


def _launch(tier: str, targets: list[str], output: str, label: str | None, **more: Any) -> Launch:
    """Named as dgem's jobs name it, from the time that the run was due, which a retry does not change."""
    due, scheduled = flow_run.scheduled_start_time.astimezone(UTC), _is_scheduled()
    label = label or f"{'scheduled-' * scheduled}{tier.lower()}-{due:%H%M}"
    resolved = resolve(targets, more.pop("competitors", []))
    run_id = f"{due:%Y%m%d}-{label}"
    plan = make_plan(
        RunSettings.from_flags({"tier": tier, "label": label, "run_id": run_id, "resume": True, **more}), resolved
    )
    name = f"{due:%Y%m%d-%H%M}-{tier}"
    place = Location(output) / tier / name
    if not (scheduled and _claim(place)):
        place = Location(output) / tier / f"{name}-{flow_run.id[-8:]}"
    plan.settings = plan.settings.model_copy(update={"out_dir": str(place)})
    return Launch(plan, [json_line], trends=Location(output) if scheduled else None)


async def _run(tier: str, **parameters: Any) -> State[None]:
    if launch := prepared.get():
        return await conduct(launch)
    ignore_closed_pipes()
    try:
        return await conduct(_launch(tier, **parameters))
    except MatrixError as error:
        return Failed(name="Broken", message=str(error))


def _described(tier: str, description: str) -> Callable[[Callable[..., Any]], Flow[..., Any]]:
    """Prefect fills the UI's form from the docstring."""

    def make(function: Callable[..., Any]) -> Flow[..., Any]:
        function.__doc__ = f"{description}\n{_ARGUMENTS}"
        return flow(name=f"dgem-matrix {tier}", description=description)(function)

    return make


@_described("T0", "Smoke test: after every deploy, and daily on production.")
async def t0(
    targets: list[str],
    baseline: str | None = None,
    reference: str | None = None,
    matrix: str = DEFAULT,
    output: str = RUNS,
    label: str | None = None,
    quick: bool = False,
) -> State[None]:
    return await _run("T0", **locals())


@_described("T1", "Release gate: for a new image, prompt or server, and weekly on production.")
async def t1(
    targets: list[str],
    baseline: str | None = None,
    reference: str | None = None,
    matrix: str = DEFAULT,
    output: str = RUNS,
    label: str | None = None,
    quick: bool = False,
) -> State[None]:
    return await _run("T1", **locals())


@_described("T2", "The full matrix, with the held-out sets: for release candidates.")
async def t2(
    targets: list[str],
    confirm: bool = False,
    baseline: str | None = None,
    reference: str | None = None,
    matrix: str = DEFAULT,
    output: str = RUNS,
    label: str | None = None,
    quick: bool = False,
) -> State[None]:
    if _is_scheduled():
        return Cancelled(name="Refused", message="T2 reads the held-out sets, so no schedule may start it.")
    if not confirm and not prepared.get():
        return Cancelled(name="Refused", message="T2 is long and reads the held-out sets. Turn on `confirm` to run it.")
    return await _run("T2", **locals())


@_described("TC", "Comparison with other models, by paired tests.")
async def tc(
    targets: list[str],
    competitors: list[str] = [],  # noqa: B006
    baseline: str | None = None,
    matrix: str = DEFAULT,
    output: str = RUNS,
    label: str | None = None,
) -> State[None]:
    return await _run("TC", **locals())


FLOWS = {"T0": t0, "T1": t1, "T2": t2, "TC": tc}
