"""One flow for each tier. Their parameters name targets and never hold an address."""

from datetime import UTC
from functools import partial
from typing import Any

from prefect import Flow, State, flow
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Cancelled

from dgem_matrix.engine.loader import DEFAULT
from dgem_matrix.engine.location import RUNS
from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.events import json_line
from dgem_matrix.flows.launch import Launch, prepared
from dgem_matrix.flows.run import launched
from dgem_matrix.flows.targets import resolve
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location

_ARGUMENTS = """
    Args:
        targets: Names of the targets, as `dgem-matrix target list` shows them. Never an address.
        baseline: The target that the others are compared with.
        reference: Instead of a baseline: a pinned reference, as a file on the worker or a gs:// URL.
        quick: Stop once FAIL is certain, and repeat only the cases whose first answers differ.
        matrix: A published matrix, or the path of your own on the worker.
        output: The folder or gs:// prefix that run directories go under.
        label: Part of the run id.
        confirm: T2 is long and reads the held-out sets. It runs only with this on.
        competitors: Names of other models to compare. They get no verdict.
        flags: Other flags of `dgem-matrix run`, with underscores, such as {"workers": 2}.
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


def _launch(tier: str, targets: list[str], competitors: list[str], output: str, flags: Json) -> Launch:
    """Named as dgem's jobs name it, from the time that the run was due, which a retry does not change."""
    due, scheduled = flow_run.scheduled_start_time.astimezone(UTC), _is_scheduled()
    label = flags.get("label") or f"{'scheduled-' if scheduled else ''}{tier.lower()}-{due:%H%M}"
    settings = RunSettings.from_flags(
        # A scheduled run shares production with its users.
        ({"workers": 4} if scheduled else {})
        | flags
        | {"tier": tier, "label": label, "run_id": f"{due:%Y%m%d}-{label}", "resume": True}
    )
    plan = make_plan(settings, resolve(targets, competitors, settings.config))
    name = f"{due:%Y%m%d-%H%M}-{tier}"
    place = Location(output) / tier / name
    if not (scheduled and _claim(place)):
        place = Location(output) / tier / f"{name}-{flow_run.id[-8:]}"
    plan.settings = settings.model_copy(update={"out_dir": str(place)})
    return Launch(plan, [json_line], trends=Location(output) if scheduled else None)


def _tier_flow(tier: str, description: str) -> Flow[..., Any]:
    async def run_tier(
        targets: list[str],
        baseline: str | None = None,
        reference: str | None = None,
        matrix: str = DEFAULT,
        output: str = str(RUNS),
        label: str | None = None,
        quick: bool = False,
        confirm: bool = False,
        competitors: list[str] = [],  # noqa: B006
        flags: Json = {},  # noqa: B006
    ) -> State[None]:
        if tier == "T2" and _is_scheduled():
            return Cancelled(name="Refused", message="T2 reads the held-out sets, so no schedule may start it.")
        if tier == "T2" and not confirm and not prepared.get():
            return Cancelled(
                name="Refused", message="T2 is long and reads the held-out sets. Turn on `confirm` to run it."
            )
        named = {"baseline": baseline, "reference": reference, "label": label, "quick": quick, "confirm": confirm}
        given = flags | named | ({} if flags.get("cases") else {"matrix": matrix})
        return await launched(partial(_launch, tier, targets, competitors, output, given))

    run_tier.__doc__ = f"{description}\n{_ARGUMENTS}"  # Prefect fills the UI's form from it
    return flow(name=f"dgem-matrix {tier}", description=description)(run_tier)


t0 = _tier_flow("T0", "Smoke test: after every deploy, and daily on production.")
t1 = _tier_flow("T1", "Release gate: for a new image, prompt or server, and weekly on production.")
t2 = _tier_flow("T2", "The full matrix, with the held-out sets: for release candidates.")
tc = _tier_flow("TC", "Comparison with other models, by paired tests.")
FLOWS = {"T0": t0, "T1": t1, "T2": t2, "TC": tc}
