"""Labelled examples, a text and a label each, as cases of one question."""

import hashlib
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice, takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from dgem_matrix import limits
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.reading import Reading, as_input, quoted
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import Sheet, column_name, list_in
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.text import composed, counted, folded, some

# Within a role, a name in an earlier group wins; two names of one group are ambiguous.
_ROLES = {
    "label": (
        "label_text label_name",  # beside these, `label` holds numbers
        "label labels",
        "expected expected_label expected_output true_label gold gold_label ground_truth class category intent target"
        " sentiment topic answer output",
    ),
    "text": (
        "text",
        "input state message ticket sentence content body review comment query question utterance prompt description"
        " tweet document email feedback subject title context passage answer response sentence1 sentence2 premise"
        " hypothesis ticket_text message_text review_text comment_text input_text",
    ),
    "id": ("id case_id",),
    "subset": ("subset",),
}
_GROUPS = {role: [set(group.split()) for group in groups] for role, groups in _ROLES.items()}
_YES_NO = dict.fromkeys(("yes", "y", "true", "1", "1.0"), "yes") | dict.fromkeys(("no", "n", "false", "0", "0.0"), "no")
_SHORT_NAME = re.compile(r"#.*|[^_]{0,20}(_[^_]{0,20}){0,3}")
WANTED = "`text` and `label`"


MULTIPLE_CHOICE = "Which option answers the question?"
_OWN_ANSWERS = ("answer", "output")  # more often each row's own answer than one of a few labels
_MOSTLY, _ENOUGH_ROWS = 0.8, 10


class _Example(NamedTuple):
    line: int
    text: str
    label: str
    id: str
    subset: str
    options: tuple[str, ...]  # of a multiple-choice question
    variables: dict[str, str]


def _candidates(role: str, names: Collection[str]) -> list[str]:
    return next((found for group in _GROUPS[role] if (found := [name for name in names if name in group])), [])


def is_header(reading: Reading, names: Collection[str]) -> bool:
    given = {column_name(name) for name in (reading.text_column, reading.label_column) if name} | reading.variables
    known = {*_candidates("text", names), *_candidates("label", names), *given.intersection(names)}
    return len(known) > 1 or (bool(known) and all(map(_SHORT_NAME.fullmatch, names)))


def option_columns(names: Collection[str]) -> list[str]:
    for prefix in ("", "option_", "choice_"):
        if len(found := list(takewhile(names.__contains__, (prefix + letter for letter in ascii_lowercase)))) > 1:
            return found
    return [name for name in ("choices", "options") if name in names][:1]


def _which(role: str, names: Collection[str], place: str) -> InputError:
    flags = "--text-column" if role == "text" else "--label-column, or --answer-column if each row has its own answer"
    if role in ("id", "subset"):
        return InputError(f"{place}: {quoted(names)} could each be the {role}; name only the right one `{role}`")
    among = f" among {quoted(names)}" if names else ""
    return InputError(f"{place}: cannot tell which column is the {role}{among}; say which with {flags}")


def _columns(names: Collection[str], reading: Reading, place: str) -> dict[str, str]:
    """The column of each role. A text or a label with an unusual name is the only column left."""
    given = {"text": reading.given("text", names, place), "label": reading.given("label", names, place)}
    columns = {role: name for role, name in given.items() if name}
    options, templated = option_columns(names), reading.variables.intersection(names)
    left = [name for name in names if name not in (*columns.values(), *options)]
    for role in (role for role in _ROLES if role not in columns):
        found = _candidates(role, [name for name in left if role != "label" or name not in templated])
        if role == "label" and options:
            found = [name for name in found if name in ("answer", "target")] or found
        if len(found) > 1 and not (role == "text" and templated):
            raise _which(role, found, place)
        if len(found) == 1:
            columns[role] = left.pop(left.index(found[0]))
    left = [name for name in left if name not in NOTES and name not in templated]
    rivals = [name for name in left if {"answer", "label"} & set(name.split("_"))]
    if rivals and not given["label"] and columns.get("label") in _GROUPS["label"][-1] and not options:
        raise _which("label", [columns["label"], *rivals], place)
    for role in ("label",) if templated else ("text", "label"):
        if role not in columns:
            if len(left) != 1:
                raise _which(role, left, place)
            columns[role] = left.pop()
    return columns


def _options(row: Json, columns: list[str], path: Path, line: int) -> tuple[str, ...]:
    cells: Any = [row.get(name) for name in columns]
    if len(cells) == 1:
        cells = list_in(cells[0], path, line) if isinstance(cells[0], str) else cells[0]
    if not isinstance(cells, list):
        raise InputError(f"{path}:{line}: {columns[0]}: should be a list of options")
    return tuple("" if cell is None else as_text(cell).strip() for cell in cells)


def _examples(path: Path, table: Sheet, columns: Mapping[str, str], reading: Reading) -> Iterator[_Example]:
    options, named = (
        option_columns(table.columns),
        [name for name in table.columns if name in reading.variables and name != columns["label"]],
    )
    for count, (line, row) in enumerate(table.rows):
        if count == limits.CASES_PER_SUITE:
            raise InputError(f"{path}:{line}: more than the limit of {limits.CASES_PER_SUITE:,} cases")
        variables = {name: "" if row.get(name) is None else as_text(row[name]) for name in named}
        cells = {}
        for role in _ROLES:
            value = row.get(columns[role]) if role in columns else as_input(variables) if role == "text" else None
            if isinstance(value, list | dict):
                raise InputError(f"{path}:{line}: {columns[role]}: should be one text, not a list or an object")
            cells[role] = "" if value is None else str(value).strip()
            if not cells[role] and role in ("text", "label"):
                raise InputError(
                    f"{path}:{line}: {columns.get(role, role)!r} is empty; fill in the {role}, or remove the row"
                )
        yield _Example(
            line, **cells, options=_options(row, options, path, line) if options else (), variables=variables
        )


