"""The v2 accuracy rule: each suite alone, from right and wrong only, in both directions."""

import math

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.findings import Finding, Verdict, joined
from dgem_matrix.gates.baseline import BASELINE_UNANSWERED, NOTHING_SHARED
from dgem_matrix.gates.wording import on_answers
from dgem_matrix.scoring.agreement import Comparison, compare
from dgem_matrix.scoring.metrics import SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import mean_of_known

DEFAULT_NOISE_FLOOR = 0.94


def _noise_floor(scores: RunScores, candidate: SuiteScores, baseline: SuiteScores) -> float:
    own = mean_of_known((candidate.noise_within, baseline.noise_within))
    if own is not None:
        return own
    return mean_of_known(floor for floor in scores.noise_floor.values() if floor) or DEFAULT_NOISE_FLOOR


def tripped(paired: Comparison, floor: float, answers: int, thresholds: Thresholds) -> tuple[float, bool, bool]:
    """The allowance, whether agreement is further below the floor, and whether McNemar's test is significant."""
    allowance = thresholds.agreement_margin_pp / 100 + 2 * math.sqrt(floor * (1 - floor) / max(answers, 1))
    return allowance, (paired.agreement or 0) < floor - allowance, paired.p < thresholds.mcnemar_p


def _against_baseline(scores: RunScores, suite: str, candidate: SuiteScores, baseline: SuiteScores) -> Finding:
    if baseline.metrics.accuracy is None:
        return BASELINE_UNANSWERED
    paired = compare(candidate.rows, baseline.rows)
    if paired.agreement is None:
        return NOTHING_SHARED
    floor = _noise_floor(scores, candidate, baseline)
    allowance, disagrees, significant = tripped(paired, floor, candidate.runs[0].n, scores.matrix.thresholds)
    agreement, mcnemar = f"agreement {paired.agreement:.3f}", f"McNemar p={paired.p:.2g}"
    detail = (
        f"acc {candidate.metrics.accuracy:.3f} vs {baseline.metrics.accuracy:.3f}; "
        f"{agreement} (floor {floor:.3f}, allowance {allowance:.3f}); {mcnemar}"
    )
    if scores.matrix.suites[suite].frozen:
        detail += " [frozen set]"
    if not (disagrees or significant):
        return on_answers(Verdict.PASS, detail)
    causes = joined(
        f"{agreement} < noise floor {floor:.3f} - {allowance:.3f}" if disagrees else "",
        f"{mcnemar} ({paired.only_candidate} vs {paired.only_baseline})" if significant else "",
    )
    return on_answers(Verdict.FAIL if disagrees and significant else Verdict.REVIEW, f"{detail} — {causes}")


def check_accuracy(scores: RunScores, suites: list[str], target: str) -> tuple[None, dict[str, Finding]]:
    """It has no gate on the whole tier, and leaves a suite with a subset floor to that."""
    findings = {}
    for name in suites:
        sides = scores.of_suite(name)
        if target in sides and scores.header.baseline in sides and not scores.matrix.scored[name].subset_floor:
            findings[name] = _against_baseline(scores, name, sides[target], sides[scores.header.baseline])
    return None, findings
