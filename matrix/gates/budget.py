"""How the false-alarm budget is shared out. The tests' levels add up to it (Bonferroni), so the verdict keeps it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from dgem_matrix.scoring.statistics import Floats

SHARES = {
    "tier": 0.30,
    "suites": 0.15,
    "subsets": 0.15,
    "broken": 0.10,
    "missed": 0.05,
    "drift": 0.05,
    "instability": 0.05,
    "confidence": 0.05,
    "latency": 0.05,
    "order": 0.05,
}
# Beside the budget, for REVIEW only: findings that only a small or very noisy suite could show by chance.
LARGE_LOSS_SHARE, COLLAPSE_SHARE = 2.0, 0.5
EARLY_STOP_SHARE = 0.25  # beside it too: a quick run that stops early would mostly have failed at its end
_BEYOND_DOUBT = 4  # standard deviations


def _shares(alpha: float, weights: Floats, groups: Sequence[Floats]) -> list[float]:
    """A group that has changed beyond doubt, for better or worse, takes nothing from the others."""
    changed = np.array([np.nansum(group) ** 2 > _BEYOND_DOUBT**2 * np.nansum(group**2) for group in groups], bool)
    weights = weights + 1e-12
    return list(map(float, alpha * weights / (weights[~changed].sum() + weights * changed)))


def split(alpha: float, groups: Sequence[Floats]) -> list[float]:
    """A fifth equally, and the rest by the groups' squared differences. Those ignore signs, so each level holds."""
    by_change = _shares(0.8 * alpha, np.array([np.nansum(group**2) for group in groups]), groups)
    return [0.2 * alpha / len(groups) + share for share in by_change]


def split_for_large(alpha: float, groups: Sequence[Floats], large: float) -> list[float]:
    """By the chance that a group's differences, with random signs, would add up to a loss of `large`."""
    reach = [large * np.isfinite(group).sum() / np.sqrt(np.nansum(group**2) + 1e-12) for group in groups]
    return _shares(alpha, ndtr(-np.array(reach)), groups)
