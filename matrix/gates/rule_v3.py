"""Rule v3's gates: one for each accuracy suite that has a baseline or a pinned reference, and one for all together."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.gates.assessment import Assessment, assess
from dgem_matrix.gates.baseline import BASELINE_NEVER_RIGHT, BASELINE_UNANSWERED, NOTHING_SHARED
from dgem_matrix.gates.wording import Change, finding_of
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
    thresholds, partner = scores.matrix.thresholds, scores.header.baseline or ""
    before = subsets_of(scores.repeats[suite, partner]) if scores.matrix.scored[suite].subset_floor else {}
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


def _unfit(pair: Pair) -> Finding | None:
    """Why no loss could show in this pair."""
    theirs, ours = (side.runs(slice(1 if pair.quick else None)) for side in (pair.baseline, pair.candidate))
    if not theirs.answered.any():
        return BASELINE_UNANSWERED
    if not (theirs.answered.any(axis=0) & ours.answered.any(axis=0)).any():
        return NOTHING_SHARED
    return None if theirs.right.any() else BASELINE_NEVER_RIGHT


def check_accuracy(scores: RunScores, suites: list[str], target: str) -> tuple[Finding | None, dict[str, Finding]]:
    """The tier's outcome, and one for each of `suites` that there is something to pair with."""
    partner, outcomes, pairs = scores.header.baseline or "", {}, {}
    for name in suites:
        if sides := scores.with_baseline(name, target):
            pair = pair_up(*sides, scores.matrix.scored[name].subsets or "subset", scores.header.quick)
            if unfit := _unfit(pair):
                outcomes[name] = unfit
            else:
                pairs[name] = pair
    if not pairs:
        return None, {name: replace(unfit, not_compared=True) for name, unfit in outcomes.items()}

    def misses(side: str, names: Iterable[str]) -> Misses:
        return Misses.total(scores.tallies[name, side].misses for name in names)

    def answered(names: Collection[str]) -> tuple[float, float]:
        tallies = ([scores.tallies[name, side] for name in names] for side in (target, partner))
        ours, theirs = (sum(one.answered for one in side) / sum(one.attempted for one in side) for side in tallies)
        return ours, theirs

    tier, by_suite = assess(pairs, scores.matrix.thresholds)
    for name, found in by_suite.items():
        own, theirs = misses(target, [name]), misses(partner, [name])
        change = Change(
            partner, found, own, theirs, answered([name]), _accuracy(pairs[name]), _collapsed(scores, name, target)
        )
        outcomes[name] = finding_of(Verdict.FAIL if change.collapsed else verdict_of(found), change)
    whole = Change(partner, tier, misses(target, pairs), misses(partner, pairs), answered(pairs))
    return finding_of(verdict_of(tier), whole), outcomes
