"""Sentence pairs from XNLI (Conneau et al., 2018; CC BY-NC 4.0)."""

from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.datasets.lock import lock
from dgem_matrix.datasets.sources import PARQUET, Sources, class_name

TEST = f"/test{PARQUET}"


def pairs(sources: Sources, name: str, language: str, count: int) -> list[Case]:
    words = wording("xnli")
    labels = list(words["options"])  # in the order of the column `label`

    def read(index: int, row: Any) -> Case:
        gold = class_name(labels, row.pop("label"))
        question = Question("relation", "choice", words["question"], words["options"], gold)
        return Case(f"{name}-{language}-{index:03}", row, (question,), language)

    return sources.table("xnli", language + TEST, ("premise", "hypothesis", "label"), read, range(count))


def xnli(sources: Sources) -> list[Case]:
    languages = sorted(path.removesuffix(TEST) for path in lock()["xnli"]["files"] if path.endswith(TEST))
    return [case for language in languages for case in pairs(sources, "xnli", language, 300)]
