"""A broken baseline lets no candidate pass."""

from collections.abc import Collection, Iterator

from dgem_matrix.findings import Finding, Gate, Verdict, joined, listed
from dgem_matrix.gates.coverage import fewer_answers, tolerated_errors
from dgem_matrix.gates.wording import FIND_THE_CAUSE
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.text import some

_MEND = "Mend the baseline, then run again. Until then no candidate can pass."

BASELINE_UNANSWERED = Finding(Verdict.REVIEW, "the baseline answered no case", _MEND, not_compared=True)
BASELINE_NEVER_RIGHT = Finding(Verdict.REVIEW, "the baseline got no case right, so no loss could show", _MEND)
NOTHING_SHARED = Finding(
    Verdict.REVIEW, "no case was answered by both the candidate and the baseline", FIND_THE_CAUSE, not_compared=True
)


def _fewer_answers(scores: RunScores, baseline: str, target: str, assessed: Collection[str]) -> Iterator[str]:
    for name in scores.matrix.suites:
        theirs, ours = scores.tallies.get((name, baseline)), scores.tallies.get((name, target))
        if name in assessed or not theirs or not ours or ours.answered <= theirs.answered:
            continue
        if theirs.mostly_unanswered or min(ours.answered - theirs.answered, theirs.errors) > tolerated_errors(
            scores, theirs
        ):
            yield fewer_answers(name, theirs, ours)


def check_baseline(scores: RunScores, own_gates: list[Gate], target: str, assessed: Collection[str]) -> Finding | None:
    """In the `assessed` suites, rule v3 has weighed both sides' missing answers itself."""
    baseline = scores.header.baseline or ""
    failed = [gate for gate in own_gates if gate.verdict == Verdict.FAIL and not gate.finding.spares_baseline]
    by_detail: dict[str, list[str]] = {}
    for gate in failed:
        by_detail.setdefault(gate.finding.detail, []).append(gate.name)
    faults = [f"{some(names, 3)} ({detail})" for detail, names in by_detail.items()]
    if fewer := listed("fewer answers", _fewer_answers(scores, baseline, target, assessed), "; "):
        faults.append(f"coverage ({fewer})")
    if not faults:
        return None
    missing = any(gate.finding.is_missing for gate in failed)
    return Finding(Verdict.REVIEW, f"baseline {baseline} is broken: {joined(*faults)}", _MEND, not_compared=missing)
