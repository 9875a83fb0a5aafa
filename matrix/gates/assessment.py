"""Rule v3: is the candidate worse, did cases break, did answers change, did confidence move?

Each question is put to the tier and to each suite, and the first also to each subset. Their significance levels add up
to the false-alarm budget (Bonferroni), so the whole verdict keeps it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.exact import count_p, sign_flip_p
from dgem_matrix.scoring.paired import Evidence, Pair, evidence
from dgem_matrix.scoring.statistics import Floats

# Shares of the budget.
SHARES = {
    "tier": 0.30,
    "suites": 0.25,
    "subsets": 0.10,
    "broken": 0.10,
    "drift": 0.05,
    "instability": 0.05,
    "confidence": 0.05,
    "latency": 0.05,
    "order": 0.05,
}
POWER = 0.8
Sign = Literal["broken", "drift", "instability", "confidence"]


@dataclass(frozen=True)
class Loss:
    """In shares of 1. Negative is a gain."""

    cases: int
    size: float
    margin: float | None  # of the 95% interval; None with one case
    p: float
    alpha: float

    @property
    def beyond_chance(self) -> bool:
        return self.p < self.alpha


@dataclass
class Assessment:
    """Of one suite, or of the tier."""

    loss: Loss
    plain_loss: float  # counting only right and wrong
    detectable: float | None  # the smallest loss that would be blocked four times in five; None if not even all
    blocks: bool
    worse: bool
    subsets: dict[str, Loss] = field(default_factory=dict)  # those with a loss beyond chance
    signs: dict[Sign, float] = field(default_factory=dict)  # what else is beyond chance, and how large it is


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


@dataclass(frozen=True)
class _Scope:
    """A suite, or the tier. An id that several suites ask is one unit, since its answers move together."""

    evidence: Evidence
    unit: Codes

    def units(self, values: Floats) -> Floats:
        return np.bincount(self.unit, np.nan_to_num(values)).astype(float)


def _loss(values: Floats, units: Floats, alpha: float) -> Loss:
    known = _known(values)
    count = len(known)
    if count < 2:
        return Loss(count, float(known.sum()), None, sign_flip_p(units), alpha)
    size = float(known.mean())
    squares = max(float(units @ units) - count * size**2, 0)
    margin = float(stdtrit(count - 1, 0.975)) * math.sqrt(squares / (count - 1) / count)
    return Loss(count, size, margin, sign_flip_p(units), alpha)


def detectable(noise: float, cases: int, alpha: float, least: float) -> float | None:
    """The smallest loss that is blocked with 80% power, when the squared differences of the cases add up to `noise`.

    It takes the loss to be cases that break outright, the hardest kind to prove: even without noise, k of them have a
    p-value of 2^-k.
    """
    z, slack = -float(ndtri(alpha)), float(ndtri(POWER)) * math.sqrt(noise)
    broken = slack + z * z / 2 + z * math.sqrt(z * z / 4 + noise + slack)  # solves k - slack = z sqrt(noise + k)
    share = max(max(broken, -math.log2(alpha)) / max(cases, 1), least + slack / max(cases, 1))
    return share if share <= 1 else None


def _split(alpha: float, groups: Sequence[Floats]) -> list[float]:
    """By each group's share of the squared differences. That ignores their signs, so the tests keep their level."""
    weights = np.array([np.nansum(group**2) for group in groups]) + 1e-12
    return list(map(float, alpha * weights / weights.sum()))


def _signs(scope: _Scope, budget: float, thresholds: Thresholds) -> dict[Sign, float]:
    found: dict[Sign, float] = {}
    broken = int(scope.evidence.broken.sum())
    if count_p(broken, scope.evidence.broken_chance) < budget * SHARES["broken"]:
        found["broken"] = broken
    moves: dict[Sign, tuple[Floats, float]] = {
        "drift": (scope.evidence.drift, thresholds.agreement_margin_pp),
        "instability": (scope.evidence.instability, thresholds.agreement_margin_pp),
        "confidence": (scope.evidence.confidence, thresholds.confidence_shift_pp),
    }
    for sign, (values, points) in moves.items():
        size = float(known.mean()) if len(known := _known(values)) else 0.0
        directions = (1, -1) if sign == "confidence" else (1,)
        for direction in directions:
            alpha = budget * SHARES[sign] / len(directions)
            if direction * size > points / 100 and sign_flip_p(direction * scope.units(values)) < alpha:
                found[sign] = size
    return found


def _assess(scope: _Scope, alpha: float, fail_pp: float, sign_budget: float, thresholds: Thresholds) -> Assessment:
    units = scope.units(scope.evidence.loss)
    loss = _loss(scope.evidence.loss, units, alpha)
    plain = float(np.nansum(scope.evidence.plain_loss)) / max(loss.cases, 1)
    worse = loss.beyond_chance and loss.size >= thresholds.review_drop_pp / 100
    return Assessment(
        loss,
        plain,
        detectable(float(units @ units), loss.cases, alpha, fail_pp / 100),
        blocks=worse and loss.size >= fail_pp / 100 and plain > 1e-12,  # only fewer right answers are blocked
        worse=worse,
        signs=_signs(scope, sign_budget, thresholds),
    )


def assess(pairs: Mapping[str, Pair], thresholds: Thresholds) -> tuple[Assessment, dict[str, Assessment]]:
    """The tier, and each of its suites."""
    budget = thresholds.false_alarm_budget
    found = {name: evidence(pair) for name, pair in pairs.items()}
    alphas = _split(budget * SHARES["suites"], [one.loss for one in found.values()])
    suites = {
        name: _assess(
            _Scope(one, np.arange(len(one.loss))),
            alpha,
            thresholds.suite_drop_pp,
            budget / 2 / len(found),
            thresholds,
        )
        for (name, one), alpha in zip(found.items(), alphas, strict=True)
    }
    subsets = {
        (name, subset): _known(found[name].loss[cases])
        for name in pairs
        for subset, cases in pairs[name].subsets.items()
    }
    shares = _split(budget * SHARES["subsets"], list(subsets.values()))
    for ((name, subset), values), alpha in zip(subsets.items(), shares, strict=True):
        if (loss := _loss(values, values, alpha)).beyond_chance and loss.size >= thresholds.suite_drop_pp / 100:
            suites[name].subsets[subset] = loss
    whole = Evidence(*map(np.concatenate, zip(*(vars(one).values() for one in found.values()), strict=True)))
    _, unit = np.unique([id for pair in pairs.values() for id in pair.case_ids], return_inverse=True)
    tier = _assess(_Scope(whole, unit), budget * SHARES["tier"], thresholds.tier_drop_pp, budget / 2, thresholds)
    return tier, suites
