"""Labelled examples, a text and a label each, as cases of one question."""

import hashlib
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dgem_matrix import limits
from dgem_matrix.cases.columns import ROLES, WANTED, candidates, columns_by_role
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.options import Options, chosen_option, first_number, option_columns, options_in
from dgem_matrix.cases.reading import Reading, as_input, as_variable, quoted
from dgem_matrix.cases.tables import Sheet, column_name
from dgem_matrix.errors import InputError
from dgem_matrix.text import composed, counted, folded, some

_YES_NO = dict.fromkeys(("yes", "y", "true", "1", "1.0"), "yes") | dict.fromkeys(("no", "n", "false", "0", "0.0"), "no")
_MULTIPLE_CHOICE = "Which option answers the question?"
_NEARLY_ALL = 0.8
_ENOUGH_ROWS = 10  # in fewer, true labels may well not repeat


class LabelledRow(NamedTuple):
    line: int
    text: str
    label: str
    id: str
    subset: str
    options: Options  # of a multiple-choice question
    variables: dict[str, str]


def _examples(path: Path, table: Sheet, columns: Mapping[str, str], reading: Reading) -> Iterator[LabelledRow]:
    of_options = option_columns(table.columns)
    templated = [name for name in table.columns if name in reading.variables and name != columns["label"]]
    for count, (line, row) in enumerate(table.rows):
        if count == limits.CASES_PER_SUITE:
            raise InputError(f"{path}:{line}: more than the limit of {limits.CASES_PER_SUITE:,} cases")
        variables = {name: as_variable(row.get(name)) for name in templated}
        cells = dict.fromkeys(ROLES, "") | {"text": as_input(variables).strip()}
        for role, name in columns.items():
            value = row.get(name)
            if isinstance(value, list | dict):
                raise InputError(f"{path}:{line}: {name}: should be one text, not a list or an object")
            cells[role] = "" if value is None else str(value).strip()
        for role in ("label", "text"):
            if not cells[role]:
                name = columns.get(role, role)
                raise InputError(f"{path}:{line}: {name!r} is empty; fill in the {role}, or remove the row")
        options = options_in(row, of_options, path, line) if of_options else ()
        yield LabelledRow(line, **cells, options=options, variables=variables)


def _key(label: str) -> str:
    return folded(unicodedata.normalize("NFKC", label)).removesuffix(".")


def _questions(examples: list[LabelledRow], column: str, instructions: str | None, place: str) -> dict[str, Question]:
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


def _multiple_choices(
    examples: list[LabelledRow], instructions: str | None, path: Path, place: str
) -> Iterator[Question]:
    counted_from = first_number([(example.label, example.options) for example in examples], place)
    for example in examples:
        expected = chosen_option(example.label, example.options, counted_from, f"{path}:{example.line}")
        criteria = dict.fromkeys(filter(None, example.options))
        yield Question("label", "choice", instructions or _MULTIPLE_CHOICE, criteria, expected)


def _suggests_own_answers(columns: Mapping[str, str]) -> bool:
    """Whether the names are more often those of a question and its own answer than of a text and its label."""
    is_asked = columns.get("text") in ("input", "prompt", "question")
    return columns["label"] in ("answer", "output") or (is_asked and columns["label"] in ("target", "expected"))


def _check_labels_repeat(examples: list[LabelledRow], columns: Mapping[str, str], place: str) -> None:
    column, labels = columns["label"], {_key(example.label) for example in examples}
    has_usual_name = bool(candidates("label", [column]))
    if len(examples) >= _ENOUGH_ROWS or _suggests_own_answers(columns):
        is_doubtful = len(labels) >= _NEARLY_ALL * len(examples)
    else:
        is_doubtful = len(labels) == len(examples) and not has_usual_name
    if is_doubtful and not labels <= _YES_NO.keys():
        name = shlex.quote(column)
        or_header = "" if has_usual_name else f"; if this line is no header, name {WANTED} in a header row"
        raise InputError(
            f"{place}: {len(labels):,} of the {len(examples):,} values of {column!r} differ; if they are labels, add "
            f"--label-column {name}, and if each is its row's own answer, --answer-column {name}{or_header}"
        )


def _id_from_content(example: LabelledRow, question: Question, copies: Counter[str]) -> str:
    """It holds when rows move."""
    content = "\0".join((composed(example.text), _key(question.expected or ""), folded(example.subset)))
    id = hashlib.sha256(content.encode()).hexdigest()[:12]
    copies[id] += 1
    return id if copies[id] == 1 else f"{id}-{copies[id]}"


def labelled_cases(
    path: Path, table: Sheet, instructions: str | None, reading: Reading
) -> Iterator[tuple[LabelledRow, Case]]:
    place = f"{path}:{table.line}"
    reading.check_variables(table.columns, place)
    columns = columns_by_role(table.columns, reading, place)
    examples, label = list(_examples(path, table, columns, reading)), columns["label"]
    if not examples:
        return
    if of_options := option_columns(table.columns):
        questions = list(_multiple_choices(examples, instructions, path, place))
        among = f"the options from {quoted(of_options)}"
    else:
        if not reading.label_column:
            _check_labels_repeat(examples, columns, place)
        by_spelling = _questions(examples, label, instructions, place)
        questions = [by_spelling[example.label] for example in examples]
        among = f"{len(questions[0].labels):,} labels: {some(questions[0].labels, 8)}"
    text = quoted([columns["text"]] if "text" in columns else examples[0].variables)
    reading.say(path, f"{counted(len(examples), 'case')}; the text is {text} and the label is {label!r}, with {among}")
    copies: Counter[str] = Counter()
    for example, question in zip(examples, questions, strict=True):
        id = example.id or _id_from_content(example, question, copies)
        yield example, Case(id, example.text, (question,), example.subset or None, variables=example.variables)
