"""A user's file of golden cases."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dgem_matrix import inputs
from dgem_matrix.cases import records, tables
from dgem_matrix.cases.golden import promptfoo
from dgem_matrix.cases.golden.entry import golden_case, golden_entry
from dgem_matrix.cases.model import Case
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import parse_json

_ALIASES = {"prompt": "input", "question": "input", "expected": "equals", "category": "subset"}
_PLAIN = ("case_id", "id", "subset")
_LIST_STARTS = ('["', "['", '[["', "[['", '[{"', "[{'", "[]")
_SEVERAL = re.compile(r"[|;\n]|\A\[[^,]*+,.*\]\Z")


def _keys() -> set[str]:
    return {*golden_entry().model_fields, "id"}


def _is_header(names: Collection[str]) -> bool:
    return any(_ALIASES.get(name, name) in _keys() or name.startswith(promptfoo.EXPECTED) for name in names)


def _cell(key: str, text: str, path: Path, line: int) -> Any:
    if key in _PLAIN:
        return text
    start = "".join(text[:40].split())
    if key == "json_schema":
        return parse_json(text, path, line)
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


def _rows(path: Path) -> Iterator[tuple[int, Any]]:
    table = tables.read_table(path, _is_header, "`input` and a check, such as `must_include`")
    if any(name.startswith(promptfoo.EXPECTED) for name in table.columns):
        yield from promptfoo.entries(table, path)
        return
    keys = {name: name if _ALIASES.get(name) in table.columns else _ALIASES.get(name, name) for name in table.columns}
    if len(set(keys.values())) < len(keys):
        raise InputError(f"{path}:{table.line}: `prompt` and `question` could each be the input; name it `input`")
    known = _keys()
    for key in keys.values():
        if key not in known and key not in records.NOTES:
            hint = inputs.suggest(key, known) or "; a column for people is named `notes`, or starts with #"
            raise InputError(f"{path}:{table.line}: unknown column {key!r}{hint}")
    for line, row in table.rows:
        cells = {keys[name]: text for name, text in row.items() if text and keys[name] in known}
        yield line, {key: _cell(key, text, path, line) for key, text in cells.items()}


def read_golden(path: Path) -> list[Case]:
    found = _rows(path) if tables.is_table(path) else records.read_records(path, typed=("json_schema",))
    return records.collect(path, found, golden_case, golden_entry())
