"""One-sided tests whose p-values hold for small samples. None draws random numbers, so a run has one verdict."""

import math

import numpy as np
from scipy.special import bdtrc, ndtr

from dgem_matrix.scoring.statistics import Floats

_GRID = 32  # steps from 0 to the largest difference
_ALWAYS_EXACT, _MOST_EXACT = 20, 400
_NEVER_SIGNIFICANT = 1.5  # standard deviations


def sign_flip_p(differences: Floats) -> float:
    """The chance of so large a sum if each difference were as likely negative as positive (Fisher 1935).

    Differences are rounded to 1/32 of the largest and their signs counted exactly; those that round to 0 enter as a
    normal term, with a continuity correction. With over 400 left (20 if the sum is too small to matter), the whole is
    taken as normal. 1 if every difference is 0.
    """
    spread = math.sqrt(differences @ differences)
    if spread < 1e-9:
        return 1.0
    scaled = differences * (_GRID / np.abs(differences).max())
    steps = np.rint(scaled).astype(np.intp)
    counted, small = steps[steps != 0], scaled[steps == 0]
    z = differences.sum() / spread
    if len(counted) > (_MOST_EXACT if z > _NEVER_SIGNIFICANT else _ALWAYS_EXACT):
        return float(ndtr(-z))
    total = int(np.abs(counted).sum())
    chances = np.zeros(total + 1)  # of each sum of the positive ones
    chances[0], reach = 1.0, 1
    for step in np.sort(np.abs(counted)):
        chances[:reach] /= 2
        chances[step : reach + step] += chances[:reach].copy()
        reach += step
    excess = 2 * np.arange(total + 1) - total - counted.sum()
    if (variance := small @ small) < 1e-18:
        return float(chances @ (excess >= 0))
    return float(chances @ ndtr((excess - small.sum() + np.abs(small).max()) / math.sqrt(variance)))


def count_p(hits: int, chances: Floats) -> float:
    """The chance of `hits` or more among independent events. The binomial at their mean bounds it (Hoeffding 1956)."""
    possible = chances[chances > 0]
    return float(bdtrc(hits - 1, len(possible), possible.mean())) if hits else 1.0
