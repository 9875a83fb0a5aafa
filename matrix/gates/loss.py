"""One measured loss: its size, its test, and an interval that agrees with the test."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.exact import sign_flip_p
from dgem_matrix.scoring.paired import Differences

POWER = 0.8
_BOUND = 0.95  # the confidence of `Loss.could_be`


@dataclass(frozen=True)
class Limits:
    """When a loss counts. Sizes are shares of 1."""

    alpha: float
    review: float  # the least loss that is REVIEW if beyond chance
    block: float  # the least that is FAIL
    large: float = math.inf
    alpha_if_large: float = 0.0  # enough for REVIEW
    doubt: float = math.inf  # a large loss that is not proved is REVIEW if it could be this large
    alpha_for_review: float = 0.0  # whatever the size


@dataclass(frozen=True)
class Loss:
    """In shares of 1. Negative is a gain."""

    cases: int
    size: float
    squares: float  # the sum of the units' squared differences
    p: float
    limits: Limits

    @property
    def is_large(self) -> bool:
        return self.size >= self.limits.large - 1e-12

    @property
    def alpha(self) -> float:
        """The level at which it is REVIEW."""
        limits = self.limits
        return max(limits.alpha, limits.alpha_for_review, limits.alpha_if_large if self.is_large else 0)

    @property
    def worse(self) -> bool:
        return self.p < self.alpha and self.size >= self.limits.review

    @property
    def blocks(self) -> bool:
        return self.worse and self.p < self.limits.alpha and self.size >= self.limits.block

    @property
    def unresolved(self) -> bool:
        """Large, and on too few cases to be either proved or put down to noise."""
        return not self.worse and self.is_large and self.could_be >= self.limits.doubt

    @property
    def standard_error(self) -> float:
        """With one case added that went either way (Agresti and Min 2005), so that few cases never look certain."""
        return math.sqrt(max(self.squares - self.cases * self.size**2, 0) + 1) / max(self.cases, 1)

    @property
    def could_be(self) -> float:
        return min(self.size + float(ndtri(_BOUND)) * self.standard_error, 1)

    @property
    def margin(self) -> float:
        """Of an interval at the test's own level. The test is exact, so it decides whether the interval holds 0."""
        z = -float(ndtri(self.alpha))
        if self.worse:
            return min(z * self.standard_error, self.size * z / -float(ndtri(max(self.p, 1e-300))))
        return max(z * self.standard_error, self.size)

    @property
    def detectable(self) -> float | None:
        return detectable(self.squares, self.cases, self.limits.alpha, self.limits.block)


def measure(differences: Differences, limits: Limits, unit: Codes | None = None) -> Loss:
    """Cases with the same `unit` move together.

    Flipping signs needs differences that are symmetric when nothing changed. Between unequal numbers of runs they are
    skewed, so the loss must then also stand out from what dealing the runs at random gives.
    """
    known = ~np.isnan(differences.values)
    values, variances = differences.values[known], differences.variances[known]
    units = values if unit is None else np.bincount(unit[known], values).astype(float)
    p = sign_flip_p(units)
    if np.nansum(variances) > 0:
        dealt = np.where(np.isnan(variances), values**2, variances)
        p = max(p, float(ndtr(-values.sum() / math.sqrt(dealt.sum()))))
    return Loss(len(values), float(values.sum()) / max(len(values), 1), float(units @ units), p, limits)


def detectable(noise: float, cases: int, alpha: float, least: float) -> float | None:
    """The smallest loss that is blocked with 80% power, when the squared differences of the cases add up to `noise`.

    It takes the loss to be cases that break outright, the hardest kind to prove: even without noise, k of them have a
    p-value of 2^-k.
    """
    z, slack = -float(ndtri(alpha)), float(ndtri(POWER)) * math.sqrt(noise)
    broken = slack + z * z / 2 + z * math.sqrt(z * z / 4 + noise + slack)  # solves k - slack = z sqrt(noise + k)
    share = max(max(broken, -math.log2(alpha)) / max(cases, 1), least + slack / max(cases, 1))
    return share if share <= 1 else None
