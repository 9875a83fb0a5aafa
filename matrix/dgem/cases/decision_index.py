"""dgem's panel: one stand-in request for each benchmark of the Decision Index."""

from typing import Any

from dgem_matrix.cases.files import CaseEntry
from dgem_matrix.cases.model import Case
from dgem_matrix.datasets.sources import Sources

FILE = "benchmarks/decision_index/panel_suite.jsonl"


def _case(row: Any) -> Case:
    case = CaseEntry.model_validate({key: row[key] for key in ("id", "state", "questions", "expected")}).case()
    return Case(case.id, case.state, case.questions, subset=row["dataset"], block=row["area"])


def decision_index(sources: Sources) -> list[Case]:
    return list(sources.rows("dgem", FILE, _case))
