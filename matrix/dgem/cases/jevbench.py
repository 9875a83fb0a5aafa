"""JevBench's public items (MIT), which carry their own wording."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from dgem_matrix.cases.model import Case, Question, yes_or_no
from dgem_matrix.datasets.sources import Sources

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


def _native_case(tier: str, row: Any) -> Case:
    """Every type becomes a choice over `labels`, so the levels of a score show as bare indices."""
    case = _case(tier, row)
    (asked,) = case.questions
    described = asked.criteria if isinstance(asked.criteria, dict) else {}
    if asked.type == "noul":
        described = {"yes": described.get("true"), "no": described.get("false")}
    options = {label: described.get(label) or label for label in map(str, row["labels"])}
    expected = {label.lower(): label for label in options}[str(asked.expected).lower()]
    question = replace(asked, type="choice", criteria=options, expected=expected)
    state = {"state": case.state} if isinstance(case.state, str) else case.state
    return replace(case, state=state, questions=(question,), instructions=asked.instructions, samples=1)


def _cases(sources: Sources, build: Callable[[str, Any], Case]) -> list[Case]:
    return [
        case
        for file, tier in FILES.items()
        for case in sources.rows("jevbench", f"datasets/public/{file}.jsonl", partial(build, tier))
    ]


def jev_systemone(sources: Sources) -> list[Case]:
    return _cases(sources, _case)


def jev_native(sources: Sources) -> list[Case]:
    return _cases(sources, _native_case)


def choices(sources: Sources) -> list[Case]:
    return [case for case in jev_systemone(sources) if case.questions[0].type == "choice"]


def jev_longest(sources: Sources) -> list[Case]:
    return sorted(choices(sources), key=lambda case: -len(json.dumps(case.state)))[:1]
