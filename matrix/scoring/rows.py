"""Answer rows as one polars frame."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from dgem_matrix.response import shown_reply
from dgem_matrix.store.rows import Row, RowSet, cause_of

# Columns that a receipt's row gives under the same name. `refusal` is null exactly where the row was answered.
_STORED = pl.Schema(
    dict.fromkeys(("id", "case", "qid", "subset", "type", "expected", "actual", "error", "shown_first"), pl.String())
    | dict.fromkeys(("output", "failed_checks"), pl.String())  # of a golden case
    | dict.fromkeys(("request", "served_model"), pl.String())  # the first is a fingerprint
    | dict.fromkeys(("K", "input_chars"), pl.Int64())
    | dict.fromkeys(("accurate", "critical", "unchecked"), pl.Boolean())
    | dict.fromkeys(("confidence", "p_gold", "nll", "brier", "soft_acc", "soft_brier", "abs_err_ev"), pl.Float64())
    | dict.fromkeys(("wall_ms", "sent_at"), pl.Float64())
)
ROW_SCHEMA = pl.Schema(
    dict(_STORED)
    | {"block": pl.String(), "refusal": pl.String(), "answered": pl.Boolean(), "run": pl.Int32()}
    | {"labels": pl.List(pl.String), "probabilities": pl.List(pl.Float64)}  # null if the server gave only a label
)


@dataclass(frozen=True)
class Answers:
    """One receipt. The counts are of rows, except in a native vision receipt, where they are of images."""

    run: int
    rows: pl.DataFrame
    attempted: int
    answered: int

    def checked(self) -> Answers:
        """Without the cases that are only compared."""
        rows = self.rows.filter(pl.col("unchecked").is_null())
        return (
            self
            if rows.height == self.rows.height
            else Answers(self.run, rows, rows.height, int(rows["answered"].sum()))
        )


def framed(found: RowSet, run: int) -> Answers:
    frame = _frame(found.rows, run)
    return Answers(run, frame, *(found.counts or (frame.height, int(frame["answered"].sum()))))


def _frame(rows: list[Row], run: int) -> pl.DataFrame:
    rows = [
        row | {"output": shown_reply(row.get("output"), row["tool_calls"])} if "tool_calls" in row else row
        for row in rows
    ]
    columns = [pl.Series(name, [row.get(name) for row in rows], kind, strict=False) for name, kind in _STORED.items()]
    columns.append(pl.Series("block", [row.get("suite") or "" for row in rows], pl.String))
    answered = pl.col("refusal").is_null()
    return (
        pl.DataFrame([*columns, pl.Series("refusal", [cause_of(row) for row in rows], pl.String)])
        .with_columns(pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)))
        .with_columns(
            answered=answered,
            accurate=pl.when(answered).then(pl.coalesce("accurate", pl.col("actual") == pl.col("expected"), False)),
            run=pl.lit(run, pl.Int32),
        )
        .with_row_index("row")
        .join(_distributions([row.get("probabilities") or {} for row in rows]), "row", "left", maintain_order="left")
        .select(ROW_SCHEMA.names())
    )


def _distributions(maps: list[dict[str, float]]) -> pl.DataFrame:
    # Flat columns, grouped afterwards, are several times quicker to build than a list per row.
    flat = {
        "row": np.repeat(np.arange(len(maps), dtype=np.uint32), [len(shares) for shares in maps]),
        "labels": pl.Series(list(chain.from_iterable(maps)), dtype=pl.String),
        "probabilities": np.fromiter(chain.from_iterable(shares.values() for shares in maps), np.float64),
    }
    lists = pl.DataFrame(flat).set_sorted("row").group_by("row").agg("labels", "probabilities")
    return lists.filter(pl.col("probabilities").list.sum().is_finite())
