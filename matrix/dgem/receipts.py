"""The receipts that the dgem binary writes, as answer rows."""

import math
import re
from typing import cast

from dgem_matrix.jsonio import Json
from dgem_matrix.store.rows import Row, RowSet

_YES_NO = {"true": "yes", "false": "no"}
_FLOOR = 1e-6


def native_rows(receipt: Json) -> RowSet:
    """A vision receipt counts images."""
    cases = receipt.get("cases") or []
    if receipt.get("receipt_kind") == "bench-vision":
        lost, items = [image for image in cases if image.get("error")], receipt.get("items") or []
        return RowSet(list(map(_row, items + lost)), (len(cases), len(cases) - len(lost) if items else 0))
    if (results := receipt.get("results")) and "intent_accurate" in results[0]:
        cases = list(map(_intent, results))
    return RowSet(list(map(_row, cases)))


def _row(item: Json) -> Row:
    return cast(Row, _native_row(item))


def _intent(result: Json) -> Json:
    renamed = {
        "expected": result.get("expected_intent"),
        "actual": result.get("actual_intent"),
        "accurate": result.get("intent_accurate"),
    }
    # The binary leaves a zero-valued row for a failed request. That is an error, not a wrong answer.
    lost = {} if result.get("id") else {"error": "the request failed"}
    return result | renamed | lost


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
        status = 429 if re.search(r"\b429\b", item["error"]) else "failed"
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
        row["nll"] = -math.log(max(gold, _FLOOR))
        row["brier"] = sum((share - (key == row["expected"])) ** 2 for key, share in shares.items())
    return row
