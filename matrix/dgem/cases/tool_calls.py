"""Two yes/no questions on a proposed tool call. Their answers mostly differ, which exposes coupling."""

import json
from dataclasses import replace

from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.wording import wording
from dgem_matrix.datasets.sources import Sources
from dgem_matrix.jsonio import Json


def _case(number: int, item: Json) -> Case:
    words = wording("tool_calls")
    state = words["state"].format(
        turns="\n".join(item["turns"]), tool=item["tool"], arguments=json.dumps(item["arguments"])
    )
    gold = words["kinds"][item["kind"]]
    questions = tuple(
        Question(id, "noul", asked["instructions"], asked["criteria"], gold[id])
        for id, asked in words["questions"].items()
    )
    return Case(f"gate-{number:02d}", state, questions, subset=item["kind"])


def gate_mixed_noul(sources: Sources) -> list[Case]:
    return [_case(number, item) for number, item in enumerate(wording("tool_calls")["cases"])]


def gate_mixed_noul_single(sources: Sources) -> list[Case]:
    return [
        replace(case, id=f"{case.id}/{question.id}", questions=(question,), block="gate_mixed_noul")
        for case in gate_mixed_noul(sources)
        for question in case.questions
    ]
