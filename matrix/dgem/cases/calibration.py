"""dgem's calibration items: each names a metric, and the metric selects the question."""

from dataclasses import replace
from typing import Any

from dgem_matrix.cases.model import Case, Question, yes_or_no
from dgem_matrix.cases.wording import spaced, wording
from dgem_matrix.datasets.sources import Sources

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


def _standalone(case: Case) -> Case:
    """For /v1/systemone, which has no shared context. Ratings are graded exactly."""
    (asked,) = case.questions
    criteria = asked.criteria
    if asked.type == "choice":
        criteria = {name: description or spaced(name) for name, description in criteria.items()}
    instructions = f"{case.instructions}\n\nQuestion: {asked.instructions}"
    question = replace(asked, id="decision", instructions=instructions, criteria=criteria, tolerance=0.0)
    return replace(case, questions=(question,), instructions=None, samples=None)


def calib_systemone(sources: Sources) -> list[Case]:
    return [_standalone(case) for case in calibration(sources)]
