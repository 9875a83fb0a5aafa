"""A broken baseline lets no candidate pass."""

from http import HTTPStatus

from dgem_matrix.gates.coverage import tolerated_errors
from dgem_matrix.gates.model import BrokenBaseline, ContractFaults, Coverage, FewerAnswers, Gate, Outcome, Verdict
from dgem_matrix.scoring.run import RunScores


def breaks_baseline(gate: Gate) -> bool:
    """Whether a gate on the baseline itself makes it unfit. An older server may just reject other requests."""
    if not isinstance(faults := gate.finding, ContractFaults):
        return gate.verdict == Verdict.FAIL
    statuses = [status for status, _ in faults.unexpected.values()]
    crashed = any(isinstance(status, int) and status >= HTTPStatus.INTERNAL_SERVER_ERROR for status in statuses)
    return bool(faults.wrong or faults.unreadable or crashed)


def check_baseline(scores: RunScores, baseline: str, own_gates: list[Gate], target: str) -> Outcome | None:
    faults = [gate for gate in own_gates if breaks_baseline(gate)]
    if lost := _lost(scores, baseline, target):
        faults.append(Gate("coverage", baseline, Verdict.REVIEW, Coverage([*lost], [])))
    return Outcome(Verdict.REVIEW, BrokenBaseline(baseline, faults)) if faults else None


def _lost(scores: RunScores, baseline: str, target: str) -> list[FewerAnswers]:
    return [
        FewerAnswers(name, theirs.answered, ours.answered, theirs.refusals)
        for name in scores.matrix.suites
        if (theirs := scores.tallies.get((name, baseline)))
        and (ours := scores.tallies.get((name, target)))
        and ours.answered > theirs.answered
        and (
            theirs.mostly_unanswered
            or min(ours.answered - theirs.answered, theirs.errors) > tolerated_errors(scores, theirs)
        )
    ]
