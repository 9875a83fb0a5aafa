"""What a run shows in Prefect: events for automations, and artifacts for people."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from prefect import artifacts
from prefect.events import Resource, emit_event

from dgem_matrix.findings import WORST_FIRST
from dgem_matrix.flows.launch import Outcome
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.case_table import worst_table
from dgem_matrix.reports.markdown import bold, escape, page, section, table
from dgem_matrix.reports.pass_matrix import render
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import Ledger
from dgem_matrix.store.summary import Summary

_LABELS = ("tier", "gate", "target", "verdict")
_PROGRESS_SECONDS = 5


def resource_of(fields: Json) -> Resource:
    labels = {name: str(fields[name]) for name in _LABELS if name in fields}
    return Resource({"prefect.resource.id": f"dgem.matrix.run.{fields['run_id']}", **labels})


class PrefectEvents:
    """`done` also names the gates that failed, so that one alert can speak for the whole run."""

    def __init__(self, holds_done: bool) -> None:
        self.done: Json = {}
        self._holds_done = holds_done  # until the reports that an alert links to are stored
        self._verdicts: set[str] = set()
        self._failed: list[str] = []

    def __call__(self, event: str, fields: Json) -> None:
        if event == "dgem.matrix.gate":
            self._verdicts.add(fields["verdict"])
            if fields["verdict"] == "FAIL":
                self._failed.append(f"{fields['gate']} ({fields['target']})")
        if event == "dgem.matrix.done":
            verdict = next((verdict for verdict in ("FAIL", "REVIEW") if verdict in self._verdicts), "PASS")
            self.done = fields = fields | {"verdict": verdict, "failed_gates": ", ".join(self._failed)}
            if self._holds_done:
                return
        emit_event(event, resource_of(fields).root, payload=fields)


@asynccontextmanager
async def progress(directory: RunDirectory) -> AsyncIterator[None]:
    """In the background, so that a slow Prefect server never holds up a request."""
    manifest, over = directory.manifest, asyncio.Event()

    def percent() -> float:
        return 100 * len(manifest.receipts) / max(len(manifest.header.plan or ()), 1)

    async def follow() -> None:
        place = directory.location
        if place.is_bucket:
            link = f"https://console.cloud.google.com/storage/browser/{str(place)[5:]}"
            await artifacts.acreate_link_artifact(link, str(place), description="The run directory")
        else:  # the UI opens no file:// link
            path = f"In {escape(directory.path.resolve())}"
            await artifacts.acreate_markdown_artifact(path, description="The run directory")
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


def _verdict_page(outcome: Outcome, summary: Summary, report_url: str | None, notice: str) -> str:
    verdicts = (
        f"{bold(f'{name}: {verdict}')}. {escape(summary.reasons[name])}" for name, verdict in summary.overall.items()
    )
    outages = (f"{bold(f'{name} is unreachable')}: {escape(cause)}" for name, cause in summary.unreachable.items())
    retries = (f"Retries on {escape(name)}: {escape(counts)}" for name, counts in summary.retries.items())
    gates = sorted(summary.gates, key=lambda gate: WORST_FIRST.index(gate.verdict))
    rows = ((gate.gate, gate.target, bold(gate.verdict), gate.detail) for gate in gates)
    path = escape(outcome.directory / "report.html")
    return page(
        *outages,
        *verdicts,
        escape(notice),
        f"[Open the report](<{report_url}>)" if report_url else f"The report is {path}",
        *retries,
        section("Worst cases", worst_table(outcome.worst, summary.baseline)),
        section("Gates", table(("Gate", "Target", "Verdict", "Detail"), rows)),
    )


async def show_result(outcome: Outcome, report_url: str | None = None, notice: str = "") -> str | None:
    """Returns the id of the verdict's artifact, if it could be made."""
    with suppress(Exception):
        if isinstance(result := outcome.result, Ledger):
            await artifacts.acreate_markdown_artifact(render.markdown(result), "pass-matrix", "The pass matrix")
            return None
        if report_url:
            await artifacts.acreate_link_artifact(report_url, "Open the report", description="The report")
        markdown, key = _verdict_page(outcome, result, report_url, notice), f"verdict-{result.tier.lower()}"
        return str(await artifacts.acreate_markdown_artifact(markdown, key, "The verdict and the worst cases"))
    return None
