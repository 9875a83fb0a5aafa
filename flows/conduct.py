"""A tier from its plan to its verdict, inside a flow run."""

import json
from contextlib import aclosing

from prefect import State
from prefect.states import Completed, Failed
from prefect.utilities.annotations import opaque

from dgem_matrix.events import Events
from dgem_matrix.flows.launch import Launch, Outcome
from dgem_matrix.flows.schedule import ask_targets
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.opening import open_run
from dgem_matrix.suites.session import Session
from dgem_matrix.tasks import common


def _judge(session: Session) -> Json:
    from dgem_matrix.tasks import verdict  # polars and scipy would delay the first request

    scores = verdict.score()
    judgement = verdict.gate(opaque(scores))  # type: ignore[call-overload]
    summary: Json = verdict.publish_reports(opaque(scores), opaque(judgement)).summary  # type: ignore[call-overload]
    return summary


def _final_state(session: Session, outcome: Outcome) -> State[None]:
    """A regression and a run that could not gather its evidence need different people, so they have different names."""
    verdicts = ", ".join(f"{target}: {verdict}" for target, verdict in outcome.overall.items())
    if failures := session.directory.manifest.failures:
        return Failed(name="Broken", message=f"{len(failures)} steps failed, first: {failures[0].error} ({verdicts})")
    if "FAIL" in outcome.overall.values():
        return Failed(name="Regressed", message=verdicts)
    return Completed(name="NeedsReview" if "REVIEW" in outcome.overall.values() else "Passed", message=verdicts)


async def conduct(launch: Launch) -> State[None]:
    plan = launch.plan
    with open_run(plan) as directory:
        events = Events(directory.manifest.run_id, launch.listeners)
        async with aclosing(Session(plan, directory, events)) as session:
            common.session.set(session)
            events.emit("start", tier=plan.tier, targets=len(plan.targets), suites=",".join(plan.cases))
            await ask_targets(session)
            await session.finish()
        launch.outcome = outcome = Outcome(directory.path, _judge(session))
    for gate in outcome.summary["gates"]:
        events.emit("gate", tier=plan.tier, **{key: gate[key] for key in ("gate", "target", "verdict", "detail")})
    events.emit("done", tier=plan.tier, overall=json.dumps(outcome.overall), report=str(directory.path / "report.md"))
    return _final_state(session, outcome)
