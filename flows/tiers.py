"""One flow for each tier. Their parameters name targets and never hold an address."""

from typing import Any

from prefect import Flow, State, flow

from dgem_matrix.client.target import targets_from_environment
from dgem_matrix.definition.loader import DEFAULT
from dgem_matrix.errors import InputError
from dgem_matrix.events import json_line
from dgem_matrix.flows.conduct import conduct
from dgem_matrix.flows.launch import Launch, prepared
from dgem_matrix.suites.plan import make_plan
from dgem_matrix.suites.settings import RunSettings


def _launch(names: list[str], settings: RunSettings) -> Launch:
    known = {target.name: target for target in targets_from_environment()}
    if not set(names) <= set(known):
        raise InputError(f"a flow takes the names of targets in MATRIX_TARGETS: {', '.join(known) or 'it is empty'}")
    return Launch(make_plan(settings, [known[name] for name in names]), [json_line])


def _tier_flow(tier: str, description: str) -> Flow[..., Any]:
    @flow(name=f"dgem-matrix {tier}", description=description)
    async def run_tier(
        targets: list[str],
        baseline: str | None = None,
        matrix: str = DEFAULT,
        label: str | None = None,
        confirm: bool = False,
    ) -> State[None]:
        settings = RunSettings(tier=tier, matrix=matrix, baseline=baseline, label=label, confirm=confirm)
        return await conduct(prepared.get() or _launch(targets, settings))

    return run_tier


t0 = _tier_flow("T0", "Smoke test: after every deploy, and daily on production.")
t1 = _tier_flow("T1", "Release gate: for a new image, prompt or server, and weekly on production.")
t2 = _tier_flow("T2", "Full matrix with the held-out sets: for release candidates. Needs `confirm`.")
tc = _tier_flow("TC", "Comparison with other models: paired tests and no verdicts for competitors.")
FLOWS = {"T0": t0, "T1": t1, "T2": t2, "TC": tc}
