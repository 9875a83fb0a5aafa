"""Accuracy with no baseline: a floor for each subset, or a range that the matrix publishes."""

import math
from typing import Literal, NamedTuple

from dgem_matrix.findings import Finding, Verdict, listed
from dgem_matrix.gates.wording import on_answers
from dgem_matrix.scoring.metrics import Subset, SuiteScores
from dgem_matrix.scoring.run import RunScores

REFERENCE_ROUNDING = 0.0001  # reference figures have four decimals
NO_SUBSET = "(no subset)"
_BASES = {
    "exact": "",
    "indicative": "; indicative, widened by two standard errors",
    "reported": "; not gated: the range is of other cases",
}


class Range(NamedTuple):
    low: float
    high: float


class BelowFloor(list[str]):
    """The names of subsets."""


def _subset_floor(scores: RunScores, suite: str, candidate: SuiteScores) -> Finding:
    floor = scores.matrix.thresholds.multilingual_min_accuracy
    planned = {name for other in scores.of_suite(suite).values() for name in other.subsets if name}
    subsets = {
        name or NO_SUBSET: candidate.subsets.get(name, Subset()) for name in sorted(planned | set(candidate.subsets))
    }
    below = BelowFloor(name for name, subset in subsets.items() if subset.accuracy is None or subset.accuracy < floor)
    detail = ", ".join(
        f"{name} {one.correct}/{one.answered}" if one.answered else f"{name} no answers"
        for name, one in subsets.items()
    )
    if below:
        return on_answers(Verdict.FAIL, f"{detail} — {listed(f'below {floor:.3f}', below)}", below)
    return on_answers(Verdict.PASS, detail)


def _basis(scores: RunScores, suite: str) -> Literal["exact", "indicative", "reported"]:
    """How far this run's requests were those that the range was measured on."""
    basis, header = scores.matrix.reference.suites[suite].basis, scores.header
    if scores.manifest.format == 0:  # dgem's harness sent its own
        return "exact"
    if basis in ("indicative", "reported"):
        return basis
    same = suite not in header.unpinned_suites and (basis == "exact" or header.clients.get(suite) == "binary")
    return "exact" if same else "indicative"


def _against_range(scores: RunScores, suite: str, accuracy: float, n: int) -> Finding:
    published, basis = scores.matrix.reference, _basis(scores, suite)
    low, high = published.suites[suite].accuracy
    if basis == "indicative":
        low, high = (min(max(p + side * 2 * math.sqrt(p * (1 - p) / n), 0), 1) for p, side in ((low, -1), (high, 1)))
    image = f" ({published.image})" if published.image else ""
    detail = f"acc {accuracy:.3f}; reference {low:.3f}–{high:.3f}{image}{_BASES[basis]}"
    if basis == "reported":
        return Finding(Verdict.INFO, detail, figures=Range(low, high))
    shortfall = round(low - accuracy, 12)  # 0.86 - 0.84 is a little over 0.02 in floating point
    near = Verdict.REVIEW if shortfall <= scores.matrix.thresholds.reference_slack_items_frac else Verdict.FAIL
    return on_answers(Verdict.PASS if shortfall <= REFERENCE_ROUNDING else near, detail, Range(low, high))


def check_alone(scores: RunScores, suite: str, target: str) -> Finding:
    candidate = scores.suites.get((suite, target))
    if candidate is None or (accuracy := candidate.metrics.accuracy) is None:
        return Finding(Verdict.REVIEW, "recorded only in option orders that the matrix does not score")
    if scores.matrix.scored[suite].subset_floor:
        return _subset_floor(scores, suite, candidate)
    if suite in scores.matrix.reference.suites:
        return _against_range(scores, suite, accuracy, max(run.n for run in candidate.runs))
    return Finding(Verdict.INFO, f"acc {accuracy:.3f}; no baseline or reference")
