"""Two targets' answers to one suite, side by side, reduced to one number a case for each question of rule v3."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.special import expit

from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.statistics import Flags, Floats

# Credit goes from a half to all or nothing over a span of ranks that follows the suite's error rate, kept within these
# bounds. A wider span would average out more noise, but understate a loss; this one understates it by about 3%.
SPAN_PER_ERROR = 0.4
ERROR_RATES = (0.03, 0.25)
# If the answers that both sides get wrong move by more than this share of the span, probabilities have changed their
# meaning. A loss of 1 point moves them by about a fifth.
MOST_SHIFT_OF_WRONG = 0.5
REFUSED, FAILED = 0, -1  # in place of a pick: no answer for another cause, or through an error
_TINY = 1e-300
_ROUNDED_TO_ZERO = 600  # log odds that only _TINY gives


@dataclass(frozen=True)
class Side:
    """Arrays of runs by questions."""

    pick: Codes  # the label that was chosen, counted from 1; or REFUSED or FAILED
    right: Flags
    decisiveness: Floats  # the log odds between the right label and its best rival, unsigned; NaN without probabilities
    confidence: Floats  # NaN without probabilities

    @classmethod
    def of(cls, pick: Codes, right: Flags, p_gold: Floats, p_rival: Floats) -> Side:
        """A probability that was rounded to 0 makes its answer as decisive as any can be."""
        odds = np.maximum(p_gold, _TINY) / np.maximum(p_rival, _TINY)
        return cls(pick, right, np.abs(np.log(odds)), np.maximum(p_gold, p_rival))

    @property
    def answered(self) -> Flags:
        return np.greater(self.pick, 0)

    def runs(self, chosen: slice) -> Side:
        return Side(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class Pair:
    baseline: Side
    candidate: Side
    case: Codes  # of each question, counted from 0
    case_ids: list[str]
    subsets: dict[str, Codes] = field(default_factory=dict)  # the cases of each
    quick: bool = False  # later runs hold only the cases whose first answers differed
    requests: list[str] | None = None  # a fingerprint of what each case asks


@dataclass(frozen=True)
class Differences:
    """Between the sides' means over their runs. A positive one speaks against the candidate; NaN is no evidence."""

    values: Floats
    variances: Floats  # if the runs had been dealt to the sides at random; NaN where both have equally many

    def take(self, chosen: Codes) -> Differences:
        return Differences(self.values[chosen], self.variances[chosen])


@dataclass(frozen=True)
class Evidence:
    """By case. A positive number speaks against the candidate; NaN is no evidence."""

    loss: Differences  # of credit for the right answer, where both sides answered
    plain_loss: Differences  # of right answers, likewise
    missed: Differences  # of answers of any kind
    at_stake: Floats  # the baseline's share of right answers
    held: Flags  # both sides got some of it right
    drift: Floats  # agreement within targets, less agreement across them
    instability: Floats  # the baseline's agreement with itself, less the candidate's
    confidence: Floats  # the candidate's, less the baseline's
    broken: Flags  # right in every run of the baseline and wrong in every run of the candidate
    broken_chance: Floats  # of that, if the runs had been dealt to the targets at random
    fixed: Flags  # the reverse of broken
    steady: Flags  # both sides repeated it, and neither was right only sometimes
    runs: Floats  # the candidate's
    errors: Floats  # the number of those in which it failed
    baseline_runs: Floats
    baseline_errors: Floats


def mean_over_runs(values: Floats | Flags, known: Flags) -> Floats:
    counts = known.sum(axis=0)
    means: Floats = np.where(known, values, 0).sum(axis=0) / np.where(counts, counts, np.nan)
    return means


def by_case(values: Floats, case: Codes) -> Floats:
    known = ~np.isnan(values)
    counts = np.bincount(case, known)
    means: Floats = np.bincount(case, np.where(known, values, 0)) / np.where(counts, counts, np.nan)
    return means


def _differences(theirs: Floats | Flags, ours: Floats | Flags, their_runs: Flags, our_runs: Flags) -> Differences:
    before, now = mean_over_runs(theirs, their_runs), mean_over_runs(ours, our_runs)
    values, known = np.vstack([theirs, ours], dtype=float), np.vstack([their_runs, our_runs])
    spread = mean_over_runs((values - mean_over_runs(values, known)) ** 2, known)
    first, second = their_runs.sum(axis=0), our_runs.sum(axis=0)
    variances = spread * (first + second) ** 2 / np.maximum(first * second * (first + second - 1), 1)
    return Differences(before - now, np.where(first == second, np.nan, variances))


