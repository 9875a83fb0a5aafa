"""Accuracy is over answered rows, so this gate watches the rest."""

from dgem_matrix.gates.model import (
    BelowReferenceCoverage,
    Coverage,
    CoverageLoss,
    FewerAnswers,
    Outcome,
    Unanswered,
    Verdict,
)
from dgem_matrix.gates.rule_v2 import REFERENCE_ROUNDING
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.tally import Tally

HALF_AN_ANSWER = 0.5


def tolerated_errors(scores: RunScores, suite: Tally) -> float:
    """How many answers a run may lose to errors before a comparison rests on too little."""
    return max(HALF_AN_ANSWER, scores.matrix.thresholds.reference_slack_items_frac * suite.attempted)


def has_fewer_answers(candidate: float, baseline: float) -> bool:
    """Each is a mean over runs."""
    return candidate < baseline - HALF_AN_ANSWER


def check_coverage(scores: RunScores, target: str) -> Outcome:
    losses: list[CoverageLoss] = []
    refused: list[Unanswered] = []
    for name in scores.matrix.suites:
        if (suite := scores.tallies.get((name, target))) is None:
            continue
        baseline = scores.tallies.get((name, scores.partner or ""))
        reference = scores.matrix.reference.suites.get(name)
        if baseline and baseline.answered:
            if has_fewer_answers(suite.answered, baseline.answered):
                losses.append(FewerAnswers(name, suite.answered, baseline.answered, suite.refusals))
            elif suite.mostly_unanswered or suite.errors > tolerated_errors(scores, suite):  # it hit both sides
                losses.append(Unanswered(name, suite.refusals))
        elif reference and reference.coverage is not None:
            coverage = suite.coverage
            if coverage < reference.coverage - REFERENCE_ROUNDING:
                losses.append(BelowReferenceCoverage(name, coverage, reference.coverage, suite.refusals))
        elif suite.errors or suite.mostly_unanswered:
            losses.append(Unanswered(name, suite.refusals))
        elif suite.refusals.keys() - {"na"}:
            refused.append(Unanswered(name, suite.refusals))
    verdict = Verdict.REVIEW if losses else Verdict.INFO if refused else Verdict.PASS
    return Outcome(verdict, Coverage(losses, refused))
