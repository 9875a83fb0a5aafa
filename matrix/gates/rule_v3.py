"""Rule v3's gates: one for each accuracy suite that has a baseline or a pinned reference, and one for all together."""

from collections.abc import Iterable

from dgem_matrix.gates.assessment import Assessment, assess
from dgem_matrix.gates.model import Change, Outcome, Reason, Verdict
from dgem_matrix.scoring.metrics import Subset, subsets_of
from dgem_matrix.scoring.paired import Pair
from dgem_matrix.scoring.pairing import pair_up
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.tally import Misses

TIER_GATE = "accuracy"


def verdict_of(found: Assessment) -> Verdict:
    if found.blocks or found.missed.blocks or found.failing == "blocks":
        return Verdict.FAIL
    changed = found.loss.worse or found.answers_less or found.signs or found.subsets
    too_little_evidence = found.loss.unresolved or found.uncompared or found.blind
    return Verdict.REVIEW if changed or too_little_evidence else Verdict.PASS


def _collapsed(scores: RunScores, suite: str, target: str) -> dict[str, Subset]:
    """Subsets that fell through the floor. A model that was never much above it is left to the paired tests."""
    thresholds, partner = scores.matrix.thresholds, scores.partner or ""
    before = subsets_of(scores.repeats[suite, partner]) if scores.matrix.suites[suite].subset_floor else {}
    after = scores.suites[suite, target].subsets
    return {
        name: now
        for name, was in before.items()
        if was.accuracy is not None
        and (accuracy := (now := after.get(name, Subset())).accuracy or 0) < thresholds.multilingual_min_accuracy
        and round(was.accuracy - accuracy, 12) >= thresholds.floor_drop_pp / 100
    }


def _accuracy(pair: Pair) -> tuple[float, float]:
    ours, theirs = (side.runs(slice(1 if pair.quick else None)) for side in (pair.candidate, pair.baseline))
    return float(ours.right[ours.answered].mean()), float(theirs.right[theirs.answered].mean())


def _unfit(pair: Pair) -> Reason | None:
    """Why no loss could show in this pair."""
    theirs, ours = (side.runs(slice(1 if pair.quick else None)) for side in (pair.baseline, pair.candidate))
    if not theirs.answered.any():
        return Reason.BASELINE_UNANSWERED
    if not (theirs.answered.any(axis=0) & ours.answered.any(axis=0)).any():
        return Reason.NOTHING_SHARED
    return None if theirs.right.any() else Reason.BASELINE_NEVER_RIGHT


def check_accuracy(scores: RunScores, suites: list[str], target: str) -> tuple[Outcome | None, dict[str, Outcome]]:
    """The tier's outcome, and one for each of `suites` that there is something to pair with."""
    partner, outcomes, pairs = scores.partner or "", {}, {}
    for name in suites:
        if (name, partner) in scores.repeats and (name, target) in scores.repeats:
            rows = scores.repeats[name, partner], scores.repeats[name, target]
            pair = pair_up(*rows, scores.matrix.suites[name].subsets or "subset", scores.manifest.matrix.quick)
            if reason := _unfit(pair):
                outcomes[name] = Outcome(Verdict.REVIEW, reason)
            else:
                pairs[name] = pair
    if not pairs:
        return None, outcomes

    def misses(side: str, names: Iterable[str]) -> Misses:
        return Misses.total(scores.tallies[name, side].misses for name in names)

    tier, by_suite = assess(pairs, scores.matrix.thresholds)
    for name, found in by_suite.items():
        own, theirs = misses(target, [name]), misses(partner, [name])
        change = Change(partner, found, own, theirs, _accuracy(pairs[name]), _collapsed(scores, name, target))
        outcomes[name] = Outcome(Verdict.FAIL if change.collapsed else verdict_of(found), change)
    return Outcome(verdict_of(tier), Change(partner, tier, misses(target, pairs), misses(partner, pairs))), outcomes
