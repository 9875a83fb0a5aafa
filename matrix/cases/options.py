"""The options of a multiple-choice question, and which of them a row's answer names."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from dgem_matrix.cases.reading import as_variable
from dgem_matrix.cases.tables import list_in
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json

Options = tuple[str, ...]  # an empty one keeps its place, so that the others keep their letters


def option_columns(names: Collection[str]) -> list[str]:
    """A column for each option, or one that holds a list of them."""
    for prefix in ("", "option_", "choice_"):
        lettered = (prefix + letter for letter in ascii_lowercase)
        found = list(takewhile(names.__contains__, lettered))
        if len(found) > 1:
            return found
    return [name for name in ("choices", "options") if name in names][:1]


def options_in(row: Json, columns: list[str], path: Path, line: int) -> Options:
    cells: Any = [row.get(name) for name in columns]
    if len(cells) == 1:
        cells = list_in(cells[0], path, line) if isinstance(cells[0], str) else cells[0]
    if not isinstance(cells, list):
        raise InputError(f"{path}:{line}: {columns[0]}: should be a list of options")
    return tuple(as_variable(cell).strip() for cell in cells)


def first_number(answers: Sequence[tuple[str, Options]], place: str) -> int | None:
    """Whether numbered answers count options from 0 or from 1. None if they are letters, or the options' texts."""
    if not all(answer.isdecimal() for answer, _ in answers) or all(answer in options for answer, options in answers):
        return None
    if any(answer == "0" for answer, _ in answers):
        return 0
    if any(answer == str(len(options)) for answer, options in answers):
        return 1
    raise InputError(f"{place}: cannot tell whether the answers count options from 0 or from 1; write them as letters")


def chosen_option(answer: str, options: Options, counted_from: int | None, place: str) -> str:
    """The answer is an option's letter, its number or its text."""
    by_mark = dict(zip(ascii_uppercase, options, strict=False))
    if counted_from is not None:
        by_mark |= {str(number): option for number, option in enumerate(options, counted_from)}
    chosen = by_mark.get(answer.strip("().").upper()) or (answer if answer in options else "")
    if not chosen or len(set(filter(None, options))) < 2:
        raise InputError(
            f"{place}: {answer!r} is not the letter, the number or the text of one of two or more options; if the "
            "columns are no options, give --answer-column"
        )
    return chosen
