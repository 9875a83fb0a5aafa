"""typed-decisions (Apache-2.0): five questions to a case, with their own wording and soft gold."""

import json
from dataclasses import replace
from typing import Any

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.datasets.sources import PARQUET, Sources


def _question(id: str, asked: Any, gold: Any) -> Question:
    question = Question(id, asked["type"], asked.get("instructions"), asked.get("criteria"))
    label, given = gold["label"], gold.get("probabilities") or {}
    if question.type == "noul":
        yes = float(given.get("true", gold.get("noul", 0.5)))
        expected = "yes" if str(label).lower() == "true" else "no"
        return replace(question, expected=expected, soft={"yes": yes, "no": 1 - yes})
    if question.type == "score":
        question = replace(question, gold_value=float(gold.get("score", label)))
        label = int(label)
    if str(label) not in question.labels:
        raise ValueError(f"the gold of {id}, {label!r}, is not among its labels")
    weights = {name: float(given.get(name, 0)) for name in question.labels}
    total = sum(weights.values())
    soft = {name: weight / total for name, weight in weights.items()} if total else None
    return replace(question, expected=str(label), soft=soft)


def _case(index: int, row: Any) -> Case:
    gold = json.loads(row["gold"])
    questions = tuple(_question(id, asked, gold[id]) for id, asked in json.loads(row["questions"]).items())
    return Case(f"typed-{index:03}", json.loads(row["state"]), questions, row["workflow"])


def typed(sources: Sources) -> list[Case]:
    return sources.table("typed", f"all/test{PARQUET}", ("workflow", "state", "questions", "gold"), _case)
