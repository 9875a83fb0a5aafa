"""Responses from RAGTruth (Niu et al., 2024), marked for content that their source does not support."""

import ast
from collections import defaultdict
from random import Random
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.datasets.sources import PARQUET, Sources

TRAIN = f"data/train{PARQUET}"
COLUMNS = ("id", "task_type", "query", "context", "output", "hallucination_labels_processed")
PER_TASK = 66


def _case(_: int, row: Any) -> Case:
    marks = row["hallucination_labels_processed"]
    if isinstance(marks, str):
        marks = ast.literal_eval(marks)
    unsupported = any(marks.get(kind) for kind in ("evident_conflict", "baseless_info"))
    criteria = wording("ragtruth")
    question = Question("q", "noul", criteria["true"], criteria, "yes" if unsupported else "no")
    prompt = f"{row['query']}\n{row['context']}" if row["context"] else row["query"]
    state = {"prompt": prompt, "response": row["output"]}
    return Case(f"rag_dev-{row['task_type']}-{row['id']}", state, (question,), row["task_type"])


def rag_dev(sources: Sources) -> list[Case]:
    """The draws are dgem's. They need only the task column, so the long texts are read for the drawn rows alone."""
    groups: dict[str, list[int]] = defaultdict(list)
    for index, task in enumerate(sources.table("ragtruth", TRAIN, ("task_type",), lambda _, row: row["task_type"])):
        groups[str(task)].append(index)
    random, drawn = Random(20261002), []
    for task in sorted(groups):
        random.shuffle(groups[task])
        drawn += groups[task][:PER_TASK]
    return sources.table("ragtruth", TRAIN, COLUMNS, _case, drawn)
