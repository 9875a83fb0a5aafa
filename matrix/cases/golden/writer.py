"""Golden cases as JSONL."""

from collections.abc import Iterable
from pathlib import Path

from dgem_matrix import jsonio
from dgem_matrix.cases.golden.checks import check_keys
from dgem_matrix.cases.model import Case


def _line(case: Case) -> bytes:
    text = case.state[0]["content"]
    record = {"case_id": case.id, "input": text if case.state == [{"role": "user", "content": text}] else case.state}
    if case.subset is not None:
        record["subset"] = case.subset
    return jsonio.encode(record | check_keys(case)) + b"\n"


def write_golden(cases: Iterable[Case], path: Path) -> None:
    path.write_bytes(b"".join(map(_line, cases)))
