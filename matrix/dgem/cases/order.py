"""Choices from four public sets, to be asked again with their options in other orders."""

from dataclasses import replace
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.datasets.sources import PARQUET, Sources, class_name
from dgem_matrix.dgem.cases import jevbench, massive, xnli

ROWS = 200


def _emotion(index: int, row: Any) -> Case:
    words = wording("emotion")
    options = {name: name for name in words["options"]}
    question = Question("emotion", "choice", words["question"], options, class_name(words["options"], row["label"]))
    return Case(f"order_emotion-{index:03}", {"text": row["text"]}, (question,), "en")


def order(sources: Sources) -> list[Case]:
    blocks = {
        "order_massive_en": massive.sampled(sources, "order_massive_en", "test", "en", ROWS),
        "order_emotion": sources.table("emotion", f"split/test{PARQUET}", ("text", "label"), _emotion, range(ROWS)),
        "order_xnli_en": xnli.pairs(sources, "order_xnli_en", "en", ROWS),
        "order_jev_choice": jevbench.choices(sources),
    }
    return [replace(case, block=block) for block, cases in blocks.items() for case in cases]
