"""dgem's calibration items: each names a metric, and the metric selects the question."""

from typing import Any

from dgem_matrix.cases.model import Case, Question, yes_or_no
from dgem_matrix.cases.sources import Sources
from dgem_matrix.cases.wording import wording

FILE = "benchmarks/calibration_suite.jsonl"


def _question(words: Any, expected: str) -> Question:
    asked = words["question"]
    if asked["type"] == "noul":
        return Question(**asked, expected=yes_or_no(expected))
    if asked["type"] == "choice":
        # A gold that is not among the options stays, as it does in dgem's suite: that item cannot be got right.
        return Question(**asked, expected=expected.lower())
    values = tuple(float(level) for level in asked["criteria"])
    nearest = min(range(len(values)), key=lambda index: abs(values[index] - float(expected)))
    return Question(
        **asked, expected=str(nearest), values=values, gold_value=float(expected), tolerance=words["tolerance"]
    )


def _case(row: Any) -> Case:
    metric = row["metric"].removeprefix("calibration/")
    words = wording("calibration")[metric]
    question = _question(words, str(row["expected"]))
    return Case(
        row["id"], row["fields"], (question,), metric, row.get("tier"), instructions=words["context"], samples="auto"
    )


def calibration(sources: Sources) -> list[Case]:
    return list(sources.rows("dgem", FILE, _case))
