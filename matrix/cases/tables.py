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
from dgem_matrix.text import some

_DELIMITERS = ",;\t|"
_COLUMN_NAME = re.compile(r"|[^\W\d][\w.:/()#-]{0,39}( [\w/()#-]{1,20}){0,3}")
_OR_FLAGS = "or give --text-column with --label-column or --answer-column"
Cells = Iterator[tuple[int, list[str]]]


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


def _no_header(text: str, path: Path, wanted: str) -> InputError:
    rows: list[tuple[int, list[str]]] = []
    for delimiter in _DELIMITERS:
        with suppress(InputError):
            rows = max(
                rows,
                list(islice(_cells(text, delimiter, path), limits.HEADER_LINES)),
                key=lambda found: sum(len(row) for _, row in found),
            )
    width = max((len(row) for _, row in rows), default=0)
    line, first = next(((line, row) for line, row in rows if len(row) == width), (1, []))
    letters = ascii_uppercase[: width - 2]
    if len(letters) > 1 and all(row[-1] in tuple(letters) for _, row in rows):
        return InputError(f"{path}:1: no header row; add this as the first line: question,{','.join(letters)},answer")
    if first and all(_COLUMN_NAME.fullmatch(cell) for cell in first):
        return InputError(
            f"{path}:{line}: cannot tell what the columns {some(list(map(repr, first)), 8)} hold; name them "
            f"{wanted}, {_OR_FLAGS}"
        )
    return InputError(f"{path}:1: no header row; name the columns {wanted}")


def read_table(path: Path, is_header: Callable[[Collection[str]], bool], wanted: str) -> Sheet:
    """The header is the first row, under any separator, with two names or more that `is_header` accepts."""
    text = inputs.read_text(path, limits.CASE_FILE_BYTES)
    csv.field_size_limit(limits.FIELD_CHARS)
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
        raise _no_header(text, path, wanted)
    line, delimiter, names = min(headers)
    columns = [name for name in names if name and not name.startswith(("#", "unnamed:"))]
    if len(columns) > limits.COLUMNS:
        raise InputError(f"{path}:{line}: more than the limit of {limits.COLUMNS:,} columns")
    for name, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{path}:{line}: the column {name!r} is there twice")
    below = (row for row in _cells(text, delimiter, path) if row[0] > line)
    return Sheet(line, columns, _rows(below, names, path))