def _by_case(differences: Differences, case: Codes) -> Differences:
    known = ~np.isnan(differences.values)
    variances = by_case(np.where(known, differences.variances, np.nan), case) / np.maximum(np.bincount(case, known), 1)
    return Differences(by_case(differences.values, case), variances)


def _ranked(side: Side, among: Flags) -> Floats:
    return np.sort(side.decisiveness[side.answered & among & ~np.isnan(side.decisiveness)])


def _ranks(side: Side, ranked: Floats, tied: float) -> Floats:
    """How clear each answer is among this side's own, from 0 to 1, so that calibration plays no part.

    Rounding makes the clearest answers tie; that share, `tied`, ties on both sides, or the side with more rounding
    would gain.
    """
    rank = np.searchsorted(ranked, side.decisiveness, side="right") / len(ranked)  # NaN ranks last
    return np.where(rank > 1 - tied + 1e-12, 1, rank)


@dataclass(frozen=True)
class CreditScale:
    """The probability of the right label, on a scale that no change of temperature can move.

    A narrow win or loss earns about a half, and a clear one 1 or 0.
    """

    ranked: list[Floats]  # each side's own decisiveness
    tied: float
    span: float

    def ranks(self, *sides: Side) -> list[Floats]:
        return [_ranks(side, ranked, self.tied) for side, ranked in zip(sides, self.ranked, strict=True)]

    def credits(self, *sides: Side) -> tuple[Floats, Floats]:
        theirs, ours = (
            expit(np.where(side.right, rank, -rank) / self.span)
            for side, rank in zip(sides, self.ranks(*sides), strict=True)
        )
        return theirs, ours


def credit_scale(baseline: Side, candidate: Side) -> CreditScale | None:
    """None if a side has no probabilities, or is so much more or less sure of its wrong answers that credit would
    measure that, and not accuracy.
    """
    sides = baseline, candidate
    shared = np.asarray(baseline.answered.any(axis=0) & candidate.answered.any(axis=0))
    ranked = [_ranked(side, shared) for side in sides]
    if not all(map(len, ranked)):
        return None
    right = np.concatenate([side.right[side.answered & shared] for side in sides])
    span = SPAN_PER_ERROR * float(np.clip(1 - right.mean(), *ERROR_RATES))
    tied = max(float((one > _ROUNDED_TO_ZERO).mean()) for one in ranked)
    scale = CreditScale(ranked, tied, span)
    theirs, ours = scale.ranks(*sides)
    always_wrong = shared & ~baseline.right.any(axis=0) & ~candidate.right.any(axis=0)
    shifts = (mean_over_runs(ours, candidate.answered) - mean_over_runs(theirs, baseline.answered))[always_wrong]
    noise = shifts.std(ddof=1) / math.sqrt(len(shifts)) if len(shifts) > 1 else math.inf
    if abs(shifts.sum()) / max(len(shifts), 1) > MOST_SHIFT_OF_WRONG * span + 1.5 * noise:
        return None
    return scale


def _losses(baseline: Side, candidate: Side) -> tuple[Differences, Differences, Differences]:
    """Of credit, of right answers, and of answers."""
    answered = baseline.answered, candidate.answered
    plain, scale = _differences(baseline.right, candidate.right, *answered), credit_scale(baseline, candidate)
    missed = _differences(*answered, np.ones_like(baseline.answered), np.ones_like(candidate.answered))
    return _differences(*scale.credits(baseline, candidate), *answered) if scale else plain, plain, missed


def _agreement(pairs: list[tuple[Codes, Codes]], width: int) -> Floats:
    if not pairs:
        return np.full(width, np.nan)
    first, second = np.array(pairs).swapaxes(0, 1)
    return mean_over_runs(first == second, (first > 0) & (second > 0))


