"""A run's copy of what it asked, so that a report can show a case. Frozen sets are left out."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dgem_matrix import jsonio
from dgem_matrix.cases.golden.entry import golden_case
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.checks.grader import GRADER, UserGrader
from dgem_matrix.checks.registry import check_keys
from dgem_matrix.redact import PLACEHOLDER, Redactor


def file_name(suite: str) -> str:
    return f"cases.used/{suite}.json"


def encode_cases(cases: Sequence[Case], redactor: Redactor) -> bytes:
    """Option lists are long and mostly shared, so each is kept once. Images are kept by name."""
    shared: dict[bytes, int] = {}

    def question(asked: Question) -> jsonio.Json:
        criteria = shared.setdefault(jsonio.encode(asked.criteria), len(shared))
        instructions = redactor.value(asked.instructions)
        return {
            "id": asked.id,
            "type": asked.type,
            "instructions": instructions,
            "criteria": criteria,
            "expected": asked.expected,
        }

    def of_chat(case: Case) -> jsonio.Json:
        texts = {"checks": check_keys(case.checks), "body": case.body, "variables": case.variables, "notes": case.notes}
        kept = {key: redactor.value(value) for key, value in texts.items() if value}
        labels = shared.setdefault(jsonio.encode(case.labels), len(shared)) if case.labels else None
        return kept | jsonio.present(labels=labels, critical=case.critical or None, is_probe=case.is_probe or None)

    rows = [
        {
            "id": case.id,
            "state": redactor.value(case.state),
            "questions": list(map(question, case.questions)),
            "subset": case.subset,
            "instructions": redactor.value(case.instructions),
            "samples": case.samples,
            "images": [image.name for image in case.images],
        }
        | of_chat(case)
        for case in cases
    ]
    return jsonio.encode({"criteria": [redactor.value(json.loads(one)) for one in shared], "cases": rows})


def decode_cases(data: bytes) -> dict[str, Case]:
    stored = json.loads(data)

    def case(row: jsonio.Json) -> Case:
        questions = (Question(**one | {"criteria": stored["criteria"][one["criteria"]]}) for one in row["questions"])
        row.update(questions=tuple(questions), images=tuple(map(Path, row["images"])))
        row["labels"] = tuple(stored["criteria"][row["labels"]]) if "labels" in row else ()
        keys, row["checks"] = row.get("checks", {}), ()
        grader = (UserGrader(GRADER, keys.pop(GRADER)),) if GRADER in keys else ()
        with suppress(ValueError, LookupError):  # redaction may have spoilt a check
            row["checks"] = (golden_case({"input": row["state"]} | keys).checks if keys else ()) + grader
        return Case(**row)

    return {row["id"]: case(row) for row in stored["cases"]}


def lost_a_secret(case: Case, with_checks: bool = True) -> bool:
    """Then the copy is not what was asked."""
    asked = [case.state, case.instructions, case.questions, case.body, case.variables]
    return bool(
        PLACEHOLDER.search(jsonio.as_text([asked, [check_keys(case.checks), case.notes] if with_checks else []]))
    )
