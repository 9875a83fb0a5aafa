"""What a run shows in Prefect: events for automations, and artifacts for people."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from prefect import artifacts
from prefect.events import emit_event

from dgem_matrix.findings import WORST_FIRST
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.markdown import bold, page, table
from dgem_matrix.reports.pass_matrix import render
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import Ledger
from dgem_matrix.store.summary import Summary

_LABELS = ("tier", "gate", "target", "verdict")
_PROGRESS_SECONDS = 5


class PrefectEvents:
    """`done` also names the gates that failed, so that one alert can speak for the whole run."""

    def __init__(self) -> None:
        self._verdicts: set[str] = set()
        self._failed: list[str] = []

    def __call__(self, event: str, fields: Json) -> None:
        if event == "dgem.matrix.gate":
            self._verdicts.add(fields["verdict"])
            if fields["verdict"] == "FAIL":
                self._failed.append(f"{fields['gate']} ({fields['target']})")
        if event == "dgem.matrix.done":
            verdict = next((verdict for verdict in ("FAIL", "REVIEW") if verdict in self._verdicts), "PASS")
            fields = fields | {"verdict": verdict, "failed_gates": ", ".join(self._failed)}
        labels = {name: str(fields[name]) for name in _LABELS if name in fields}
        emit_event(event, {"prefect.resource.id": f"dgem.matrix.run.{fields['run_id']}", **labels}, payload=fields)


@asynccontextmanager
async def progress(directory: RunDirectory) -> AsyncIterator[None]:
    """In the background, so that a slow Prefect server never holds up a request."""
    manifest, over = directory.manifest, asyncio.Event()

    def percent() -> float:
        return 100 * len(manifest.receipts) / max(len(manifest.header.plan or ()), 1)

    async def follow() -> None:
        place = directory.location
        link = f"https://console.cloud.google.com/storage/browser/{str(place)[5:]}"
        await artifacts.acreate_link_artifact(
            link if place.is_bucket else directory.path.resolve().as_uri(), str(place), description="The run directory"
        )
        shown = percent()
        id = await artifacts.acreate_progress_artifact(shown, description="Steps finished")
        while not (over.is_set() and shown == percent()):
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), _PROGRESS_SECONDS)
            if shown != percent():
                await artifacts.aupdate_progress_artifact(id, shown := percent())

    following = asyncio.create_task(follow())
    try:
        yield
    finally:
        over.set()
        with suppress(Exception):  # a run's verdict does not depend on its display
            await asyncio.wait_for(following, _PROGRESS_SECONDS)


async def show_result(result: Summary | Ledger) -> None:
    with suppress(Exception):
        if isinstance(result, Ledger):
            await artifacts.acreate_markdown_artifact(render.markdown(result), "pass-matrix", "The pass matrix")
            return
        gates = sorted(result.gates, key=lambda gate: WORST_FIRST.index(gate.verdict))
        rows = ((gate.gate, gate.target, bold(gate.verdict), gate.detail) for gate in gates)
        overall = ", ".join(bold(f"{name}: {verdict}") for name, verdict in result.overall.items())
        markdown = page(overall, table(("Gate", "Target", "Verdict", "Detail"), rows))
        await artifacts.acreate_markdown_artifact(markdown, f"verdict-{result.tier.lower()}", "The verdict")