def _drift(pair: Pair) -> Floats:
    theirs, ours, width = pair.baseline.pick, pair.candidate.pick, len(pair.case)
    if not pair.quick:
        within = _agreement([*combinations(theirs, 2), *combinations(ours, 2)], width)
        return within - _agreement(list(product(theirs, ours)), width)
    if min(len(theirs), len(ours)) < 2:
        return np.full(width, np.nan)
    # Each repeat is set against both first answers. Where those agree the result is 0, so no repeat is needed.
    own = _agreement([*product(theirs[:1], theirs[1:]), *product(ours[:1], ours[1:])], width)
    other = _agreement([*product(ours[:1], theirs[1:]), *product(theirs[:1], ours[1:])], width)
    return np.where(theirs[0] == ours[0], 0, own - other)


def _instability(pair: Pair) -> Floats:
    """On equally many runs, so that the difference is symmetric when nothing changed."""
    runs, width = min(len(pair.baseline.pick), len(pair.candidate.pick)), len(pair.case)
    theirs, ours = (
        _agreement(list(combinations(side.pick[:runs], 2)), width) for side in (pair.baseline, pair.candidate)
    )
    same_at_first = pair.quick & (pair.baseline.pick[0] == pair.candidate.pick[0])
    return np.where(same_at_first, 0, theirs - ours)


def _breakage(pair: Pair) -> tuple[Flags, Floats]:
    """Each pattern of right and wrong that could look broken does so under exactly one way of dealing the runs."""
    theirs, ours = pair.baseline, pair.candidate
    right, cases = np.vstack([theirs.right, ours.right]), len(pair.case_ids)
    could = theirs.answered.all(axis=0) & ours.answered.all(axis=0) & (right.sum(axis=0) == len(theirs.right))
    deals = math.comb(len(right), len(theirs.right))
    if pair.quick:  # the first answers chose the case, so they can only be swapped with each other
        could &= theirs.right[0] != ours.right[0]
        deals = 2 * math.comb(len(right) - 2, len(theirs.right) - 1)
    patterns = {(case, pattern.tobytes()) for case, pattern in zip(pair.case[could], right.T[could], strict=True)}
    ways = np.bincount(np.array([case for case, _ in patterns], np.intp), minlength=cases)
    return np.bincount(pair.case, could & theirs.right.all(axis=0)) > 0, ways / float(deals)


def _steady(pair: Pair) -> Flags:
    varies = np.zeros(len(pair.case), bool)
    for side in (pair.baseline, pair.candidate):
        share = mean_over_runs(side.right, side.answered)
        varies |= (share > 0) & (share < 1)
    repeated = min(len(pair.baseline.pick), len(pair.candidate.pick)) > 1
    steady: Flags = (np.bincount(pair.case, varies) == 0) & repeated
    return steady


def _failed_runs(side: Side, case: Codes) -> Floats:
    return np.asarray(sum(np.bincount(case, picks == FAILED) > 0 for picks in side.pick), float)


def evidence(pair: Pair) -> Evidence:
    measured = slice(1 if pair.quick else None)  # a quick run's repeats are a biased sample
    baseline, candidate, case = pair.baseline.runs(measured), pair.candidate.runs(measured), pair.case
    loss, plain_loss, missed = (_by_case(one, case) for one in _losses(baseline, candidate))
    theirs, ours = (mean_over_runs(side.confidence, ~np.isnan(side.confidence)) for side in (baseline, candidate))
    broken, broken_chance = _breakage(pair)
    return Evidence(
        loss=loss,
        plain_loss=plain_loss,
        missed=missed,
        at_stake=by_case(mean_over_runs(baseline.right, baseline.answered), case),
        held=np.bincount(case, baseline.right.any(axis=0) & candidate.right.any(axis=0)) > 0,
        drift=by_case(_drift(pair), case),
        instability=by_case(_instability(pair), case),
        confidence=by_case(ours - theirs, case),
        broken=broken,
        broken_chance=broken_chance,
        fixed=_breakage(replace(pair, baseline=pair.candidate, candidate=pair.baseline))[0],
        steady=_steady(pair),
        runs=np.full(len(pair.case_ids), len(candidate.pick), float),
        errors=_failed_runs(candidate, case),
        baseline_runs=np.full(len(pair.case_ids), len(baseline.pick), float),
        baseline_errors=_failed_runs(baseline, case),
    )


def concatenated[Part: (Evidence, Differences)](parts: Sequence[Part]) -> Part:
    """Several suites' evidence, end to end."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    fields: list[Any] = [
        concatenated(one) if isinstance(one[0], Differences) else np.concatenate(one) for one in columns
    ]
    return type(parts[0])(*fields)
