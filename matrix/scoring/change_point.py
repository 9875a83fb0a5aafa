"""Whether accuracy has stepped down at some point in a series of runs against one reference.

The likelihood ratio is maximised over the day of the step. The reference's runs are the
first of the series, so its own error counts, and shrinks as sound days follow.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgem_matrix.scoring.statistics import Floats

LIMIT = 3.3  # standard errors
_DOUBT = 2.0  # standard errors: a loss that was certain is not called off above this
_CLIP = 3.0  # standard deviations: one bad day is for that day's gate
_LEAST_SPREAD = 0.5  # answers
_LEAST_LOSS = 0.005


class Day(NamedTuple):
    change: float  # right answers a run, beside the reference's mean on the same cases
    answers: int
    runs: int
    flips: float  # answers that turned right or wrong between two successive runs


class StepDown(NamedTuple):
    first: int  # the index of the first day after the step
    loss: float  # as a share of the answers
    score: float

    @property
    def is_certain(self) -> bool:
        return self.score >= LIMIT and self.loss >= _LEAST_LOSS

    @property
    def is_likely(self) -> bool:
        return self.score >= _DOUBT


def _spread(changes: Floats, runs: Floats, flips: Floats) -> float:
    """Of one run. Both estimates use successive runs only, which a step hardly touches."""
    by_case = (flips.sum() + 1) / len(flips) / 2
    by_day = (np.diff(changes) ** 2 / (1 / runs[1:] + 1 / runs[:-1])).clip(max=9 * max(by_case, 1))
    return math.sqrt(max(by_case, by_day.mean() if len(by_day) >= 10 else 0, _LEAST_SPREAD**2))


def step_down(days: Sequence[Day], pinned_runs: int) -> StepDown:
    """The likeliest one."""
    changes, answers, runs, flips = np.array(days, float).T
    spread = _spread(changes, runs, flips)
    kept = changes.clip(min=-_CLIP * spread / np.sqrt(runs)) * runs
    sum_after, runs_after = (values[::-1].cumsum()[::-1] for values in (kept, runs))
    sum_before, runs_before = kept.sum() - sum_after, pinned_runs + runs.sum() - runs_after
    scores = (sum_before / runs_before - sum_after / runs_after) / (spread * np.sqrt(1 / runs_before + 1 / runs_after))
    first = int(scores.argmax())
    loss = sum_before[first] / runs_before[first] - np.average(changes[first:], weights=runs[first:])
    return StepDown(first, float(loss / answers[first:].mean()), float(scores[first]))


def step_back(days: Sequence[Day], first: int) -> int | None:
    """The day on which a loss that began on `first` was for certain made good, by two thirds or more."""
    changes, _, runs, flips = np.array(days, float).T
    level = np.average(changes[:first], weights=runs[:first]) if first else 0
    sum_low, runs_low = (values[first:].cumsum()[:-1] for values in (changes * runs, runs))
    runs_after = runs[first:].sum() - runs_low
    low, after = sum_low / runs_low, ((changes * runs)[first:].sum() - sum_low) / runs_after
    scores = (after - low) / (_spread(changes, runs, flips) * np.sqrt(1 / runs_low + 1 / runs_after))
    scores[after - low < 2 / 3 * (level - low)] = 0
    return first + 1 + int(scores.argmax()) if (scores >= LIMIT).any() else None
