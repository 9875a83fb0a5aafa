"""Comparing runs of one suite, over the ids that both answered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dgem_matrix.scoring.statistics import mcnemar_p, mean_of_known

Codes = NDArray[np.int64]  # a number for each id; 0 where the run did not answer it


@dataclass(frozen=True)
class Comparison:
    agreement: float | None  # None if the two sides answered no id in common
    only_candidate: int  # answers that only this side got right, summed over pairs of runs
    only_baseline: int
    p: float


def _aligned(sides: list[pl.DataFrame], column: str) -> list[list[Codes]]:
    """For each side, for each of its runs in order, the column's values as codes that all sides share."""
    rows = pl.concat(
        side.select("run", "id", "answered", column).filter("answered").with_columns(side=pl.lit(number))
        for number, side in enumerate(sides)
    ).select(
        "side",
        "run",
        place=pl.col("id").fill_null("").rank("dense"),
        code=pl.col(column).cast(pl.String).fill_null("").rank("dense"),
    )
    width = rows["place"].n_unique() + 1
    runs: list[list[Codes]] = [[] for _ in sides]
    for (side, _), run in sorted(rows.partition_by("side", "run", as_dict=True).items()):
        codes = np.zeros(width, np.int64)
        codes[run["place"].to_numpy()] = run["code"].to_numpy()
        runs[side].append(codes)
    return runs


def _agreement(first: Codes, second: Codes) -> float | None:
    shared = (first > 0) & (second > 0)
    return float((first == second)[shared].mean()) if shared.any() else None


def within_runs(runs: Iterable[Codes]) -> float | None:
    """Mean agreement over all pairs of one target's runs. None with fewer than two runs that share an answer."""
    return mean_of_known(_agreement(*pair) for pair in combinations(runs, 2))


def within(rows: pl.DataFrame) -> float | None:
    return within_runs(*_aligned([rows], "actual"))


def compare_runs(picks: Sequence[Iterable[Codes]], marks: Sequence[Iterable[Codes]]) -> Comparison:
    """Mean agreement over all pairs of runs, and McNemar's test on the i-th run of each side (surplus runs unused).

    Each argument holds the candidate's runs, then the baseline's. A right answer has a higher mark than a wrong one.
    """
    agreement = mean_of_known(_agreement(*pair) for pair in product(*picks))
    gained = lost = 0
    for first, second in zip(*marks, strict=False):
        change = (first - second)[(first > 0) & (second > 0)]
        gained += int((change > 0).sum())
        lost += int((change < 0).sum())
    return Comparison(agreement, gained, lost, mcnemar_p(gained, lost))


def compare(candidate: pl.DataFrame, baseline: pl.DataFrame) -> Comparison:
    return compare_runs(*(_aligned([candidate, baseline], column) for column in ("actual", "accurate")))
