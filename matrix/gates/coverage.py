"""Accuracy is over answered rows, so this gate watches the rest."""

from collections.abc import Mapping

from dgem_matrix.findings import Finding, Verdict, joined, listed
from dgem_matrix.gates.assessment import Assessment
from dgem_matrix.gates.ranges import REFERENCE_ROUNDING
from dgem_matrix.gates.wording import FIND_THE_CAUSE
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.tally import Misses, Tally

HALF_AN_ANSWER = 0.5


def tolerated_errors(scores: RunScores, suite: Tally) -> float:
    """How many answers a run may lose to errors before a comparison rests on too little."""
    return max(HALF_AN_ANSWER, scores.matrix.thresholds.reference_slack_items_frac * suite.attempted)


def has_fewer_answers(candidate: float, baseline: float) -> bool:
    """Each is a mean over runs."""
    return candidate < baseline - HALF_AN_ANSWER


def _with_causes(text: str, misses: Misses) -> str:
    return f"{text} ({misses})" if misses.counts else text


def fewer_answers(name: str, suite: Tally, other: Tally) -> str:
    return _with_causes(
        f"{name} {round(suite.answered, 1):.10g} vs {round(other.answered, 1):.10g} answered", suite.misses
    )


def _loss(scores: RunScores, name: str, suite: Tally, found: Assessment | None) -> str | None:
    baseline, published = (
        scores.tallies.get((name, scores.header.baseline or "")),
        scores.matrix.reference.suites.get(name),
    )
    if baseline and found:  # errors and cut-off answers come by chance, so rule v3 has tested their rates
        if found.answers_less or (suite.refused > HALF_AN_ANSWER and not baseline.refused):
            return fewer_answers(name, suite, baseline)
        return _with_causes(name, Misses.total([suite.misses, baseline.misses])) if found.uncompared else None
    if baseline and baseline.answered:
        if has_fewer_answers(suite.answered, baseline.answered):
            return fewer_answers(name, suite, baseline)
        too_many = suite.errors > tolerated_errors(scores, suite)  # they hit both sides
    elif published and published.coverage is not None:
        below = f"{name} coverage {suite.coverage:.4f} < reference {published.coverage:.4f}"
        return _with_causes(below, suite.misses) if suite.coverage < published.coverage - REFERENCE_ROUNDING else None
    else:
        too_many = suite.errors > 0
    return _with_causes(name, suite.misses) if too_many or suite.mostly_unanswered else None


def check_coverage(scores: RunScores, target: str, assessed: Mapping[str, Assessment]) -> Finding:
    """`assessed` holds the suites that rule v3 has paired."""
    losses, refused = [], []
    for name in scores.matrix.suites:
        if (suite := scores.tallies.get((name, target))) is None:
            continue
        baseline, published = (
            scores.tallies.get((name, scores.header.baseline or "")),
            scores.matrix.reference.suites.get(name),
        )
        compared = (baseline and baseline.answered) or (published and published.coverage is not None)
        if loss := _loss(scores, name, suite, assessed.get(name)):
            losses.append(loss)
        elif not compared and suite.misses.counts.keys() - {"na"}:
            refused.append(_with_causes(name, suite.misses))
    detail = joined(listed("fewer answers", losses, "; ") or "no coverage loss", listed("unanswered", refused, "; "))
    return Finding(Verdict.REVIEW if losses else Verdict.INFO if refused else Verdict.PASS, detail, FIND_THE_CAUSE)


def check_pairing(scores: RunScores, target: str) -> Finding | None:
    """Counts the cases that have changed since a side was recorded."""
    sources = {side: scores.header.target(side).source for side in (scores.header.baseline or "", target)}
    notes = [
        f"{suite}: {', '.join(f'{count:,} {how}' for how, count in counts.items())} since {side} was recorded"
        for side, source in sources.items()
        for suite, counts in (source.unpaired if source else {}).items()
    ]
    if not notes:
        return None
    pairs = {suite: sides[1] for suite in scores.matrix.scored if (sides := scores.with_baseline(suite, target))}
    paired = sum(rows["id"].n_unique() for rows in pairs.values())
    shared = {*pairs, *(suite for source in sources.values() if source for suite in source.unpaired)}
    asked = sum(
        rows["id"].n_unique() for (suite, side), rows in scores.repeats.items() if side == target and suite in shared
    )
    too_many = asked - paired > asked * scores.matrix.thresholds.uncompared_pp / 100 + 1e-9
    advice = "Record the baseline again on today's cases, or pin this run as the reference."
    return Finding(Verdict.REVIEW if too_many else Verdict.INFO, listed("cases left out", notes, "; "), advice)
