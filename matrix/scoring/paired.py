"""Two targets' answers to one suite, side by side, reduced to one number a case for each question of rule v3."""

import math
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
from scipy.special import expit

from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.statistics import Flags, Floats

# Credit goes from a half to all or nothing over a span of ranks that follows the suite's error rate, kept within these
# bounds. A wider span would average out more noise, but understate a loss; this one understates it by about 3%.
SPAN_PER_ERROR = 0.4
ERROR_RATES = (0.03, 0.25)
_TINY = 1e-300
_ROUNDED_TO_ZERO = 600  # log odds that only _TINY gives


@dataclass(frozen=True)
class Side:
    """Arrays of runs by questions."""

    pick: Codes  # the label that was chosen; 0 where the question was not answered
    right: Flags
    decisiveness: Floats  # the log odds between the right label and its best rival, unsigned; NaN without probabilities
    confidence: Floats  # NaN without probabilities

    @classmethod
    def of(cls, pick: Codes, right: Flags, p_gold: Floats, p_rival: Floats) -> "Side":
        """A probability that was rounded to 0 makes its answer as decisive as any can be."""
        odds = np.maximum(p_gold, _TINY) / np.maximum(p_rival, _TINY)
        return cls(pick, right, np.abs(np.log(odds)), np.maximum(p_gold, p_rival))

    @property
    def answered(self) -> Flags:
        return np.greater(self.pick, 0)

    def runs(self, chosen: slice) -> "Side":
        return Side(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class Pair:
    baseline: Side
    candidate: Side
    case: Codes  # of each question, counted from 0
    case_ids: list[str]
    subsets: dict[str, Codes] = field(default_factory=dict)  # the cases of each
    quick: bool = False  # later runs hold only the cases whose first answers differed


@dataclass(frozen=True)
class Evidence:
    """By case. A positive number speaks against the candidate; NaN is no evidence."""

    loss: Floats  # of credit for the right answer
    plain_loss: Floats  # of right answers
    drift: Floats  # agreement within targets, less agreement across them
    instability: Floats  # the baseline's agreement with itself, less the candidate's
    confidence: Floats  # the candidate's, less the baseline's
    broken: Flags  # right in every run of the baseline and wrong in every run of the candidate
    broken_chance: Floats  # of that, if the runs had been dealt to the targets at random


def mean_over_runs(values: Floats | Flags, known: Flags) -> Floats:
    counts = known.sum(axis=0)
    means: Floats = np.where(known, values, 0).sum(axis=0) / np.where(counts, counts, np.nan)
    return means


def by_case(values: Floats, case: Codes) -> Floats:
    known = ~np.isnan(values)
    counts = np.bincount(case, known)
    means: Floats = np.bincount(case, np.where(known, values, 0)) / np.where(counts, counts, np.nan)
    return means


def _ranked(side: Side, among: Flags) -> Floats:
    return np.sort(side.decisiveness[side.answered & among & ~np.isnan(side.decisiveness)])


def credit(side: Side, ranked: Floats, span: float, tied: float) -> Floats:
    """For each answer, the probability of the right label on a scale that no change of temperature can move.

    A narrow win or loss earns about a half, and a clear one 1 or 0. How narrow is read from the answer's rank among
    this side's own, so calibration plays no part. Rounding makes the clearest answers tie; that share, `tied`, ties
    on both sides, or the side with more rounding would gain.
    """
    rank = np.searchsorted(ranked, side.decisiveness, side="right") / len(ranked)  # NaN ranks last
    rank[rank > 1 - tied + 1e-12] = 1
    credits: Floats = expit(np.where(side.right, rank, -rank) / span)
    return credits


def _losses(baseline: Side, candidate: Side) -> tuple[Floats, Floats]:
    """A question that only the candidate never answered is lost."""
    shared = np.asarray(baseline.answered.any(axis=0) & candidate.answered.any(axis=0))

    def loss(theirs: Floats | Flags, ours: Floats | Flags) -> Floats:
        return mean_over_runs(theirs, baseline.answered) - np.nan_to_num(mean_over_runs(ours, candidate.answered))

    plain = loss(baseline.right, candidate.right)
    theirs, ours = _ranked(baseline, shared), _ranked(candidate, shared)
    if not (len(theirs) and len(ours)):
        return plain, plain
    right = np.concatenate([side.right[side.answered & shared] for side in (baseline, candidate)])
    span = SPAN_PER_ERROR * float(np.clip(1 - right.sum() / max(len(right), 1), *ERROR_RATES))
    tied = max(float((ranked > _ROUNDED_TO_ZERO).mean()) for ranked in (theirs, ours))
    return loss(credit(baseline, theirs, span, tied), credit(candidate, ours, span, tied)), plain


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


def evidence(pair: Pair) -> Evidence:
    measured = slice(1 if pair.quick else None)  # a quick run's repeats are a biased sample
    baseline, candidate = pair.baseline.runs(measured), pair.candidate.runs(measured)
    theirs, ours = (mean_over_runs(side.confidence, ~np.isnan(side.confidence)) for side in (baseline, candidate))
    by_question = (*_losses(baseline, candidate), _drift(pair), _instability(pair), ours - theirs)
    loss, plain, drift, instability, confidence = (by_case(values, pair.case) for values in by_question)
    return Evidence(loss, plain, drift, instability, confidence, *_breakage(pair))
