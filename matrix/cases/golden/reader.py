"""A user's file of golden cases."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from dgem_matrix import inputs, limits
from dgem_matrix.cases import labelled, records, tables
from dgem_matrix.cases.files import read_cases
from dgem_matrix.cases.golden import promptfoo
from dgem_matrix.cases.golden.entry import (
    ALIASES,
    REQUEST_KEYS,
    golden_case,
    golden_entry,
    near_miss,
    own_keys,
    request_in,
)
from dgem_matrix.cases.golden.log import read_log, sampled
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading, quoted
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import column_name
from dgem_matrix.checks.label import Label
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import parse_json
from dgem_matrix.text import counted

_PLAIN = ("case_id", "id", "subset", "number", "label", "answer")
_JSON_CELLS = ("json_schema", "json_equals", "tool_calls", "assert", "messages", "body", "request")
# Under any other key of a YAML file, numbers and booleans have their types, as a request needs.
_TEXT_KEYS = (
    "cases",
    "tests",
    "defaultTest",
    "input",
    "messages",
    "role",
    "content",
    "name",
    "text",
    "vars",
    "assert",
    "value",
)
_RECORDS_NAMED = 100
_LIST_STARTS = ('["', "['", '[["', "[['", '[{"', "[{'", "[]")
_SEVERAL = re.compile(r"[|;\n]|\A\[[^,]*+,.*\]\Z")


class _Typed:
    def __contains__(self, key: object) -> bool:
        is_text = key in _TEXT_KEYS or key in ALIASES or key in own_keys() or key in NOTES
        return key in ("json_schema", "json_equals", "tool_calls") or not is_text


def _is_header(reading: Reading, names: Collection[str]) -> bool:
    given = [column_name(name) for name in (reading.text_column, reading.answer_column) if name]
    known = {*own_keys(), *ALIASES, *reading.variables, *given, "messages"}
    return any(name in known or name.startswith(promptfoo.EXPECTED) for name in names)


def _cell(key: str, text: str, path: Path, line: int) -> Any:
    if key in _PLAIN:
        return text
    start = "".join(text[:40].split())
    if key in _JSON_CELLS:
        return parse_json(text, path, line)
    if key in REQUEST_KEYS:
        with suppress(InputError):
            return parse_json(text.lower() if text in ("TRUE", "FALSE", "True", "False") else text, path, line)
    if key == "input":
        is_chat = start.startswith(('[{"role"', '[{"content"', "[{'role'", "[{'content'"))
        return tables.list_in(text, path, line) if is_chat else text
    if start.startswith(_LIST_STARTS) and not key.endswith("regex"):
        return tables.list_in(text, path, line)
    if key == "json_fields":
        return [name.strip() for name in text.translate(str.maketrans(";|\n", ",,,")).split(",")]
    if key in ("must_include", "must_not_include") and _SEVERAL.search(text):
        raise InputError(f'{path}:{line}: {key}: is {text!r} one text or several? Write ["a", "b"], or ["a; b"]')
    return text


def _rows(path: Path, reading: Reading) -> Iterator[tuple[int, Any]]:
    table = tables.read_table(path, partial(_is_header, reading), "`input` and a check, such as `must_include`")
    place = f"{path}:{table.line}"
    reading.check_variables(table.columns, place)
    if any(name.startswith(promptfoo.EXPECTED) for name in table.columns):
        yield from promptfoo.tests_in_table(table, path)
        return
    given = [reading.given(role, table.columns, place) for role in ("text", "label", "answer")]
    known = {*own_keys(), *ALIASES, *REQUEST_KEYS, *_JSON_CELLS}
    for name in table.columns:
        if name not in (*known, *NOTES, *reading.variables) and not any(given):
            hint = inputs.suggest(name, known, cutoff=0.75) or (
                "; if it holds the answers, give --answer-column or --label-column, and if it is for people, "
                "start its name with #"
            )
            raise InputError(f"{place}: unknown column {name!r}{hint}")
    for line, row in table.rows:
        cells = {name: text for name, text in row.items() if text or name in reading.variables}
        is_text = reading.variables | {*given} | (cells.keys() - known)
        yield (
            line,
            {
                name: text if name in is_text else _cell(ALIASES.get(name, name), text, path, line)
                for name, text in cells.items()
            },
        )


def _records(path: Path) -> Iterator[tuple[int, Any]]:
    for line, record in records.read_records(path, typed=_Typed()):
        yield from promptfoo.tests_in_config(record, path, line) if promptfoo.is_config(record) else [(line, record)]


def _read(path: Path, reading: Reading) -> list[Case]:
    """A case with an `input` and no check, beside others that have one, has most likely lost its own."""
    unchecked: list[int] = []
    taken: dict[str, None] = {}
    found = _rows(path, reading) if tables.is_table(path) else _records(path)
    lines: list[int] = []

    def noted() -> Iterator[tuple[int, Any]]:
        for line, record in found:
            lines.append(line)
            yield line, record

    def build(record: Any, position: int) -> Case:
        if isinstance(record, dict):
            taken.update(dict.fromkeys(record) if position <= _RECORDS_NAMED else {})
            record = promptfoo.as_record(record, reading.variables) if "vars" in record else record
        case = golden_case(record, position, reading)
        unchecked.extend([] if case.checks or request_in(record) else lines[-1:])
        return case

    cases = records.collect(path, noted(), build, golden_entry())
    checks = dict.fromkeys(check.key for case in cases for check in case.checks)
    if checks and unchecked and not reading.has_grader:
        raise InputError(
            f"{path}:{unchecked[0]}: the case has no checks; give must_include, equals, regex, json_fields or another"
        )
    source = reading.text_column or next(
        (
            key
            for key in taken
            if ALIASES.get(column_name(key), column_name(key)) in ("input", "messages", "body", "request", "vars")
        ),
        "the template's columns",
    )
    answers = reading.answer_column or next((key for key in taken if column_name(key) in ("answer", "expected")), None)
    checked = f"checked by {quoted(checks)}" + (f" from {answers!r}" if answers else "") if checks else "with no checks"
    reading.say(path, f"{counted(len(cases), 'case')}; the input is {source!r}, {checked}")
    return cases


def _with_labels(cases: list[Case]) -> list[Case]:
    labels = tuple(sorted({check.value for case in cases for check in case.checks if check.key == "label"}))
    return (
        [replace(case, labels=labels) if any(check.key == "label" for check in case.checks) else case for case in cases]
        if labels
        else cases
    )


def _as_chat(case: Case, labels: dict[int, tuple[str, ...]]) -> Case:
    """A labelled example, for the user's own prompt. Options of its own are asked by their letters."""
    (question,) = case.questions
    among, expected = labels.setdefault(id(question.criteria), question.labels), str(question.expected)
    if question.instructions == labelled.MULTIPLE_CHOICE:
        among, expected = tuple(ascii_uppercase[: len(among)]), ascii_uppercase[among.index(expected)]
    asked = [{"role": "user", "content": case.state}]
    return Case(
        case.id, asked, (), case.subset, checks=(Label("label", expected),), variables=case.variables, labels=among
    )


