"""Accuracy is over answered rows, so this gate watches the rest."""

from collections.abc import Mapping

from dgem_matrix.gates.assessment import Assessment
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
from dgem_matrix.scoring.tally import Misses, Tally

HALF_AN_ANSWER = 0.5


def tolerated_errors(scores: RunScores, suite: Tally) -> float:
    """How many answers a run may lose to errors before a comparison rests on too little."""
    return max(HALF_AN_ANSWER, scores.matrix.thresholds.reference_slack_items_frac * suite.attempted)


def has_fewer_answers(candidate: float, baseline: float) -> bool:
    """Each is a mean over runs."""
    return candidate < baseline - HALF_AN_ANSWER


def _paired_loss(name: str, suite: Tally, baseline: Tally, found: Assessment) -> CoverageLoss | None:
    """Errors and cut-off answers come by chance, so rule v3 has tested their rates. A refusal is no accident."""
    if found.answers_less or (suite.refused > HALF_AN_ANSWER and not baseline.refused):
        return FewerAnswers(name, suite.answered, baseline.answered, suite.misses)
    return Unanswered(name, Misses.total([suite.misses, baseline.misses])) if found.uncompared else None


def check_coverage(scores: RunScores, target: str, assessed: Mapping[str, Assessment]) -> Outcome:
    """`assessed` holds the suites that rule v3 has paired."""
    losses: list[CoverageLoss] = []
    refused: list[Unanswered] = []
    for name in scores.matrix.suites:
        if (suite := scores.tallies.get((name, target))) is None:
            continue
        baseline = scores.tallies.get((name, scores.partner or ""))
        reference = scores.matrix.reference.suites.get(name)
        if baseline and name in assessed:
            if loss := _paired_loss(name, suite, baseline, assessed[name]):
                losses.append(loss)
        elif baseline and baseline.answered:
            if has_fewer_answers(suite.answered, baseline.answered):
                losses.append(FewerAnswers(name, suite.answered, baseline.answered, suite.misses))
            elif suite.mostly_unanswered or suite.errors > tolerated_errors(scores, suite):  # it hit both sides
                losses.append(Unanswered(name, suite.misses))
        elif reference and reference.coverage is not None:
            coverage = suite.coverage
            if coverage < reference.coverage - REFERENCE_ROUNDING:
                losses.append(BelowReferenceCoverage(name, coverage, reference.coverage, suite.misses))
        elif suite.errors or suite.mostly_unanswered:
            losses.append(Unanswered(name, suite.misses))
        elif suite.misses.counts.keys() - {"na"}:
            refused.append(Unanswered(name, suite.misses))
    verdict = Verdict.REVIEW if losses else Verdict.INFO if refused else Verdict.PASS
    return Outcome(verdict, Coverage(losses, refused))
