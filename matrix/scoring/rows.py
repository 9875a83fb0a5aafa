"""The one shape of answer rows, and how each kind of receipt becomes it."""

import math
import re
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from dgem_matrix.jsonio import Json
from dgem_matrix.refusals import FAILED, classify
from dgem_matrix.scoring.statistics import PROBABILITY_FLOOR

# Columns that a receipt's row gives under the same name. `refusal` is null exactly where the row was answered.
_STORED = pl.Schema(
    dict.fromkeys(("id", "case", "qid", "subset", "type", "expected", "actual", "error", "shown_first"), pl.String())
    | dict.fromkeys(("output", "failed_checks"), pl.String())  # of a golden case
    | dict.fromkeys(("request", "served_model"), pl.String())  # the first is a fingerprint
    | dict.fromkeys(("K", "input_chars"), pl.Int64())
    | {"accurate": pl.Boolean()}
    | dict.fromkeys(("confidence", "p_gold", "nll", "brier", "soft_acc", "soft_brier", "abs_err_ev"), pl.Float64())
    | dict.fromkeys(("wall_ms", "sent_at"), pl.Float64())
)
ROW_SCHEMA = pl.Schema(
    dict(_STORED)
    | {"block": pl.String(), "refusal": pl.String(), "answered": pl.Boolean(), "run": pl.Int32()}
    | {"labels": pl.List(pl.String), "probabilities": pl.List(pl.Float64)}  # null if the server gave only a label
)
_YES_NO = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Answers:
    """One receipt. The counts are of rows, except in a native vision receipt, where they are of images."""

    run: int
    rows: pl.DataFrame
    attempted: int
    answered: int


def read_answers(receipt: Json, run: int) -> Answers:
    if receipt.get("kind") == "systemone":
        rows = receipt["cases"]
    elif receipt.get("receipt_kind") == "bench-vision":
        images = receipt.get("cases") or []
        failed = [_native_row(image) for image in images if image.get("error")]
        items = [_native_row(item) for item in receipt.get("items") or []]
        return Answers(run, _frame(items + failed, run), len(images), len(images) - len(failed) if items else 0)
    elif (results := receipt.get("results")) and "intent_accurate" in results[0]:
        rows = [_intent_row(result) for result in results]
    else:
        rows = [_native_row(case) for case in receipt.get("cases") or []]
    frame = _frame(rows, run)
    return Answers(run, frame, frame.height, int(frame["answered"].sum()))


def _intent_row(result: Json) -> Json:
    renamed = {
        "expected": result.get("expected_intent"),
        "actual": result.get("actual_intent"),
        "accurate": result.get("intent_accurate"),
    }
    # The binary leaves a zero-valued row for a failed request. That is an error, not a wrong answer.
    lost = {} if result.get("id") else {"error": "the request failed"}
    return _native_row(result | renamed | lost)


def _native_row(item: Json) -> Json:
    yes_no = item.get("question_type") == "noul" or (item.get("metric") or "").endswith("-check")

    def label(text: str | None) -> str | None:
        return _YES_NO.get(text.lower(), text) if yes_no and text else text

    row = {
        "id": item.get("id"),
        "type": item.get("question_type"),
        "expected": label(item.get("expected")),
        "wall_ms": item.get("wall_time_ms"),
    }
    if item.get("error"):
        # The binary keeps only the text, so that decides the cause; None would mean a network error.
        status = 429 if re.search(r"\b429\b", item["error"]) else FAILED
        return row | {"status": status, "error": item["error"]}
    row |= {"status": 200, "actual": label(item.get("actual"))}
    row |= {"accurate": item.get("accurate"), "confidence": item.get("confidence")}
    given = item.get("top_probabilities") or {}
    total = sum(given.values())
    if not 0 < total < math.inf:
        return row
    shares: dict[str | None, float] = {}
    for key, value in given.items():
        shares[label(key)] = shares.get(label(key), 0) + value / total
    row |= {"probabilities": shares, "confidence": max(shares.values())}
    if (gold := shares.get(row["expected"])) is not None:
        row["p_gold"] = gold
        row["nll"] = -math.log(max(gold, PROBABILITY_FLOOR))
        row["brier"] = sum((share - (key == row["expected"])) ** 2 for key, share in shares.items())
    return row


def _refusal(row: Json) -> str | None:
    if row.get("status") == 200:
        return None
    return str(row.get("refusal") or classify(row.get("status"), row.get("error") or ""))


def _frame(rows: list[Json], run: int) -> pl.DataFrame:
    columns = [pl.Series(name, [row.get(name) for row in rows], kind, strict=False) for name, kind in _STORED.items()]
    columns.append(pl.Series("block", [row.get("suite") or "" for row in rows], pl.String))
    answered = pl.col("refusal").is_null()
    return (
        pl.DataFrame([*columns, pl.Series("refusal", [_refusal(row) for row in rows], pl.String)])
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
