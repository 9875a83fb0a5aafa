"""JevBench's public items (MIT), which carry their own wording."""

import json
from functools import partial
from typing import Any

from dgem_matrix.cases.model import Case, Question, yes_or_no
from dgem_matrix.cases.sources import Sources

FILES = {"easy": "easy", "original": "standard", "hard": "hard"}  # file to tier


def _sorted_keys(value: Any) -> Any:
    """dgem's merged copy sorts keys, so that is the order in which its reference runs showed the options."""
    return json.loads(json.dumps(value, sort_keys=True))


def _case(tier: str, row: Any) -> Case:
    asked = row["question"]
    expected = yes_or_no(row["expected"]) if asked["type"] == "noul" else str(row["expected"])
    question = Question("decision", asked["type"], asked["instructions"], _sorted_keys(asked.get("criteria")), expected)
    if expected not in question.labels:
        raise ValueError(f"the expected answer {expected!r} is not among the labels")
    return Case(row["id"], _sorted_keys(row["state"]), (question,), row["family"], tier)


def jev_systemone(sources: Sources) -> list[Case]:
    return [
        case
        for file, tier in FILES.items()
        for case in sources.rows("jevbench", f"datasets/public/{file}.jsonl", partial(_case, tier))
    ]


def jev_longest(sources: Sources) -> list[Case]:
    choices = [case for case in jev_systemone(sources) if case.questions[0].type == "choice"]
    return sorted(choices, key=lambda case: -len(json.dumps(case.state)))[:1]
