"""A run from its plan to its reports, inside a flow run."""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import cast

from prefect import State, get_run_logger
from prefect.states import Failed
from prefect.utilities.annotations import opaque

from dgem_matrix.engine.ledgers import ledger_of
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.errors import MatrixError, StoreError
from dgem_matrix.events import Events
from dgem_matrix.flows import alerts, display
from dgem_matrix.flows.ending import final_state, keep_ending
from dgem_matrix.flows.launch import Launch, Outcome, Watched, prepared
from dgem_matrix.flows.runtime.locks import exclusive
from dgem_matrix.flows.schedule import ask_targets
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import CLASSES, LEDGER, Ledger
from dgem_matrix.store.location import Location
from dgem_matrix.store.reference import PINNED
from dgem_matrix.store.summary import Summary
from dgem_matrix.store.upload import upload
from dgem_matrix.streams import ignore_closed_pipes
from dgem_matrix.tasks import common
from dgem_matrix.tasks.pass_matrix import publish_pass_matrix


def _say_waiting(target: str) -> None:
    message = f"waiting for another run on {target} to end"
    get_run_logger().info(message)
    print(message, file=sys.stderr, flush=True)


def _conclude(session: Session, receipts: list[Json], watched: Watched | None) -> Outcome:
    if session.plan.mode == "sweep":
        return Outcome(session.directory.location, publish_pass_matrix(receipts))
    from dgem_matrix.tasks import results  # polars and scipy would delay the first request

    scores = results.score(receipts)
    if watched and watched.drift and scores.header.baseline == PINNED:
        scores = results.add_drift(opaque(scores), opaque(watched.drift))  # type: ignore[call-overload]
    judgement = results.gate(opaque(scores))  # type: ignore[call-overload]
    published = results.publish_reports(opaque(scores), opaque(judgement))  # type: ignore[call-overload]
    gaps = session.gaps() if session.plan.mends_gaps else 0
    return Outcome(session.directory.location, published.summary, gaps, published.worst)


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


def _grow_reference(watched: Watched, run: Location, summary: Summary) -> str | None:
    try:
        return watched.growing.grow(run, summary) if watched.growing else None
    except MatrixError as error:  # its verdict stands
        return f"This run was not added to it: {error}"


async def _follow_up(watched: Watched, outcome: Outcome, done: Json, state: State[None], is_stored: bool) -> None:
    """The alert comes after all that it links to."""
    summary, notice = cast(Summary, outcome.result), watched.notice
    report_url = watched.report_url if is_stored else None
    if is_stored and (growth := await asyncio.to_thread(_grow_reference, watched, outcome.directory, summary)):
        notice += f" {growth}"
    await alerts.wait_for_server()
    artifact = await display.show_result(outcome, report_url, notice)
    await alerts.tell(watched, outcome, summary, done, {"report_url": report_url, "artifact": artifact})
    if notice:
        get_run_logger().info("%s", notice)
        state.message = f"{state.message}. {notice}"
    if is_stored:
        with suppress(StoreError):  # at worst, a retry pages again
            await asyncio.to_thread(keep_ending, outcome.directory, state)
        await asyncio.to_thread(_refresh_trends, watched.output)


async def execute(launch: Launch) -> State[None]:
    plan = launch.plan
    with open_run(plan) as directory:
        to_prefect = display.PrefectEvents(holds_done=launch.watched is not None)
        events = Events(directory.manifest.run_id, [*launch.listeners, to_prefect])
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
        launch.outcome = outcome = _conclude(session, receipts, launch.watched)
        _announce(events, plan.tier, outcome)
        try:
            await asyncio.to_thread(_deliver, launch, directory, events)
        except StoreError as error:
            launch.undelivered = error
        else:
            launch.stored(outcome)
    state = (
        Failed(name="Broken", message=str(launch.undelivered))
        if launch.undelivered
        else final_state(directory, outcome)
    )
    if launch.watched:
        await _follow_up(launch.watched, outcome, to_prefect.done, state, is_stored=not launch.undelivered)
    else:
        await display.show_result(outcome)
    return state


def broken(error: MatrixError) -> State[None]:
    return Failed(name="Broken", message=str(error))


async def launched(
    make: Callable[[], Launch | State[None]], on_error: Callable[[MatrixError], State[None]] = broken
) -> State[None]:
    """A caller in this process has made the launch already, and is told of errors itself.

    `make` gives a state if there is nothing to run.
    """
    if launch := prepared.get():
        return await execute(launch)
    ignore_closed_pipes()
    try:
        made = make()
        return await execute(made) if isinstance(made, Launch) else made
    except MatrixError as error:
        return on_error(error)
