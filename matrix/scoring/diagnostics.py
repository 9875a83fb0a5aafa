"""What accuracy hides. Each is reported as a sentence, and never gated."""

import polars as pl

from dgem_matrix.findings import NULL, number


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def out_of_scope(rows: pl.DataFrame) -> str:
    """Over all runs of a suite with the subsets `in` and `oos`."""
    inside, outside = (rows.filter("answered", subset=subset) for subset in ("in", "oos"))
    called_out = inside["actual"].is_in(rows.filter(subset="oos")["expected"].unique().to_list())
    wrongly, rightly = (
        f"{flags.sum() / len(flags):.1%}" if len(flags) else NULL for flags in (called_out, outside["accurate"])
    )
    return f"in-scope answered out of scope {wrongly}; out-of-scope recall {rightly}"


def yes_bias(rows: pl.DataFrame) -> str:
    """Over all runs, with `yes` as the positive class."""
    rows = rows.filter("answered", pl.col("expected").is_in(["yes", "no"]))
    said, gold = (rows.filter(pl.col(column) == "yes").height for column in ("actual", "expected"))
    hits, total = rows.filter(actual="yes", expected="yes").height, rows.height
    shares = (2 * hits, said + gold), (2 * gold, gold + total), (hits, gold), (said, total), (gold, total)
    return "F1 {} (always yes {}); recall {}; answered yes {} vs gold {}".format(
        *(number(_share(*one)) for one in shares)
    )


def coupled(rows: pl.DataFrame) -> pl.DataFrame:
    """By run: the cases whose questions all got the `same` answer, those that should (`gold`), and all (`len`)."""
    case = pl.coalesce("case", pl.col("id").str.split("/").list.first())
    cases = rows.group_by("run", case).agg(
        same=pl.col("answered").all() & (pl.len() > 1) & (pl.col("actual").n_unique() == 1),
        gold=(pl.len() > 1) & (pl.col("expected").n_unique() == 1),
    )
    return cases.group_by("run").agg(pl.col("same", "gold").sum(), pl.len()).sort("run")


def coupling(rows: pl.DataFrame) -> str:
    runs = coupled(rows)
    same = ", ".join(map(str, runs["same"]))
    return f"cases with one answer to all questions, by run: {same} of {runs['len'][0]} (gold {runs['gold'][0]})"


DIAGNOSTICS = {"oos_rate": out_of_scope, "yes_bias": yes_bias, "coupling": coupling}
