"""Reliability diagrams: accuracy by confidence, as answered and after the held-out temperature."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from dgem_matrix.reports.html.plots import series
from dgem_matrix.scoring.metrics import SuiteScores
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.statistics import PROBABILITY_FLOOR, Bin, reliability
from dgem_matrix.scoring.temperature import fold_of


@dataclass(frozen=True)
class Curve:
    series: int
    bins: list[Bin]


def held_out_bins(suite: SuiteScores) -> list[Bin]:
    """The first run, with each case at the temperature that was fitted without its fold."""
    if suite.heldout is None:
        return []
    rows = suite.rows.filter(pl.col("labels").list.contains(pl.col("expected")), run=suite.runs[0].run)
    folds = [fold_of(key) for key in rows.select(pl.coalesce("case", "id", pl.lit(""))).to_series()]
    shares = pl.col("probabilities")
    sizes = rows["probabilities"].list.len().to_numpy().astype(np.intp)
    inverse = np.repeat(1 / np.array(suite.heldout.temperatures)[folds], sizes)
    weights = np.maximum(rows["probabilities"].explode().to_numpy(), PROBABILITY_FLOOR) ** inverse
    starts = np.cumsum(sizes) - sizes
    right = rows.select(pl.col("labels").list.get(shares.list.arg_max()) == pl.col("expected")).to_series()
    return reliability(np.maximum.reduceat(weights, starts) / np.add.reduceat(weights, starts), right.to_numpy())


def diagrams(scores: RunScores) -> dict[str, dict[str, list[Curve]]]:
    """By suite, then by panel."""
    found: dict[str, dict[str, list[Curve]]] = {}
    for name in scores.matrix.suites:
        for target, suite in scores.of_suite(name).items():
            for panel, bins in (("raw", suite.reliability), ("held out", held_out_bins(suite))):
                if filled := [one for one in bins if one.count]:
                    found.setdefault(name, {}).setdefault(panel, []).append(Curve(series(scores)[target], filled))
    return found
