"""Statistics on plain arrays. Too little data gives None, never 0."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

BINS = 10
PROBABILITY_FLOOR = 1e-6


@dataclass(frozen=True)
class Bin:
    lo: float
    hi: float
    count: int
    share: float
    conf: float | None
    acc: float | None


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def reliability(confidence: Floats, right: Flags) -> list[Bin]:
    """Ten equal-width bins, empty ones included. An edge belongs to the bin above it, and 1.0 to the last."""
    index = np.clip(np.floor(confidence * BINS), 0, BINS - 1).astype(np.intp)
    counts, sums, hits = (np.bincount(index, weights, BINS).tolist() for weights in (None, confidence, right))
    return [
        Bin(i / BINS, (i + 1) / BINS, int(n), n / len(index), sums[i] / n, hits[i] / n)
        if n
        else Bin(i / BINS, (i + 1) / BINS, 0, 0.0, None, None)
        for i, n in enumerate(counts)
    ]


def calibration_error(confidence: Floats, right: Flags) -> float | None:
    """Expected calibration error (Naeini et al. 2015) over the bins of `reliability`. None without rows."""
    bins = reliability(confidence, right)
    gaps = [one.share * abs(one.acc - one.conf) for one in bins if one.acc is not None and one.conf is not None]
    return sum(gaps) if gaps else None


def auroc(confidence: Floats, right: Flags) -> float | None:
    """The Mann-Whitney statistic of right against wrong rows, ties at their mean rank. None if either is empty."""
    positives = int(right.sum())
    negatives = len(right) - positives
    if not positives or not negatives:
        return None
    _, group, sizes = np.unique(confidence, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(sizes) - (sizes - 1) / 2)[group]
    return float(ranks[right].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def mcnemar_p(only_first: int, only_second: int) -> float:
    """McNemar's exact two-sided test (1947): twice the smaller binomial tail. 1 without discordant pairs."""
    fewer, more = sorted((only_first, only_second))
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0
