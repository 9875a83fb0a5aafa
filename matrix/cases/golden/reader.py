"""A user's file of chat cases: golden cases, labelled examples or a log of requests."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases import columns, labelled, records, tables
from dgem_matrix.cases.golden import promptfoo, rows
from dgem_matrix.cases.golden.entry import (
    ALIASES,
    INPUT_KEYS,
    REQUEST_KEYS,
    golden_case,
    golden_entry,
    near_miss,
    own_keys,
    request_in,
)
from dgem_matrix.cases.golden.examples import read_examples
from dgem_matrix.cases.golden.log import read_log, sampled
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.options import option_columns
from dgem_matrix.cases.reading import Reading, TwoReadings, quoted
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import column_name
from dgem_matrix.checks.registry import CHECKS
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.text import counted

_RECORDS_NAMED = 100  # whose keys tell what was taken
_JSON_CHECKS = ("json_schema", "json_equals", "tool_calls")
_TEXT_KEYS = ("cases", "tests", "defaulttest", "messages", "role", "content", "name", "text", "vars", "value")


class _TypedKeys:
    """The keys of a YAML file under which numbers and booleans have their types, as a request needs."""

    def __contains__(self, key: object) -> bool:
        name = column_name(str(key))
        is_text = name in _TEXT_KEYS or name in ALIASES or name in NOTES or name in own_keys()
        return name in _JSON_CHECKS or not is_text


def _records(path: Path) -> Iterator[tuple[int, Any]]:
    for line, record in records.read_records(path, typed=_TypedKeys()):
        if promptfoo.is_config(record):
            yield from promptfoo.tests_in_config(record, path, line)
        else:
            yield line, record


def _is_labelled(first: Json, reading: Reading) -> bool:
    """Whether a file's first record is a labelled example, and not a chat case."""
    names = set(first)
    is_foreign = "vars" in names or "questions" in names or promptfoo.is_header(names)
    is_request = "messages" in names or any(str(first.get(key)).startswith("{") for key in ("body", "request"))
    if is_foreign or is_request or isinstance(first.get("input"), list) or reading.answer_column:
        return False
    of_chats = names & {*CHECKS, *REQUEST_KEYS, "critical", "strict_json", "expected", "answer"} - {"label"}
    of_chats -= reading.variables | reading.roles.keys()
    if option_columns(names) and columns.candidates("label", names):
        return of_chats <= {"answer", "target", "expected"}
    if of_chats and not reading.label_column:
        return False
    has_input = not names.isdisjoint(INPUT_KEYS)
    if reading.label_column or "label" in names:
        return bool(reading.templates or reading.roles) or not has_input
    unread = names - {*own_keys(), *ALIASES, *NOTES, *reading.variables, *reading.roles}
    if any(map(near_miss, unread)) or (has_input and not reading.templates and not reading.text_column):
        return False
    if reading.text_column:  # the other columns may be of no use, so only a usual name makes a label
        return bool(columns.candidates("label", unread))
    return len(names) > 1 and (bool(unread) or ("category" in names and not has_input))


def _check_columns(names: Collection[str], reading: Reading, place: str) -> None:
    for role in ("text", "label", "answer"):
        reading.given(role, names, place)


def _check_slips(names: Collection[str], reading: Reading, place: str) -> None:
    """Left to the reader of labelled examples, a misspelt check would pass for the label."""
    if reading.roles or not any(key in names for key in INPUT_KEYS):
        return
    for name in names:
        is_used = name in reading.variables or columns.candidates("label", [name])
        if not is_used and (hint := near_miss(name)):
            raise TwoReadings(f"{place}: unknown key {name!r}{hint}; if it holds labels, give --label-column")


def _check_category(names: Collection[str], reading: Reading, place: str) -> None:
    """In a file with no checks, it is as likely to be the label as the subset."""
    if "category" in names and "category" not in reading.variables and "subset" not in names:
        raise TwoReadings(
            f"{place}: 'category' could be the label or the subset; give --label-column category, or rename it `subset`"
        )


