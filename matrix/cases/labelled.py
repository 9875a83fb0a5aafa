"""Labelled examples, a text and a label each, as cases of one question."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dgem_matrix import limits
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.cases.records import NOTES
from dgem_matrix.cases.tables import Sheet, column_name
from dgem_matrix.errors import InputError
from dgem_matrix.text import composed, folded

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


class _Example(NamedTuple):
    line: int
    text: str
    label: str
    id: str
    subset: str


def _candidates(role: str, names: Collection[str]) -> list[str]:
    return next((found for group in _GROUPS[role] if (found := [name for name in names if name in group])), [])


def is_header(names: Collection[str]) -> bool:
    known = {*_candidates("text", names), *_candidates("label", names)}
    return len(known) > 1 or (bool(known) and all(map(_SHORT_NAME.fullmatch, names)))


def _columns(names: Collection[str], place: str) -> dict[str, str]:
    """The column of each role. A text or a label with an unusual name is the only column left."""
    columns, left = {}, list(names)
    for role in _ROLES:
        found = _candidates(role, left)
        if len(found) > 1:
            raise InputError(f"{place}: {found[0]!r} and {found[1]!r} could each be the {role}; {_rename(role)}")
        if found:
            columns[role] = left.pop(left.index(found[0]))
    left = [name for name in left if name not in NOTES]
    for role in ("text", "label"):
        if role not in columns:
            if len(left) != 1:
                among = f" among {', '.join(map(repr, left[:8]))}" if left else ""
                raise InputError(f"{place}: cannot tell which column is the {role}{among}; {_rename(role)}")
            columns[role] = left.pop()
    return columns


def _rename(role: str) -> str:
    return f"name only the right one `{role}`"


def _examples(path: Path, rows: Iterable[tuple[int, Any]], columns: Mapping[str, str]) -> Iterator[_Example]:
    for count, (line, row) in enumerate(rows):
        if count == limits.CASES_PER_SUITE:
            raise InputError(f"{path}:{line}: more than the limit of {limits.CASES_PER_SUITE:,} cases")
        cells = {}
        for role in _ROLES:
            value = row.get(columns.get(role))
            if isinstance(value, list | dict):
                raise InputError(f"{path}:{line}: {columns[role]}: should be one text, not a list or an object")
            cells[role] = "" if value is None else str(value).strip()
            if not cells[role] and role in ("text", "label"):
                raise InputError(f"{path}:{line}: {columns[role]!r} is empty; fill in the {role}, or remove the row")
        yield _Example(line, **cells)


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
        raise InputError(f"{place}: {column!r} has more than the limit of {limits.LABELS:,} labels; {_rename('label')}")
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


def labelled_cases(path: Path, table: Sheet, instructions: str | None) -> Iterator[tuple[int, Case]]:
    place = f"{path}:{table.line}"
    columns = _columns(table.columns, place)
    examples = list(_examples(path, table.rows, columns))
    if not examples:
        return
    column = columns["label"]
    questions = _questions(examples, column, instructions, place)
    first = questions[examples[0].label]
    if first.type == "choice" and len(first.labels) == len(examples) and not _candidates("label", [column]):
        raise InputError(f"{place}: no value of {column!r} repeats; name the columns {WANTED} in a header row")
    copies: Counter[str] = Counter()
    for example in examples:
        question, id = questions[example.label], example.id
        if not id:  # from the row's content, so that it holds when rows move
            content = "\0".join((composed(example.text), _key(question.expected or ""), folded(example.subset)))
            id = hashlib.sha256(content.encode()).hexdigest()[:12]
            copies[id] += 1
            id += f"-{copies[id]}" if copies[id] > 1 else ""
        yield example.line, Case(id, example.text, (question,), example.subset or None)
