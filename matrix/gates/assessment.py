"""Rule v3: is the candidate worse, does it answer less, did cases break, did answers change, did confidence move?

Each question is put to the tier and to each suite, and the first also to each subset.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.budget import COLLAPSE_SHARE, LARGE_LOSS_SHARE, SHARES, split, split_for_large
from dgem_matrix.gates.loss import Limits, Loss, measure
from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.exact import count_p, sign_flip_p
from dgem_matrix.scoring.paired import Differences, Evidence, Pair, concatenated, evidence
from dgem_matrix.scoring.statistics import Floats

Sign = Literal["broken", "drift", "instability", "confidence"]

_CREDIT_SHARE, _PLAIN_SHARE = 0.9, 0.25  # of a level, when both are tested; their false alarms overlap
_ONCE_WORSE = 0.025  # a suite's level when the tier is worse, since its verdict can then raise no false alarm
_IF_STEADY = 0.051  # one case that breaks in three runs a side
_LOPSIDED = 0.1  # the level at which more cases broke than were fixed
_ERRORS_ALPHA, _ERRORS_RATIO, _FEWEST_ERRORS = 0.005, 10, 3
_CROWDED_ALPHA = 0.002


@dataclass
class Assessment:
    """Of one suite, or of the tier."""

    loss: Loss
    plain_loss: float  # counting only right and wrong
    detectable: float | None  # the smallest loss that would be blocked four times in five; None if not even all
    blocks: bool
    missed: Loss  # of answers
    failing: Literal["blocks", "review"] | None  # errors that are the candidate's alone
    uncompared: float | None  # the share of cases that lack one side's answer, if it is too large
    blind: bool  # the baseline has so few right answers that losing them all would go unnoticed
    subsets: dict[str, Loss] = field(default_factory=dict)  # those with a loss beyond chance
    signs: dict[Sign, float] = field(default_factory=dict)  # what else is beyond chance, and how large it is

    @property
    def answers_less(self) -> bool:
        return self.missed.worse or self.failing is not None


@dataclass(frozen=True)
class _Scope:
    """A suite, or the tier, with its part of the budget."""

    evidence: Evidence
    limits: Limits
    budget: float  # for the questions other than the first
    unit: Codes | None = None

    @property
    def is_tier(self) -> bool:
        return self.unit is not None

    def units(self, values: Floats) -> Floats:
        values = np.nan_to_num(values)
        return values if self.unit is None else np.bincount(self.unit, values).astype(float)


def _loss(credit: Differences, plain: Differences, limits: Limits, unit: Codes | None = None) -> Loss:
    """Credit is the steadier measure, but a loss of right answers counts whatever the probabilities say."""
    if np.array_equal(credit.values, plain.values, equal_nan=True):
        return measure(plain, limits, unit)
    losses = (
        measure(one, replace(limits, alpha=share * limits.alpha, alpha_if_large=share * limits.alpha_if_large), unit)
        for one, share in ((credit, _CREDIT_SHARE), (plain, _PLAIN_SHARE))
    )
    return max(losses, key=lambda loss: (loss.blocks, loss.worse))


def _broke(scope: _Scope, least: float) -> bool:
    """Any harmless change flips a few borderline cases each way, so chance is not all that they must exceed."""
    found = scope.evidence
    broken, fixed = int(found.broken.sum()), int(found.fixed.sum())
    share, p = broken / len(found.broken), count_p(broken, found.broken_chance)
    if found.steady.all() and p < _IF_STEADY and share >= (least if scope.is_tier else scope.limits.large):
        return True
    lopsided = scope.is_tier and count_p(broken, np.full(broken + fixed, 0.5)) < _LOPSIDED
    return p < scope.budget * SHARES["broken"] and (share >= least or lopsided)


def _signs(scope: _Scope, thresholds: Thresholds) -> dict[Sign, float]:
    found: dict[Sign, float] = (
        {"broken": int(scope.evidence.broken.sum())} if _broke(scope, thresholds.tier_drop_pp / 100) else {}
    )
    moves: dict[Sign, tuple[Floats, float]] = {
        "drift": (scope.evidence.drift, thresholds.agreement_margin_pp),
        "instability": (scope.evidence.instability, thresholds.agreement_margin_pp),
        "confidence": (scope.evidence.confidence, thresholds.confidence_shift_pp),
    }
    for sign, (values, points) in moves.items():
        size = float(np.nansum(values)) / max(int(np.isfinite(values).sum()), 1)
        directions = (1, -1) if sign == "confidence" else (1,)
        for direction in directions:
            alpha = scope.budget * SHARES[sign] / len(directions)
            if direction * size > points / 100 and sign_flip_p(direction * scope.units(values)) < alpha:
                found[sign] = size
    return found


def _failing(found: Evidence, whole: Evidence, missed: Loss, large: float) -> Literal["blocks", "review"] | None:
    """An error has outlasted every retry, so beside a baseline with next to none, each run's error is evidence."""
    ours, theirs = int(found.errors.sum()), int(found.baseline_errors.sum())
    chance = found.runs.sum() / (found.runs.sum() + found.baseline_runs.sum())
    their_rate = max((one.baseline_errors / one.baseline_runs).mean() for one in (found, whole))
    if ours < _FEWEST_ERRORS or (found.errors / found.runs).mean() < _ERRORS_RATIO * their_rate:
        return None
    is_large = missed.size >= large - 1e-12
    if count_p(ours, np.full(ours + theirs, chance)) < _ERRORS_ALPHA:
        return "blocks" if is_large else "review"
    return "review" if is_large else None


