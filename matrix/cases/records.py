"""The records of a case file in JSONL, JSON or YAML, and what all case files must satisfy."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dgem_matrix import inputs, limits
from dgem_matrix.cases.model import Case
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import json_at
from dgem_matrix.syntax.yaml_text import yaml_documents
from dgem_matrix.text import folded

NOTES = ("description", "note", "notes", "comment", "comments", "remarks", "metadata", "tags")  # read by people only
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*+")
_LIST = re.compile(r'\[|(\{)\s*"cases"\s*:\s*\[')


def _json_records(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Objects one after another, on one line each or on several, alone or in a list."""

    def skip(start: int) -> int:
        gap = _GAP.match(text, start)
        return gap.end() if gap else start

    at, counted, line = skip(0), 0, 1
    closers = ""
    if opening := _LIST.match(text, at):
        at, closers = skip(opening.end()), "]}" if opening[1] else "]"
    while at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        if closers and text[at] == closers[0]:
            end, closers = at + 1, closers[1:]
        else:
            record, end = json_at(text, at, path, line)
            yield line, record
        at = skip(end)
    if closers:
        raise InputError(f"{path}:{line}: not valid JSON: the file ends before its list does")


def read_records(path: Path, typed: Container[str] = ()) -> Iterator[tuple[int, Any]]:
    """Each record with the line that it starts on. `typed` is as in `yaml_documents`."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{path}: save it as CSV in UTF-8")
    text = inputs.read_text(path, limits.CASE_FILE_BYTES)
    if path.suffix.lower() not in (".yaml", ".yml"):
        yield from _json_records(text, path)
        return
    lines: dict[int, int] = {}
    for document in yaml_documents(text, path, typed=typed, lines=lines):
        found = document["cases"] if isinstance(document, dict) and set(document) == {"cases"} else document
        for record in found if isinstance(found, list) else [found]:
            yield lines.get(id(record), lines.get(id(found), 1)), record


def collect(
    path: Path, records: Iterable[tuple[int, Any]], build: Callable[[Any, int], Case], shape: type[BaseModel]
) -> list[Case]:
    """`build` takes a record and its position from 1, and may fail to validate it as `shape`."""
    cases: list[Case] = []
    lines: dict[str, int] = {}
    subsets: dict[str, str] = {}  # `EN` and `en` are one, spelt as it first stands
    for line, record in records:
        try:
            case = build(record, len(cases) + 1)
        except ValidationError as error:
            raise InputError(f"{path}:{line}: {inputs.explain(error, shape)[1]}") from None
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
        if case.id in lines:
            raise InputError(f"{path}:{line}: the id {case.id!r} is already used on line {lines[case.id]}")
        if len(cases) == limits.CASES_PER_SUITE:
            raise InputError(f"{path}:{line}: more than the limit of {limits.CASES_PER_SUITE:,} cases")
        if case.subset and (subset := subsets.setdefault(folded(case.subset), case.subset.strip())) != case.subset:
            case = replace(case, subset=subset or None)
        lines[case.id] = line
        cases.append(case)
    if not cases:
        raise InputError(f"{path}: holds no cases")
    return cases