def _key(label: str) -> str:
    return folded(unicodedata.normalize("NFKC", label)).removesuffix(".")


def _questions(examples: list[_Example], column: str, instructions: str | None, place: str) -> dict[str, Question]:
    """The question for each spelling of a label. Options are sorted, so that the order of rows changes nothing."""
    counts = Counter(example.label for example in examples)
    options: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        options.setdefault(_key(label), " ".join(label.split()))
    topic = "label" if column.startswith(("label", "expected", "gold", "true", "ground")) else column.replace("_", " ")
    if options.keys() <= _YES_NO.keys() and (len(options) > 1 or min(options).isalpha()):
        asked = instructions or f'Is "{topic}" true of this text?'
        return {label: Question("label", "noul", asked, None, _YES_NO[_key(label)]) for label in counts}
    if len(options) == 1:
        raise InputError(f"{place}: every row has the label {examples[0].label!r}; add examples of another label")
    if len(options) > limits.LABELS:
        raise InputError(f"{place}: {column!r} has more than the limit of {limits.LABELS:,} labels")
    criteria = dict.fromkeys(options[key] for key in sorted(options))
    asked = instructions or f"Which {topic} fits this text best?"
    return {label: Question("label", "choice", asked, criteria, options[_key(label)]) for label in counts}


def as_table(path: Path, records: Iterable[tuple[int, Any]]) -> Sheet:
    """Of JSON or YAML, where a record may leave a key out."""
    rows = []
    for line, record in islice(records, limits.CASES_PER_SUITE + 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}:{line}: should be an object with the keys {WANTED}")
        rows.append((line, {column_name(key): value for key, value in record.items()}))
    return Sheet(rows[0][0], list(dict.fromkeys(key for _, row in rows for key in row)), iter(rows))


def _multiple_choice(example: _Example, counted_from: int, instructions: str | None, path: Path) -> Question:
    """Its label is an option's letter, its number or its text."""
    places = {option: option for option in example.options}
    places |= dict(zip(ascii_uppercase, example.options, strict=False))
    if counted_from >= 0:
        places |= {str(number): option for number, option in enumerate(example.options, counted_from)}
    expected = places.get(example.label.strip("()").upper()) or places.get(example.label)
    criteria = dict.fromkeys(filter(None, example.options))
    if not expected or len(criteria) < 2:
        raise InputError(
            f"{path}:{example.line}: {example.label!r} is not the letter, the number or the text of one of two or "
            f"more options"
        )
    return Question("label", "choice", instructions or MULTIPLE_CHOICE, criteria, expected)


def _first_number(examples: list[_Example], place: str) -> int:
    """Whether numbered answers count from 0 or from 1; -1 if they are no numbers of options."""
    if not all(one.label.isdecimal() for one in examples) or all(one.label in one.options for one in examples):
        return -1
    if any(one.label == "0" for one in examples):
        return 0
    if any(one.label == str(len(one.options)) for one in examples):
        return 1
    raise InputError(f"{place}: cannot tell whether the answers count options from 0 or from 1; write them as letters")


def _check_labels_repeat(examples: list[_Example], column: str, place: str) -> None:
    different = len({_key(example.label) for example in examples})
    is_enough = len(examples) >= _ENOUGH_ROWS or column in _OWN_ANSWERS or not _candidates("label", [column])
    if is_enough and different >= _MOSTLY * len(examples) and not all(_key(one.label) in _YES_NO for one in examples):
        raise InputError(
            f"{place}: {different:,} of the {len(examples):,} values of {column!r} differ; if they are labels, add "
            f"--label-column {shlex.quote(column)}, and if each is its row's own answer, --answer-column "
            f"{shlex.quote(column)}"
        )


def labelled_cases(path: Path, table: Sheet, instructions: str | None, reading: Reading) -> Iterator[tuple[int, Case]]:
    place = f"{path}:{table.line}"
    reading.check_variables(table.columns, place)
    columns = _columns(table.columns, reading, place)
    examples, column = list(_examples(path, table, columns, reading)), columns["label"]
    if not examples:
        return
    if options := option_columns(table.columns):
        counted_from = _first_number(examples, place)
        questions = [_multiple_choice(example, counted_from, instructions, path) for example in examples]
        chosen = f"the options from {quoted(options)}"
    else:
        if not reading.label_column:
            _check_labels_repeat(examples, column, place)
        by_spelling = _questions(examples, column, instructions, place)
        questions = [by_spelling[example.label] for example in examples]
        chosen = f"{len(questions[0].labels):,} labels: {some(questions[0].labels, 8)}"
    texts = quoted([columns["text"]] if "text" in columns else examples[0].variables)
    reading.say(
        path, f"{counted(len(examples), 'case')}; the text is {texts} and the label is {column!r}, with {chosen}"
    )
    copies: Counter[str] = Counter()
    for example, question in zip(examples, questions, strict=True):
        if not (id := example.id):  # from the row's content, so that it holds when rows move
            content = "\0".join((composed(example.text), _key(question.expected or ""), folded(example.subset)))
            id = hashlib.sha256(content.encode()).hexdigest()[:12]
            copies[id] += 1
            id += f"-{copies[id]}" if copies[id] > 1 else ""
        yield example.line, Case(id, example.text, (question,), example.subset or None, variables=example.variables)
