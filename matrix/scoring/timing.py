"""Whether a difference in speed is more than the run's own timing noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from dgem_matrix.scoring.exact import count_p

BLOCKS = 8


def slower_p(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The sign test that our requests take longer. Targets took turns, so the i-th of each is a pair."""
    pairs = list(zip(ours, theirs, strict=False))
    return count_p(sum(mine > other for mine, other in pairs), np.full(len(pairs), 0.5))


def busier_p(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Welch's test that we take longer under a fixed load, which is lower throughput (Little's law).

    Requests in flight together are slow together, so the units are the means of 8 consecutive blocks.
    """
    sides = np.log(
        [[block.mean() + 1e-9 for block in np.array_split(np.array(side), BLOCKS)] for side in (ours, theirs)]
    )
    variances = sides.var(axis=1, ddof=1) / BLOCKS + 1e-18
    freedom = (BLOCKS - 1) * variances.sum() ** 2 / (variances**2).sum()
    return float(stdtr(freedom, (sides[1].mean() - sides[0].mean()) / np.sqrt(variances.sum())))
