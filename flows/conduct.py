"""A tier from its plan to its verdict, inside a flow run."""

import asyncio
import json
import sys
from contextlib import aclosing

from prefect import State, get_run_logger
from prefect.states import Completed, Failed
from prefect.utilities.annotations import opaque

from dgem_matrix.errors import StoreError
from dgem_matrix.events import Events
from dgem_matrix.flows import display
from dgem_matrix.flows.launch import Launch, Outcome
from dgem_matrix.flows.locks import exclusive
from dgem_matrix.flows.schedule import ask_targets
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.location import Location
from dgem_matrix.store.upload import upload
from dgem_matrix.suites.opening import open_run
from dgem_matrix.suites.session import Session
from dgem_matrix.tasks import common


def _say_waiting(target: str) -> None:
    message = f"waiting for another run on {target} to end"
    get_run_logger().info(message)
    print(message, file=sys.stderr, flush=True)


def _judge() -> Json:
    from dgem_matrix.tasks import verdict  # polars and scipy would delay the first request

    scores = verdict.score()
    judgement = verdict.gate(opaque(scores))  # type: ignore[call-overload]
    summary: Json = verdict.publish_reports(opaque(scores), opaque(judgement)).summary  # type: ignore[call-overload]
    return summary


def _announce(events: Events, outcome: Outcome) -> None:
    tier = outcome.summary["tier"]
    for gate in outcome.summary["gates"]:
        events.emit("gate", tier=tier, **{key: gate[key] for key in ("gate", "target", "verdict", "detail")})
    events.emit("done", tier=tier, overall=json.dumps(outcome.overall), report=str(outcome.directory / "report.md"))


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
    verdicts = outcome.verdicts
    if failures := directory.manifest.failures:
        first = f"{failures[0].suite} on {failures[0].config}: {failures[0].error}"
        return Failed(name="Broken", message=f"{len(failures)} step(s) failed, first {first} ({verdicts})")
    if "FAIL" in outcome.overall.values():
        return Failed(name="Regressed", message=verdicts)
    if missing := outcome.summary["not_compared"]:
        return Failed(name="Broken", message=f"{missing[0]}: {outcome.summary['reasons'][missing[0]]}")
    return Completed(name="NeedsReview" if "REVIEW" in outcome.overall.values() else "Passed", message=verdicts)


async def conduct(launch: Launch) -> State[None]:
    plan = launch.plan
    with open_run(plan) as directory:
        events = Events(directory.manifest.run_id, [*launch.listeners, display.PrefectEvents()])
        async with (
            exclusive(plan.targets.values(), directory.manifest.address_salt, launch.shared_server, _say_waiting),
            aclosing(Session(plan, directory, events)) as session,
            display.progress(directory),
        ):
            common.session.set(session)
            events.emit("start", tier=plan.tier, targets=len(plan.targets), suites=",".join(plan.cases))
            with launch.watch(session.progress):
                await ask_targets(session)
            await session.finish()
        launch.outcome = outcome = Outcome(directory.location, _judge())
        _announce(events, outcome)
        try:
            await asyncio.to_thread(_deliver, launch, directory, events)
        except StoreError as error:
            launch.undelivered = error
        else:
            launch.stored(outcome)
    await display.show_verdicts(outcome.summary)
    if launch.undelivered:
        return Failed(name="Broken", message=str(launch.undelivered))
    if launch.trends:
        await asyncio.to_thread(_refresh_trends, launch.trends)
    return _final_state(directory, outcome)
