"""A broken baseline lets no candidate pass."""

from collections.abc import Collection
from dataclasses import replace
from http import HTTPStatus

from dgem_matrix.gates.coverage import tolerated_errors
from dgem_matrix.gates.model import (
    AgainstBaseline,
    BrokenBaseline,
    Change,
    ContractFaults,
    Coverage,
    FewerAnswers,
    Finding,
    Gate,
    MissingSteps,
    NoAnswers,
    Outcome,
    Reason,
    Verdict,
)
from dgem_matrix.scoring.run import RunScores


def breaks_baseline(gate: Gate) -> bool:
    """Whether a gate on the baseline itself makes it unfit. An older server may just reject other requests."""
    if not isinstance(faults := gate.finding, ContractFaults):
        return gate.verdict == Verdict.FAIL
    statuses = [status for status, _ in faults.unexpected.values()]
    crashed = any(isinstance(status, int) and status >= HTTPStatus.INTERNAL_SERVER_ERROR for status in statuses)
    return bool(faults.wrong or faults.unreadable or crashed)


def check_baseline(
    scores: RunScores, baseline: str, own_gates: list[Gate], target: str, assessed: Collection[str]
) -> Outcome | None:
    """In the `assessed` suites, rule v3 has weighed both sides' missing answers itself."""
    faults = [gate for gate in own_gates if breaks_baseline(gate)]
    if lost := [one for one in _lost(scores, baseline, target) if one.suite not in assessed]:
        faults.append(Gate("coverage", baseline, Verdict.REVIEW, Coverage([*lost], [])))
    return Outcome(Verdict.REVIEW, BrokenBaseline(baseline, faults)) if faults else None


def with_missing_comparisons(scores: RunScores, gates: list[Gate]) -> list[Gate]:
    """Marks those of a candidate's gates that say why it was not compared with its baseline or reference."""
    compared = any(isinstance(gate.finding, Change | AgainstBaseline) for gate in gates)

    def is_missing(finding: Finding) -> bool:
        if isinstance(finding, BrokenBaseline):
            return any(isinstance(fault.finding, MissingSteps | NoAnswers) for fault in finding.faults)
        if finding in (Reason.BASELINE_UNANSWERED, Reason.NOTHING_SHARED):
            return True
        if finding is Reason.NO_ACCURACY_JUDGED:  # with --only, none may have been asked for
            return not scores.manifest.matrix.left_out
        return finding in (Reason.BASELINE_NEVER_RIGHT, Reason.NOTHING_APPLICABLE) and not compared

    return [replace(gate, not_compared=is_missing(gate.finding)) for gate in gates] if scores.partner else gates


def _lost(scores: RunScores, baseline: str, target: str) -> list[FewerAnswers]:
    return [
        FewerAnswers(name, theirs.answered, ours.answered, theirs.misses)
        for name in scores.matrix.suites
        if (theirs := scores.tallies.get((name, baseline)))
        and (ours := scores.tallies.get((name, target)))
        and ours.answered > theirs.answered
        and (
            theirs.mostly_unanswered
            or min(ours.answered - theirs.answered, theirs.errors) > tolerated_errors(scores, theirs)
        )
    ]
