"""The state in which a run ends, and the record of it that a retry finds."""

import json

from prefect import State
from prefect.client.schemas.objects import StateType
from prefect.states import Completed, Failed

from dgem_matrix.flows.launch import Outcome
from dgem_matrix.reports.pass_matrix.render import totals
from dgem_matrix.store.directory import RunDirectory
from dgem_matrix.store.ledger import Ledger
from dgem_matrix.store.location import Location, Missing
from dgem_matrix.text import counted

_ENDED = "ended.json"


def final_state(directory: RunDirectory, outcome: Outcome) -> State[None]:
    """A regression and a run that could not gather its evidence need different people, so they have different names."""
    if isinstance(summary := outcome.result, Ledger):
        counts, message = summary.counts(), f"{totals(summary)}; in {outcome.directory}"
        if summary.has_gaps:
            return Failed(name="Broken", message=message)
        return Completed(name="NeedsReview" if counts["fragile"] or counts["blocked"] else "Passed", message=message)
    if failures := directory.manifest.failures:
        first = f"{failures[0].suite} on {failures[0].config}: {failures[0].error}"
        down = "".join(f"{target} is unreachable: " for target in list(summary.unreachable)[:1])
        message = f"{down}{counted(len(failures), 'step')} failed, first {first} ({summary.verdicts})"
        return Failed(name="Broken", message=message)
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


def keep_ending(run: Location, state: State[None]) -> None:
    """A Broken run has more to ask, so it has not ended for good."""
    if state.name != "Broken":
        (run / _ENDED).write(state.model_dump_json(include={"type", "name", "message"}).encode())


def earlier_ending(run: Location) -> State[None] | None:
    """A retry would judge the same answers again, page again, and be refused once the target is rolled back."""
    try:
        ended = json.loads((run / _ENDED).read())
    except Missing:
        return None
    make = Failed if ended["type"] == StateType.FAILED else Completed
    advice = "This run had finished, so nothing was asked again: start a new run to measure again."
    return make(name=ended["name"], message=f"{advice} {ended['message'] or ''}".strip())
