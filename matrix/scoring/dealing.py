"""Whether two sides' replies differ more than each side's do among themselves (an energy test, by permutation)."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dgem_matrix.scoring.statistics import Floats

_DEALS = 9_999


class Gap(NamedTuple):
    within: float  # the mean distance between replies of one side
    across: float
    p: float
    by_case: Floats  # across, less within


@cache
def _weights(theirs: int, ours: int) -> tuple[Floats, Floats]:
    """For each way of dealing a case's replies to the sides, the true one first: the pairs within, and across."""
    first, second = np.triu_indices(theirs + ours, 1)
    sides = np.array([np.isin(range(theirs + ours), chosen) for chosen in combinations(range(theirs + ours), theirs)])
    across = sides[:, first] != sides[:, second]
    return ~across / (~across).sum(1, keepdims=True), across / across.sum(1, keepdims=True)


def gap(cases: Sequence[tuple[int, int, Sequence[float]]]) -> Gap:
    """Each case has the sides' numbers of replies, three or more in all, and the distance of each pair of them.

    The draws are seeded, so a run has one verdict.
    """
    within, across = (
        [_weights(theirs, ours)[kind] @ np.array(distances) for theirs, ours, distances in cases] for kind in (0, 1)
    )
    gaps = [far - near for near, far in zip(within, across, strict=True)]
    true, dealt, draw = np.array([one[0] for one in gaps]), np.zeros(_DEALS), np.random.default_rng(0)
    for one in gaps:
        dealt += one[draw.integers(len(one), size=_DEALS)] if np.ptp(one) > 1e-12 else one[0]
    p = (1 + int((dealt >= true.sum() - 1e-9).sum())) / (_DEALS + 1)
    return Gap(fmean(one[0] for one in within), fmean(one[0] for one in across), p, true)
