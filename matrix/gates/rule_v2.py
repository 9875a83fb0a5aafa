"""The v2 accuracy rule: each suite alone, from right and wrong only, in both directions."""

import math
from typing import Literal

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.model import AgainstBaseline, AgainstReference, Outcome, Reason, SubsetFloor, Unjudged, Verdict
from dgem_matrix.scoring.agreement import Comparison, compare
from dgem_matrix.scoring.metrics import Subset, SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import mean_of_known

DEFAULT_NOISE_FLOOR = 0.94
REFERENCE_ROUNDING = 0.0001  # reference figures have four decimals


def check_accuracy(scores: RunScores, suite: str, target: str) -> Outcome:
    candidate = scores.suites.get((suite, target))
    if candidate is None or (accuracy := candidate.metrics.accuracy) is None:
        return Outcome(Verdict.REVIEW, Reason.NO_RULE)  # recorded only in option orders that the matrix does not score
    if scores.matrix.suites[suite].subset_floor:
        return _subset_floor(scores, suite, candidate)
    if baseline := scores.suites.get((suite, scores.manifest.matrix.baseline or "")):
        return _against_baseline(scores, suite, accuracy, candidate, baseline)
    if suite in scores.matrix.reference.suites:
        return _against_reference(scores, suite, accuracy, max(run.n for run in candidate.runs))
    return Outcome(Verdict.INFO, Unjudged(accuracy))


def _subset_floor(scores: RunScores, suite: str, candidate: SuiteScores) -> Outcome:
    floor = scores.matrix.thresholds.multilingual_min_accuracy
    planned = {name for other in scores.of_suite(suite).values() for name in other.subsets if name}
    subsets = {name: candidate.subsets.get(name, Subset()) for name in sorted(planned | set(candidate.subsets))}
    below = [name for name, subset in subsets.items() if subset.accuracy is None or subset.accuracy < floor]
    return Outcome(Verdict.FAIL if below else Verdict.PASS, SubsetFloor(subsets, below, floor))


def _noise_floor(scores: RunScores, candidate: SuiteScores, baseline: SuiteScores) -> float:
    own = mean_of_known((candidate.noise_within, baseline.noise_within))
    if own is not None:
        return own
    return mean_of_known(floor for floor in scores.noise_floor.values() if floor) or DEFAULT_NOISE_FLOOR


def tripped(paired: Comparison, floor: float, answers: int, thresholds: Thresholds) -> tuple[float, bool, bool]:
    """The allowance, whether agreement is further below the floor, and whether McNemar's test is significant."""
    allowance = thresholds.agreement_margin_pp / 100 + 2 * math.sqrt(floor * (1 - floor) / max(answers, 1))
    return allowance, (paired.agreement or 0) < floor - allowance, paired.p < thresholds.mcnemar_p


def _against_baseline(
    scores: RunScores, suite: str, accuracy: float, candidate: SuiteScores, baseline: SuiteScores
) -> Outcome:
    if baseline.metrics.accuracy is None:
        return Outcome(Verdict.REVIEW, Reason.BASELINE_UNANSWERED)
    comparison = compare(candidate.rows, baseline.rows)
    if comparison.agreement is None:
        return Outcome(Verdict.REVIEW, Reason.NOTHING_SHARED)
    floor = _noise_floor(scores, candidate, baseline)
    checks = tripped(comparison, floor, candidate.runs[0].n, scores.matrix.thresholds)
    frozen = scores.matrix.suites[suite].frozen
    finding = AgainstBaseline(accuracy, baseline.metrics.accuracy, comparison, floor, *checks, frozen)
    return Outcome((Verdict.PASS, Verdict.REVIEW, Verdict.FAIL)[finding.disagrees + finding.significant], finding)


def _basis(scores: RunScores, suite: str) -> Literal["exact", "indicative", "reported"]:
    """How far this run's requests were those that the range was measured on."""
    basis, header = scores.matrix.reference.suites[suite].basis, scores.manifest.matrix
    if scores.manifest.format == 0:  # dgem's harness sent its own
        return "exact"
    if basis in ("indicative", "reported"):
        return basis
    same = suite not in header.unpinned_suites and (basis == "exact" or header.clients.get(suite) == "binary")
    return "exact" if same else "indicative"


def _against_reference(scores: RunScores, suite: str, accuracy: float, n: int) -> Outcome:
    reference, basis = scores.matrix.reference.suites[suite], _basis(scores, suite)
    low, high = reference.accuracy
    if basis == "indicative":
        low, high = (min(max(p + side * 2 * math.sqrt(p * (1 - p) / n), 0), 1) for p, side in ((low, -1), (high, 1)))
    finding = AgainstReference(accuracy, low, high, scores.matrix.reference.image, basis)
    if basis == "reported":
        return Outcome(Verdict.INFO, finding)
    shortfall = round(low - accuracy, 12)  # 0.86 - 0.84 is a little over 0.02 in floating point
    if shortfall <= REFERENCE_ROUNDING:
        return Outcome(Verdict.PASS, finding)
    near = shortfall <= scores.matrix.thresholds.reference_slack_items_frac
    return Outcome(Verdict.REVIEW if near else Verdict.FAIL, finding)
