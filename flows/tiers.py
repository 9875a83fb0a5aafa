"""One flow for each tier. Their parameters name targets and never hold an address."""

from datetime import UTC
from functools import partial
from typing import Any

from prefect import Flow, State, flow
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Failed

from dgem_matrix.client.target import Target
from dgem_matrix.engine.loader import DEFAULT
from dgem_matrix.engine.location import RUNS
from dgem_matrix.engine.pairing import NothingToPair
from dgem_matrix.engine.plan import Plan, make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.errors import InputError, MatrixError, StoreError
from dgem_matrix.events import json_line
from dgem_matrix.flows.ending import earlier_ending
from dgem_matrix.flows.form import in_form_words
from dgem_matrix.flows.launch import Launch, Watched, prepared
from dgem_matrix.flows.links import report_link
from dgem_matrix.flows.own_reference import NOTE, own_reference
from dgem_matrix.flows.run import launched
from dgem_matrix.flows.targets import resolve
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location, Missing

_ARGUMENTS = """
    Args:
        targets: Names of the targets, as `dgem-matrix target list` shows them. Never an address.
        baseline: The target that the others are compared with.
        reference: Instead of a baseline: a pinned reference, as a file on the worker or a gs:// URL.
        quick: Stop once FAIL is certain, and repeat only the cases whose first answers differ.
        matrix: A published matrix, or the path of your own on the worker.
        output: The folder or gs:// prefix that run directories go under.
        label: Part of the run's name.
        confirm: T2 is long and reads the held-out sets. It runs only with this on.
        competitors: Names of other models to compare. They get no verdict.
        flags: Other flags of `dgem-matrix run`, with underscores, such as {"workers": 2}.
        report_url: The address at which a web server of yours shows `output`, for the links in alerts.
"""
_ROUTINE = ("T0", "T1")
_DECIDING = ("targets", "baseline", "reference", "matrix", "output", "quick", "competitors", "flags")


def _is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def _claim(place: Location) -> bool:
    """Whether the directory is this flow run's: new, or left by an earlier attempt of it."""
    marker = place / "flow-run.txt"
    if not marker.exists() and not (place / "manifest.json").exists():
        marker.write(flow_run.id.encode())
    return marker.exists() and marker.read().decode() == flow_run.id


def _place(tier: str, output: Location, label: str | None) -> Location:
    """Named as dgem's jobs name it, from the time that the run was due, which a retry does not change."""
    name = f"{flow_run.scheduled_start_time.astimezone(UTC):%Y%m%d-%H%M}-{tier}" + (f"-{label}" if label else "")
    if _is_scheduled() and _claim(output / tier / name):
        return output / tier / name
    return output / tier / f"{name}-{flow_run.id[-8:]}"


def _rename(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=name)


def _runs_as_deployed() -> bool:
    """An experiment with other parameters must not become the reference."""
    if _is_scheduled() or not deployment.id:
        return _is_scheduled()
    with get_client(sync_client=True) as client:
        usual, given = client.read_deployment(deployment.id).parameters, flow_run.parameters
    return all((usual.get(name) or None) == (given.get(name) or None) for name in _DECIDING)


def _plan(settings: RunSettings, targets: list[Target]) -> tuple[Plan, str]:
    """With a notice, if the reference was left aside. It is made from the routine tiers, which must pair with it."""
    try:
        return make_plan(settings, targets), ""
    except NothingToPair:
        if settings.tier in _ROUTINE:
            raise
    notice = f"The reference has none of the suites of {settings.tier}, so this run was not compared with it."
    return make_plan(settings.model_copy(update={"reference": None}), targets), notice


def _launch(
    tier: str, targets: list[str], competitors: list[str], output: str, report_url: str | None, flags: Json
) -> Launch | State[None]:
    scheduled, runs = _is_scheduled(), Location(output)
    # A scheduled run shares production with its users.
    settings = RunSettings.from_flags(({"workers": 4} if scheduled else {}) | flags | {"tier": tier, "resume": True})
    place = _place(tier, runs, settings.label)
    _rename(place.name)
    if ending := earlier_ending(place):
        return ending
    settings = settings.model_copy(update={"run_id": place.name, "out_dir": str(place)})
    sides = resolve(targets, competitors, settings.config)
    (plan, notice), growing = _plan(settings, sides), None
    if tier in _ROUTINE and deployment.id and (own := own_reference(plan, runs)):
        growing = own if _runs_as_deployed() else None
        if reference := own.judge_of(place):
            plan = make_plan(settings.model_copy(update={"reference": reference}), sides)
        notice = NOTE if reference or growing else ""
    plan.settings = plan.settings.model_copy(update={"note": f"{settings.note} {notice}".strip()})
    is_in_series = scheduled and plan.matrix.rule == "v3" and (growing is None or growing.is_complete())
    drift = runs / "drift" if is_in_series else None
    watched = Watched(runs, scheduled, report_link(place, runs, report_url), notice, growing, drift)
    return Launch(plan, [json_line], watched=watched)


def _ended_by(error: MatrixError) -> State[None]:
    """Whoever filled in the form sees a refusal. Nobody watches a schedule or a second attempt, so there it pages.

    Storage that fails before any request is an InputError too, but no mistake in the form.
    """
    message = in_form_words(str(error), t0.parameters.properties)
    storage_failed = isinstance(error.__context__, StoreError) and not isinstance(error.__context__, Missing)
    if isinstance(error, InputError) and not (storage_failed or _is_scheduled() or flow_run.run_count > 1):
        return Cancelled(name="Refused", message=message)
    return Failed(name="Broken", message=message)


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
        report_url: str | None = None,
    ) -> State[None]:
        if tier == "T2" and _is_scheduled():
            return Cancelled(name="Refused", message="T2 reads the held-out sets, so no schedule may start it.")
        if tier == "T2" and not confirm and not prepared.get():
            return Cancelled(
                name="Refused", message="T2 is long and reads the held-out sets. Turn on `confirm` to run it."
            )
        texts = {"baseline": baseline, "reference": reference, "label": label}
        named = {name: text or None for name, text in texts.items()} | {"quick": quick, "confirm": confirm}
        given = flags | named | ({} if flags.get("cases") else {"matrix": matrix})
        return await launched(partial(_launch, tier, targets, competitors, output, report_url, given), _ended_by)

    run_tier.__doc__ = f"{description}\n{_ARGUMENTS}"  # Prefect fills the UI's form from it
    return flow(name=f"dgem-matrix {tier}", description=description)(run_tier)


t0 = _tier_flow("T0", "Smoke test: after every deploy, and daily on production.")
t1 = _tier_flow("T1", "Release gate: for a new image, prompt or server, and weekly on production.")
t2 = _tier_flow("T2", "The full matrix, with the held-out sets: for release candidates.")
tc = _tier_flow("TC", "Comparison with other models, by paired tests.")
FLOWS = {"T0": t0, "T1": t1, "T2": t2, "TC": tc}
