"""A model's habits that accuracy hides. They are reported, and never gated."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class OutOfScope:
    in_scope_called_out: float | None
    recall: float | None


@dataclass(frozen=True)
class YesBias:
    f1: float | None
    always_yes_f1: float | None
    recall: float | None
    predicted_yes: float | None
    gold_yes: float | None


@dataclass(frozen=True)
class Coupling:
    """Cases whose questions all got the same answer."""

    by_run: list[int]
    gold: int
    cases: int


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def out_of_scope(rows: pl.DataFrame) -> OutOfScope:
    """Over all runs of a suite with the subsets `in` and `oos`."""
    inside, outside = (rows.filter("answered", subset=subset) for subset in ("in", "oos"))
    catch_all = rows.filter(subset="oos")["expected"].unique().to_list()
    called_out = inside["actual"].is_in(catch_all).sum()
    return OutOfScope(_share(int(called_out), inside.height), _share(int(outside["accurate"].sum()), outside.height))


def yes_bias(rows: pl.DataFrame) -> YesBias:
    """Over all runs, with `yes` as the positive class."""
    rows = rows.filter("answered", pl.col("expected").is_in(["yes", "no"]))
    said, gold = (rows.filter(pl.col(column) == "yes").height for column in ("actual", "expected"))
    hits, total = rows.filter(actual="yes", expected="yes").height, rows.height
    shares = (2 * hits, said + gold), (2 * gold, gold + total), (hits, gold), (said, total), (gold, total)
    return YesBias(*(_share(part, whole) for part, whole in shares))


def coupling(rows: pl.DataFrame) -> Coupling:
    case = pl.coalesce("case", pl.col("id").str.split("/").list.first())
    cases = rows.group_by("run", case).agg(
        same=pl.col("answered").all() & (pl.len() > 1) & (pl.col("actual").n_unique() == 1),
        gold=(pl.len() > 1) & (pl.col("expected").n_unique() == 1),
    )
    runs = cases.group_by("run").agg(pl.col("same", "gold").sum(), pl.len()).sort("run")
    return Coupling(runs["same"].to_list(), runs["gold"][0], runs["len"][0])


Habit = OutOfScope | YesBias | Coupling
HABITS: dict[str, Callable[[pl.DataFrame], Habit]] = {
    "oos_rate": out_of_scope,
    "yes_bias": yes_bias,
    "coupling": coupling,
}