def _labelled(path: Path, reading: Reading) -> list[Case]:
    cases, shared = read_cases(path, None, reading), dict[int, tuple[str, ...]]()
    if any(len(case.questions) > 1 or not isinstance(case.state, str) for case in cases):
        raise InputError(f"{path}: these cases bring their own questions, so no prompt can ask them")
    return [_as_chat(case, shared) for case in cases]


def _has_labels(path: Path, reading: Reading) -> bool:
    """Whether its first record is a labelled example, with none of the keys that only a chat case has."""
    if tables.is_table(path):
        names = tables.read_table(
            path, lambda names: labelled.is_header(reading, names) or _is_header(reading, names), labelled.WANTED
        ).columns
    else:
        first = next(_records(path), (0, None))[1]
        if not isinstance(first, dict) or isinstance(first.get("input"), list):
            return False
        names = list(map(column_name, first))
    of_chats = {*CHECKS, *REQUEST_KEYS, *_JSON_CELLS, "vars", "critical", "expected", "answer"} - {"label"}
    has_options, is_promptfoo = (
        labelled.option_columns(names),
        any(name.startswith(promptfoo.EXPECTED) for name in names),
    )
    if (
        reading.answer_column
        or is_promptfoo
        or (of_chats.intersection(names) and not has_options and not reading.label_column)
    ):
        return False
    unread = [name for name in names if name not in (*own_keys(), *ALIASES, *NOTES, *reading.variables)]
    is_named = reading.text_column and not reading.label_column
    return bool(
        reading.label_column
        or "label" in names
        or (unread and not is_named and not any(map(near_miss, unread)) and len(names) > 1)
    )


def read_golden(path: Path, reading: Reading | None = None) -> list[Case]:
    reading = reading or Reading()
    is_lines = not tables.is_table(path) and path.suffix.lower() not in (".yaml", ".yml", ".json")
    if is_lines and (log := read_log(path, reading)):
        return log
    if reading.templates and path.is_file() and _has_labels(path, reading):
        return _labelled(path, reading)
    cases = _with_labels(_read(path, reading))
    is_log = not any(case.checks for case in cases)
    return sampled(cases, path, reading) if reading.sample or (is_log and len(cases) > limits.REPLAYED) else cases
