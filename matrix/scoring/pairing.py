"""From two targets' answer rows to the arrays that rule v3 compares."""

import numpy as np
import polars as pl

from dgem_matrix.scoring.agreement import Codes
from dgem_matrix.scoring.paired import FAILED, REFUSED, Pair, Side

SMALLEST_SUBSET = 5  # cases; fewer could never be beyond chance
_OPTION_BANDS = ((2, "2 options"), (5, "3 to 5 options"), (26, "6 to 26 options"))
CASE = pl.coalesce("case", pl.col("id").str.split("#").list.first())  # the dgem binary writes <image>#<question>


def with_odds(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the probabilities of the right label and of its best rival: 0 if left out, null without probabilities."""
    rows = rows.with_row_index("row")
    is_gold = pl.col("labels") == pl.col("expected")
    options = rows.select("row", "expected", "labels", "probabilities").drop_nulls("labels")
    odds = (
        options.explode("labels", "probabilities")
        .group_by("row")
        .agg(
            p_gold=pl.when(is_gold).then("probabilities").otherwise(0.0).max(),
            p_rival=pl.when(is_gold).then(0.0).otherwise("probabilities").max(),
        )
    )
    return rows.drop("p_gold").join(odds, "row", "left", maintain_order="left").drop("row")


def _side(rows: pl.DataFrame, runs: int, width: int) -> Side:
    at = rows["run"].to_numpy() - 1, rows["place"].to_numpy()

    def grid(column: str, empty: float) -> np.ndarray:
        values = np.full((runs, width), empty)
        values[at] = rows[column].fill_null(empty).to_numpy()
        return values

    return Side.of(grid("pick", REFUSED), grid("accurate", False), grid("p_gold", np.nan), grid("p_rival", np.nan))


def _subsets(questions: pl.DataFrame, noun: str) -> dict[str, Codes]:
    cases = questions.group_by("number").agg(pl.col("subset").first(), pl.col("K", "input_chars").max())
    band = pl.when(pl.col("K").is_null()).then(None)
    for most, name in _OPTION_BANDS:
        band = band.when(pl.col("K") <= most).then(pl.lit(name))  # type: ignore[assignment]
    length = pl.col("input_chars")
    short, long = (length.quantile(share, "lower").cast(pl.Int64) for share in (1 / 3, 2 / 3))
    by_length = (
        pl.when(length <= short)
        .then(pl.format("inputs of up to {} characters", short))
        .when(length > long)
        .then(pl.format("inputs of over {} characters", long))
    )
    label = pl.lit("label ") + pl.col("expected")
    if questions.height > questions["case"].n_unique():
        label += pl.lit(" of ") + pl.col("qid")
    kinds = (
        cases.select("number", name=pl.lit(f"{noun} ") + pl.col("subset")),
        cases.select("number", name=band.otherwise(pl.lit("over 26 options"))),
        cases.select("number", name=by_length),
        questions.select("number", name=label).unique(),
    )
    return {
        name: np.sort(members)
        for kind in kinds
        for name, members in kind.drop_nulls().group_by("name").agg("number").sort("name").iter_rows()
        if SMALLEST_SUBSET <= len(members) < cases.height
    }


def pair_up(
    baseline: pl.DataFrame, candidate: pl.DataFrame, subset_noun: str, quick: bool, by_request: bool = True
) -> Pair:
    """Questions are matched by id. Those that only one side has are unanswered on the other.

    Cases that send the same request are one, under the first of their ids, unless `by_request` is off.
    """
    kept = ("id", "qid", "request", "subset", "K", "input_chars", "run", "expected", "accurate", "p_gold", "p_rival")
    sides = (
        with_odds(rows).select(*kept, "answered", "refusal", "actual", case=CASE, side=pl.lit(number))
        for number, rows in enumerate((baseline, candidate))
    )
    no_answer = pl.when(pl.col("refusal") == "error").then(FAILED).otherwise(REFUSED)
    rows = (
        pl.concat(sides)
        .filter(pl.col("id").is_not_null())
        .with_columns(
            place=pl.col("id").rank("dense") - 1,
            pick=pl.when("answered").then(pl.col("actual").fill_null("").rank("dense")).otherwise(no_answer),
            run=pl.col("run").rank("dense").over("side"),
            request=pl.coalesce(pl.col("request").max().over("case"), "case") if by_request else pl.col("case"),
        )
    )
    questions = (
        rows.sort("answered", descending=True)
        .unique("place", keep="first")
        .sort("place")
        .with_columns(unit=pl.col("case").min().over("request"))
        .with_columns(number=pl.col("unit").rank("dense").cast(pl.Int64) - 1)
    )
    units = questions.unique("number").sort("number")
    theirs, ours = (
        _side(side := rows.filter(side=number), max(side["run"].n_unique(), 1), questions.height) for number in (0, 1)
    )
    return Pair(
        theirs,
        ours,
        questions["number"].to_numpy(),
        units["unit"].to_list(),
        _subsets(questions, subset_noun),
        quick,
        units["request"].to_list(),
    )
