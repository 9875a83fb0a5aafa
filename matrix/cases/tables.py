"""Cases in CSV or TSV, as spreadsheets save them. Every cell stays text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from dgem_matrix import inputs, limits
from dgem_matrix.errors import InputError
from dgem_matrix.syntax.json_text import parse_json
from dgem_matrix.syntax.yaml_text import parse_yaml
from dgem_matrix.text import shortened, some

_DELIMITERS = ",;\t|"
Cells = Iterator[tuple[int, list[str]]]


class UnknownColumns(InputError):
    """A reader cannot place the columns, so the file may well be of another kind."""


@dataclass(frozen=True)
class Sheet:
    line: int  # of the header
    columns: list[str]  # in lower case, with `_` between words
    rows: Iterator[tuple[int, dict[str, str]]]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".tab")


def list_in(cell: str, path: Path, line: int) -> Any:
    """A list in a cell, as JSON or as pandas writes one."""
    if cell.lstrip("[{ ").startswith("'") and "\\" not in cell:
        return parse_yaml(cell, path, line)
    return parse_json(cell, path, line)


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.casefold())


def _cells(text: str, delimiter: str, path: Path) -> Cells:
    """Rows that hold something, each with the line that it starts on."""
    lines = (match[0] for match in re.finditer(r".*+\n|.+", text))  # a StringIO would take four bytes a letter
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = 'a quoted cell does not end at its closing quote; inside a cell, write a quote as ""'
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {limits.FIELD_CHARS:,} characters"
        raise InputError(f"{path}:{line}: {cause}") from None


def _rows(cells: Cells, names: list[str], path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    kept = [(at, name) for at, name in enumerate(names) if name and not name.startswith(("#", "unnamed:"))]
    width = max(at for at, name in enumerate(names) if name) + 1
    for line, row in cells:
        if any(row[width:]):
            raise InputError(f"{path}:{line}: more cells than the header has; quote a cell that holds the separator")
        if row[0].casefold() == names[0] and list(map(column_name, row)) == names:  # files joined end to end
            continue
        if row == ["```"]:  # copied from Markdown; the opening line is above the header
            continue
        yield line, {name: row[at] if at < len(row) else "" for at, name in kept}


def _first_rows(text: str, path: Path) -> list[tuple[int, list[str]]]:
    """Under the separator that makes the most cells of them."""
    readings: list[list[tuple[int, list[str]]]] = [[]]
    for delimiter in _DELIMITERS:
        with suppress(InputError):
            readings.append(list(islice(_cells(text, delimiter, path), limits.HEADER_LINES)))
    return max(readings, key=lambda rows: sum(len(row) for _, row in rows))


def _check_bare_quiz(rows: list[tuple[int, list[str]]], path: Path) -> None:
    """Questions with options and a letter, as MMLU has them. An option may well be a word that names a column."""
    letters = list(ascii_uppercase[: len(rows[0][1][1:-1])]) if rows else []
    if len(letters) > 1 and all(row[-1] in letters for _, row in rows):
        raise InputError(f"{path}:1: no header row; add this as the first line: question,{','.join(letters)},answer")


def _no_header(rows: list[tuple[int, list[str]]], path: Path, wanted: str) -> UnknownColumns:
    """A row of names that we do not know looks like a row of data, so the message fits both."""
    if not rows:
        return UnknownColumns(f"{path}:1: cannot read any row; name the columns {wanted} in a header row")
    line, widest = max(rows, key=lambda row: len(row[1]))
    names = some([repr(shortened(cell, 40)) for cell in widest], 8)
    return UnknownColumns(
        f"{path}:{line}: cannot tell what the columns {names} hold; name them {wanted} in a header row, or give "
        "--text-column with --label-column or --answer-column"
    )


def read_table(path: Path, is_header: Callable[[Collection[str]], bool], wanted: str) -> Sheet:
    """The header is the first row, under any separator, with two names or more that `is_header` accepts."""
    text = inputs.read_text(path, limits.CASE_FILE_BYTES)
    csv.field_size_limit(limits.FIELD_CHARS)
    first_rows = _first_rows(text, path)
    _check_bare_quiz(first_rows, path)
    headers = []
    for delimiter in _DELIMITERS:
        with suppress(InputError):  # quotes make sense under the right separator only
            for line, row in islice(_cells(text, delimiter, path), limits.HEADER_LINES):
                names = list(map(column_name, row))
                if sum(map(bool, names)) > 1 and is_header(names):
                    headers.append((line, delimiter, names))
                    break
    if not headers and is_header(only := [column_name(text.partition("\n")[0].strip('" '))]):
        headers.append((1, "\t" if path.suffix.lower() != ".csv" else ",", only))
    if not headers:
        raise _no_header(first_rows, path, wanted)
    line, delimiter, names = min(headers)
    columns = [name for name in names if name and not name.startswith(("#", "unnamed:"))]
    if len(columns) > limits.COLUMNS:
        raise InputError(f"{path}:{line}: more than the limit of {limits.COLUMNS:,} columns")
    for name, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{path}:{line}: the column {name!r} is there twice")
    below = (row for row in _cells(text, delimiter, path) if row[0] > line)
    return Sheet(line, columns, _rows(below, names, path))