def _uncompared(found: Evidence, whole: Evidence, most: float) -> float | None:
    """One suite of several must also stand out, or random losses would now and then crowd in a small one."""
    lacking, usual = np.isnan(found.plain_loss.values), np.isnan(whole.plain_loss.values).mean()
    stands_out = usual > most or count_p(int(lacking.sum()), np.full(len(lacking), usual)) < _CROWDED_ALPHA
    return float(lacking.mean()) if lacking.mean() > most and stands_out else None


def _assess(scope: _Scope, whole: Evidence, thresholds: Thresholds) -> Assessment:
    found, limits = scope.evidence, scope.limits
    loss = _loss(found.loss, found.plain_loss, limits, scope.unit)
    plain = float(np.nansum(found.plain_loss.values)) / max(loss.cases, 1)
    missed = measure(found.missed, Limits(scope.budget * SHARES["missed"], limits.review, limits.block), scope.unit)
    total = measure(Differences(found.at_stake, np.full(len(found.at_stake), np.nan)), limits, scope.unit)
    return Assessment(
        loss=loss,
        plain_loss=plain,
        detectable=loss.detectable if (loss.detectable or 1) <= total.size else None,
        blocks=loss.blocks and plain > 1e-12,  # only fewer right answers are blocked
        missed=missed,
        failing=_failing(found, whole, missed, limits.large),
        uncompared=_uncompared(found, whole, thresholds.uncompared_pp / 100),
        blind=scope.is_tier and not (total.worse or total.unresolved),
        signs=_signs(scope, thresholds),
    )


def _limits(thresholds: Thresholds, alpha: float, alpha_if_large: float, block_pp: float) -> Limits:
    review, block, large, doubt = (
        points / 100
        for points in (thresholds.review_drop_pp, block_pp, thresholds.large_drop_pp, thresholds.doubt_drop_pp)
    )
    return Limits(alpha, review, block, large, alpha_if_large, doubt)


def _tier_units(pairs: Mapping[str, Pair]) -> Codes:
    """An id or a request that several suites ask is one unit, since its answers move together."""
    first_id: dict[str, str] = {}
    ids = [
        first_id.setdefault(request, id)
        for pair in pairs.values()
        for id, request in zip(pair.case_ids, pair.requests or pair.case_ids, strict=True)
    ]
    return np.unique(ids, return_inverse=True)[1]


def _weak_subsets(
    pairs: Mapping[str, Pair], found: Mapping[str, Evidence], thresholds: Thresholds
) -> dict[tuple[str, str], Loss]:
    """A subset with no case that both sides get right is rare unless it collapsed, so it has a budget of its own."""
    subsets = {
        (name, subset): (found[name].loss.take(cases), found[name].plain_loss.take(cases))
        for name in pairs
        for subset, cases in pairs[name].subsets.items()
    }
    alphas = dict.fromkeys(subsets, 0.0)
    unheld = [(name, subset) for name, subset in subsets if not found[name].held[pairs[name].subsets[subset]].any()]
    for keys, share in ((list(subsets), SHARES["subsets"]), (unheld, COLLAPSE_SHARE)):
        shares = split(thresholds.false_alarm_budget * share, [subsets[key][0].values for key in keys])
        alphas |= {key: alphas[key] + alpha for key, alpha in zip(keys, shares, strict=True)}
    losses = {
        key: _loss(*differences, Limits(alphas[key], thresholds.suite_drop_pp / 100, np.inf))
        for key, differences in subsets.items()
    }
    return {key: loss for key, loss in losses.items() if loss.worse}


def assess(pairs: Mapping[str, Pair], thresholds: Thresholds) -> tuple[Assessment, dict[str, Assessment]]:
    """The tier, and each of its suites."""
    budget = thresholds.false_alarm_budget
    found = {name: evidence(pair) for name, pair in pairs.items()}
    whole = concatenated(list(found.values()))
    limits = _limits(thresholds, budget * SHARES["tier"], budget * LARGE_LOSS_SHARE, thresholds.tier_drop_pp)
    tier = _assess(_Scope(whole, limits, budget / 2, _tier_units(pairs)), whole, thresholds)

    alphas = split(budget * SHARES["suites"], [one.loss.values for one in found.values()])
    if_large = split_for_large(limits.alpha_if_large / 4, [one.loss.values for one in found.values()], limits.large)
    suites = {}
    for (name, one), alpha, alpha_if_large in zip(found.items(), alphas, if_large, strict=True):
        own = _limits(thresholds, alpha, alpha_if_large, thresholds.suite_drop_pp)
        if len(found) == 1:  # the tier's test again
            own = replace(limits, block=own.block)
        elif tier.loss.worse:
            own = replace(own, alpha_for_review=_ONCE_WORSE)
        suites[name] = _assess(_Scope(one, own, budget / 2 / len(found)), whole, thresholds)
    for (name, subset), loss in _weak_subsets(pairs, found, thresholds).items():
        suites[name].subsets[subset] = loss
    return tier, suites
