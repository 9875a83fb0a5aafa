"""A run from its plan to its reports, inside a flow run."""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import aclosing

from prefect import State, get_run_logger
from prefect.states import Completed, Failed
from prefect.utilities.annotations import opaque

from dgem_matrix.engine.ledgers import ledger_of
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.errors import MatrixError, StoreError
from dgem_matrix.events import Events
from dgem_matrix.flows import display
from dgem_matrix.flows.launch import Launch, Outcome, prepared
from dgem_matrix.flows.runtime.locks import exclusive
from dgem_matrix.flows.schedule import ask_targets
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.pass_matrix.render import totals
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import CLASSES, LEDGER, Ledger
from dgem_matrix.store.location import Location
from dgem_matrix.store.upload import upload
from dgem_matrix.streams import ignore_closed_pipes
from dgem_matrix.tasks import common
from dgem_matrix.tasks.pass_matrix import publish_pass_matrix


def _say_waiting(target: str) -> None:
    message = f"waiting for another run on {target} to end"
    get_run_logger().info(message)
    print(message, file=sys.stderr, flush=True)


def _conclude(session: Session, receipts: list[Json]) -> Outcome:
    if session.plan.mode == "sweep":
        return Outcome(session.directory.location, publish_pass_matrix(receipts))
    from dgem_matrix.tasks import results  # polars and scipy would delay the first request

    scores = results.score(receipts)
    judgement = results.gate(opaque(scores))  # type: ignore[call-overload]
    summary = results.publish_reports(opaque(scores), opaque(judgement)).summary  # type: ignore[call-overload]
    return Outcome(session.directory.location, summary, session.gaps() if session.plan.mends_gaps else 0)


def _announce(events: Events, tier: str, outcome: Outcome) -> None:
    if isinstance(summary := outcome.result, Ledger):
        counts = {str(name): summary.counts()[name] for name in CLASSES}
        events.emit("done", tier=tier, overall="{}", report=str(outcome.directory / "report.html"), **counts)
        return
    for gate in summary.gates:
        events.emit("gate", tier=tier, **gate.model_dump(mode="json", include={"gate", "target", "verdict", "detail"}))
    events.emit("done", tier=tier, overall=json.dumps(summary.overall), report=str(outcome.directory / "report.md"))


def _deliver(launch: Launch, directory: RunDirectory, events: Events) -> None:
    try:
        if launch.plan.settings.upload:
            events.emit("uploaded", destination=str(upload(directory, launch.plan.settings.upload)))
    finally:
        directory.deliver()


def _refresh_trends(runs: Location) -> None:
    from dgem_matrix.trends.build import refresh

    try:
        refresh(runs, runs / "trends")
    except StoreError as error:  # the run itself is safe, and the next one tries again
        get_run_logger().error("trends were not refreshed: %s", error)


def _final_state(directory: RunDirectory, outcome: Outcome) -> State[None]:
    """A regression and a run that could not gather its evidence need different people, so they have different names."""
    if isinstance(summary := outcome.result, Ledger):
        counts, message = summary.counts(), f"{totals(summary)}; in {outcome.directory}"
        if summary.has_gaps:
            return Failed(name="Broken", message=message)
        return Completed(name="NeedsReview" if counts["fragile"] or counts["blocked"] else "Passed", message=message)
    if failures := directory.manifest.failures:
        first = f"{failures[0].suite} on {failures[0].config}: {failures[0].error}"
        return Failed(name="Broken", message=f"{len(failures)} step(s) failed, first {first} ({summary.verdicts})")
    if not summary.overall:
        return (
            Failed(name="Broken", message=f"{outcome.gaps} requests failed")
            if outcome.gaps
            else Completed(name="Recorded")
        )
    if "FAIL" in summary.overall.values():
        return Failed(name="Regressed", message=summary.verdicts)
    if missing := summary.not_compared:
        return Failed(name="Broken", message=f"{missing[0]}: {summary.reasons[missing[0]]}")
    return Completed(name="NeedsReview" if "REVIEW" in summary.overall.values() else "Passed", message=summary.verdicts)


async def execute(launch: Launch) -> State[None]:
    plan = launch.plan
    with open_run(plan) as directory:
        events = Events(directory.manifest.run_id, [*launch.listeners, display.PrefectEvents()])
        async with (
            exclusive(plan.targets.values(), directory.manifest.id, launch.shared_server, _say_waiting),
            aclosing(Session(plan, directory, events)) as session,
            display.progress(directory),
        ):
            common.session.set(session)
            events.emit("start", tier=plan.tier, targets=len(plan.targets), suites=",".join(plan.cases))
            if (
                plan.mode == "sweep" and not directory.file(LEDGER).exists()
            ):  # so that an unfinished one opens as a sweep
                directory.write(LEDGER, ledger_of(directory, plan).model_dump_json().encode())
            with launch.watch(session.progress):
                receipts = await ask_targets(session)
            await session.finish()
        launch.outcome = outcome = _conclude(session, receipts)
        _announce(events, plan.tier, outcome)
        try:
            await asyncio.to_thread(_deliver, launch, directory, events)
        except StoreError as error:
            launch.undelivered = error
        else:
            launch.stored(outcome)
    await display.show_result(outcome.result)
    if launch.undelivered:
        return Failed(name="Broken", message=str(launch.undelivered))
    if launch.trends:
        await asyncio.to_thread(_refresh_trends, launch.trends)
    return _final_state(directory, outcome)


async def launched(make: Callable[[], Launch]) -> State[None]:
    """A caller in this process has made the launch already, and is told of errors itself."""
    if launch := prepared.get():
        return await execute(launch)
    ignore_closed_pipes()
    try:
        return await execute(make())
    except MatrixError as error:
        return Failed(name="Broken", message=str(error))