def _what_was_taken(cases: list[Case], keys: Collection[str], variables: Collection[str], reading: Reading) -> str:
    """`keys` are spelt as in the file."""
    texts = [key for key in keys if column_name(key) in (*INPUT_KEYS, "messages", "body", "request")]
    answers = [key for key in keys if column_name(key) in ("answer", "expected")]
    text = reading.text_column or next(iter(texts), None)
    answer = reading.answer_column or reading.label_column or next(iter(answers), None)
    checks = dict.fromkeys(check.key for case in cases for check in case.checks)
    source = repr(text) if text else f"made of {quoted(variables)}"
    checked = f"checked by {quoted(checks)}" if checks else "with no checks"
    origin = f" from {answer!r}" if checks and answer else ""
    return f"{counted(len(cases), 'case')}; the input is {source}, {checked}{origin}"


def _with_labels(cases: list[Case]) -> list[Case]:
    """A `label` check chooses among all the labels of its file."""
    labels = tuple(sorted({check.value for case in cases for check in case.checks if check.key == "label"}))
    return [replace(case, labels=labels) if any(one.key == "label" for one in case.checks) else case for case in cases]


def _golden(path: Path, found: Iterable[tuple[int, Any]], reading: Reading) -> list[Case]:
    keys: dict[str, None] = {}
    variables = dict.fromkeys(sorted(reading.variables))
    unchecked_lines: list[int] = []

    def build(numbered: tuple[int, Any], position: int) -> Case:
        line, record = numbered
        if isinstance(record, dict):
            if position <= _RECORDS_NAMED:
                keys.update(dict.fromkeys(record))
            if "vars" in record:
                test, record = record, promptfoo.as_record(record, reading.variables)
                variables.update(dict.fromkeys(test["vars"]))
        case = golden_case(record, position, reading)
        if not case.checks and not request_in(record):
            unchecked_lines.append(line)
        return case

    cases = records.collect(path, ((line, (line, record)) for line, record in found), build, golden_entry())
    if unchecked_lines and not reading.has_grader:
        place = f"{path}:{unchecked_lines[0]}"
        if any(case.checks for case in cases):  # beside others that have one, it has most likely lost its own
            raise InputError(
                f"{place}: the case has no checks; give must_include, equals, regex, json_fields or another"
            )
        _check_category(list(map(column_name, keys)), reading, place)
    reading.say(path, _what_was_taken(cases, keys, variables, reading))
    return _with_labels(cases)


def _from_table(path: Path, reading: Reading) -> list[Case]:
    table = tables.read_table(
        path, lambda names: rows.is_header(reading, names) or columns.is_header(reading, names), rows.WANTED
    )
    _check_columns(table.columns, reading, f"{path}:{table.line}")
    if not promptfoo.is_header(table.columns):
        _check_slips(table.columns, reading, f"{path}:{table.line}")
    head = list(islice(table.rows, 1))
    table = replace(table, rows=chain(head, table.rows))
    if head and _is_labelled(head[0][1], reading):
        return read_examples(path, table, reading)
    return _golden(path, rows.records_in(table, path, reading), reading)


def _from_records(path: Path, reading: Reading) -> list[Case]:
    found = _records(path)
    head = list(islice(found, 1))
    for line, record in head:
        if isinstance(record, dict):
            first = {column_name(key): value for key, value in record.items()}
            _check_columns(first, reading, f"{path}:{line}")
            _check_slips(first, reading, f"{path}:{line}")
            if _is_labelled(first, reading):  # read again, since a label in YAML is text whatever its key
                return read_examples(path, labelled.as_table(path, records.read_records(path)), reading)
    return _golden(path, chain(head, found), reading)


def read_golden(path: Path, reading: Reading | None = None) -> list[Case]:
    reading = reading or Reading()
    is_table = tables.is_table(path)
    may_be_log = not is_table and path.suffix.lower() not in (".yaml", ".yml", ".json")
    if may_be_log and (log := read_log(path, reading)):
        return log
    cases = _from_table(path, reading) if is_table else _from_records(path, reading)
    is_long_log = len(cases) > limits.REPLAYED and not any(case.checks for case in cases)
    return sampled(cases, path, reading) if reading.sample or is_long_log else cases
