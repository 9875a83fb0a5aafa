"""The rows of a table of golden cases, as the records that JSON would hold."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dgem_matrix import inputs
from dgem_matrix.cases.golden import promptfoo
from dgem_matrix.cases.golden.entry import ALIASES, REQUEST_KEYS, own_keys
from dgem_matrix.cases.reading import Reading
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import Sheet, UnknownColumns, list_in
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.syntax.json_text import parse_json

WANTED = "`input` and a check, such as `must_include`"
_TEXT_CELLS = ("case_id", "id", "subset", "number", "label", "answer")
_JSON_CELLS = ("json_schema", "json_equals", "tool_calls", "assert", "messages", "body", "request")
_MAY_BE_TEXT = ("stop", "tool_choice", "reasoning_effort")
_CHAT_STARTS = ('[{"role"', '[{"content"', "[{'role'", "[{'content'")
_LIST_STARTS = ('["', "['", '[["', "[['", '[{"', "[{'", "[]")
_SEVERAL = re.compile(r"[|;\n]|\A\[[^,]*+,.*\]\Z")
_OTHER_USES = (
    "; if it holds the answers, give --answer-column or --label-column, and if it is for people, start its name with #"
)


def is_header(reading: Reading, names: Collection[str]) -> bool:
    known = {*own_keys(), *ALIASES, *reading.variables, *reading.roles, "messages"}
    return not known.isdisjoint(names) or promptfoo.is_header(names)


def _request_value(key: str, text: str, path: Path, line: int) -> Any:
    with suppress(InputError):
        return parse_json(text.lower() if text.lower() in ("true", "false") else text, path, line)
    if key not in _MAY_BE_TEXT or text.startswith(('{"', '["', "[{")):
        raise InputError(f"{path}:{line}: {key}: {text!r} is not JSON, such as 0.5, true or an object")
    return text


def _cell(key: str, text: str, path: Path, line: int) -> Any:
    if key in _TEXT_CELLS:
        return text
    if key in _JSON_CELLS:
        return parse_json(text, path, line)
    if key in REQUEST_KEYS:
        return _request_value(key, text, path, line)
    start = "".join(text[:40].split())
    if key == "input":
        return list_in(text, path, line) if start.startswith(_CHAT_STARTS) else text
    if start.startswith(_LIST_STARTS) and not key.endswith("regex"):
        return list_in(text, path, line)
    if key == "json_fields":
        return [name.strip() for name in re.split(r"[,;|\n]", text)]
    if key in ("must_include", "must_not_include") and _SEVERAL.search(text):
        raise InputError(f'{path}:{line}: {key}: is {text!r} one text or several? Write ["a", "b"], or ["a; b"]')
    return text


def records_in(table: Sheet, path: Path, reading: Reading) -> Iterator[tuple[int, Json]]:
    """Once a flag names a column, those that we do not know are left unread."""
    place = f"{path}:{table.line}"
    reading.check_variables(table.columns, place)
    if promptfoo.is_header(table.columns):
        yield from promptfoo.tests_in_table(table, path)
        return
    known = {*own_keys(), *ALIASES, *REQUEST_KEYS, *_JSON_CELLS}
    for name in table.columns:
        if name not in (*known, *NOTES, *reading.variables) and not reading.roles:
            hint = inputs.suggest(name, known, cutoff=0.75) or _OTHER_USES
            raise UnknownColumns(f"{place}: unknown column {name!r}{hint}")
    parsed = known - reading.variables - reading.roles.keys()
    for line, row in table.rows:
        record: Json = {name: text for name, text in row.items() if text or name in reading.variables}
        for name in [name for name in record if name in parsed]:
            record[name] = _cell(ALIASES.get(name, name), record[name], path, line)
        yield line, record
