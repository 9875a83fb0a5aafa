"""How much of a model's miscalibration one temperature would remove."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from dgem_matrix.scoring.statistics import PROBABILITY_FLOOR, Bin, Floats, calibration_error, reliability

FOLDS = 5
MIN_ROWS = 20
# 0.50 to 5.00 in the order that settles ties: nearest 1 first, then the smaller.
GRID = np.array(sorted(range(10, 101), key=lambda step: (abs(step - 20), step))) / 20


@dataclass(frozen=True)
class HeldOut:
    ece_raw: float | None
    ece_heldout: float | None
    nll_raw: float
    nll_heldout: float
    temperatures: list[float]
    n: int
    bins: list[Bin]  # at the held-out temperatures

    @property
    def figures(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "bins"}


def fold_of(key: str) -> int:
    return int.from_bytes(hashlib.sha1(key.encode(), usedforsecurity=False).digest()) % FOLDS


def held_out(rows: pl.DataFrame) -> HeldOut | None:
    """Temperature scaling (Guo et al. 2017), each fold of cases scored at the temperature fitted on the other four.

    Only rows whose probabilities hold the right label count; None with fewer than 20 of them. A fold that holds every
    row has nothing to be fitted on, and keeps a temperature of 1.
    """
    rows = rows.filter(pl.col("labels").list.contains(pl.col("expected")))
    if rows.height < MIN_ROWS:
        return None
    folds = np.array([fold_of(key) for key in rows.select(pl.coalesce("case", "id", pl.lit(""))).to_series()])
    sizes = rows["labels"].list.len().to_numpy().astype(np.intp)
    starts = np.cumsum(sizes) - sizes
    options = rows.select("labels", "probabilities", "expected").explode("labels", "probabilities")
    gold = np.flatnonzero((options["labels"] == options["expected"]).to_numpy())
    right = gold == starts + rows["probabilities"].list.arg_max().to_numpy()
    logits = np.log(np.maximum(options["probabilities"].to_numpy(), PROBABILITY_FLOOR))
    logits -= np.repeat(np.maximum.reduceat(logits, starts), sizes)
    scratch = np.empty_like(logits)

    def tempered(inverse: float | Floats) -> tuple[Floats, Floats]:
        """Each row's confidence and NLL at 1/T."""
        weights = np.exp(np.multiply(logits, inverse, out=scratch), out=scratch)
        top = 1 / np.add.reduceat(weights, starts)
        return top, -np.log(np.maximum(weights[gold] * top, PROBABILITY_FLOOR))

    losses = np.array([np.bincount(folds, tempered(1 / temperature)[1], FOLDS) for temperature in GRID])
    best = GRID[[np.delete(losses, fold, axis=1).sum(axis=1).argmin() for fold in range(FOLDS)]]
    confidence, nll = tempered(np.repeat(1 / best[folds], sizes))
    return HeldOut(
        ece_raw=calibration_error(rows["probabilities"].list.max().to_numpy(), right),
        ece_heldout=calibration_error(confidence, right),
        nll_raw=float(tempered(1.0)[1].mean()),
        nll_heldout=float(nll.mean()),
        temperatures=best.tolist(),
        n=rows.height,
        bins=reliability(confidence, right),
    )
