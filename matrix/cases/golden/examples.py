"""Labelled examples as chat cases, whose label is read from the reply."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase

from dgem_matrix.cases import records
from dgem_matrix.cases.golden.entry import golden_entry
from dgem_matrix.cases.labelled import LabelledRow, labelled_cases
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.options import option_columns
from dgem_matrix.cases.reading import Reading
from dgem_matrix.cases.tables import Sheet
from dgem_matrix.checks.label import Label
from dgem_matrix.errors import InputError


def _chat(case: Case, text: str, variables: dict[str, str], label: str, labels: tuple[str, ...]) -> Case:
    messages = [{"role": "user", "content": text}]
    return Case(case.id, messages, (), case.subset, checks=(Label("label", label),), variables=variables, labels=labels)


def _with_options(case: Case, example: LabelledRow, reading: Reading, places_options: bool) -> Case:
    """Asked by letter. Unless the template places the options itself, they follow the question."""
    lettered = {letter: option for letter, option in zip(ascii_uppercase, example.options, strict=False) if option}
    right = next(letter for letter, option in lettered.items() if option == case.questions[0].expected)
    text, variables = example.text, example.variables
    if not places_options:
        text += "".join(f"\n{letter}. {option}" for letter, option in lettered.items())
        variables = {name: text if value.strip() == example.text else value for name, value in variables.items()}
    if not reading.templates:
        text += "\n\nAnswer with the letter of the right option."
    return _chat(case, text, variables, right, tuple(lettered))


def _chats(path: Path, table: Sheet, reading: Reading) -> Iterator[tuple[int, Case]]:
    places_options = not reading.variables.isdisjoint(option_columns(table.columns))
    labels: tuple[str, ...] = ()  # one tuple for all rows, since it may be long
    for example, case in labelled_cases(path, table, None, reading):
        if len(example.options) > len(ascii_uppercase):
            raise InputError(f"{path}:{example.line}: more options than there are letters to ask them by")
        if example.options:
            yield example.line, _with_options(case, example, reading, places_options)
            continue
        (question,) = case.questions
        labels, text = labels or question.labels, example.text
        if not reading.templates:
            text += f"\n\n{question.instructions} Answer with one of: {', '.join(labels)}."
        yield example.line, _chat(case, text, example.variables, str(question.expected), labels)


def read_examples(path: Path, table: Sheet, reading: Reading) -> list[Case]:
    """With no prompt or system message of the user's own, each text is followed by our question."""
    return records.collect(path, _chats(path, table, reading), lambda case, _: case, golden_entry())
