"""A user's own file of decision cases."""

from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dgem_matrix import inputs
from dgem_matrix.cases import columns, labelled, records, tables
from dgem_matrix.cases.model import Case, Question, QuestionType, yes_or_no
from dgem_matrix.cases.reading import Reading
from dgem_matrix.definition.base import Strict
from dgem_matrix.errors import InputError


class QuestionEntry(Strict):
    type: Annotated[QuestionType, BeforeValidator(lambda name: "noul" if name == "boolean" else name)]
    instructions: Any = None
    criteria: Any = Field(None, description="noul: true and false; choice: the options; score: levels, lowest first")

    @model_validator(mode="after")
    def _criteria_fit_the_type(self) -> Self:
        criteria = self.criteria
        if self.type == "noul":
            if criteria is not None and not (isinstance(criteria, dict) and set(criteria) <= {"true", "false"}):
                raise ValueError("the criteria of a noul are an object with the keys `true` and `false`")
        elif not isinstance(criteria, list | dict if self.type == "choice" else list) or len(criteria) < 2:
            raise ValueError(f"a {self.type} needs two or more {'options' if self.type == 'choice' else 'levels'}")
        elif len({str(label) for label in criteria}) < len(criteria):
            raise ValueError("the criteria hold the same entry twice")
        return self

    def question(self, id: str, expected: Any) -> Question:
        criteria = self.criteria
        if self.type == "choice" and isinstance(criteria, list):
            criteria = dict.fromkeys(map(str, criteria))
        try:
            gold = None if expected is None else _gold(self.type, criteria, expected)
        except ValueError as error:
            raise ValueError(f"expected.{id}: {error}") from None
        return Question(id, self.type, self.instructions, criteria, gold)


def _gold(type: QuestionType, criteria: Any, expected: Any) -> str:
    if isinstance(expected, float) and expected.is_integer() and str(expected) not in map(str, criteria or ()):
        expected = int(expected)  # as a table with gaps exports whole numbers
    if type == "noul":
        return yes_or_no(expected)
    text = str(expected)
    if type == "choice" and text in criteria:
        return text
    names = [str(label) for label in criteria]
    matches = [index for index, name in enumerate(names) if name.strip().casefold() == text.strip().casefold()]
    if type == "score" and text.isdecimal() and int(text) < len(names):
        if matches and matches != [int(text)] and not isinstance(expected, str):
            raise ValueError(f'{text} is both a level and the index of another; write "{names[matches[0]]}" as text')
        matches = matches or [int(text)]
    if len(matches) != 1:
        raise ValueError(f"{expected!r} is not one of the criteria{inputs.suggest(text, names)}")
    return names[matches[0]] if type == "choice" else str(matches[0])


class CaseEntry(Strict):
    id: str = Field(min_length=1, max_length=256)
    subset: str | None = None
    tier: str | None = None
    state: Any = Field(description="What the model reads: text or any JSON")
    questions: dict[str, QuestionEntry] = Field(min_length=1)
    expected: dict[str, Any] = Field(min_length=1, description="Question id to its right answer")

    @field_validator("state")
    @classmethod
    def _not_null(cls, state: Any) -> Any:
        if state is None:
            raise ValueError("cannot be null")
        return state

    def case(self) -> Case:
        for id in self.questions:
            if not id or id != id.strip() or ":" in id or "\n" in id:
                raise ValueError(f"the question id {id!r} is empty or holds a colon, a newline or outer spaces")
        for id, answer in self.expected.items():
            if id not in self.questions:
                raise ValueError(f"expected.{id}: no such question{inputs.suggest(id, self.questions)}")
            if answer is None:
                raise ValueError(f"expected.{id}: cannot be null")
        questions = tuple(entry.question(id, self.expected.get(id)) for id, entry in self.questions.items())
        return Case(self.id, self.state, questions, self.subset, self.tier)


def _case(record: Any, position: int) -> Case:
    if isinstance(record, dict):
        record = {key: value for key, value in record.items() if key not in records.NOTES}
    return CaseEntry.model_validate(record).case()


def _labelled(path: Path, table: tables.Sheet, question: str | None, reading: Reading) -> list[Case]:
    found = ((example.line, case) for example, case in labelled.labelled_cases(path, table, question, reading))
    return records.collect(path, found, lambda case, _: case, CaseEntry)


def read_cases(path: Path, question: str | None = None, reading: Reading | None = None) -> list[Case]:
    """Labelled examples, of which `question` is asked, or cases that bring their own questions."""
    reading = reading or Reading()
    is_header = partial(columns.is_header, reading)
    if tables.is_table(path):
        return _labelled(path, tables.read_table(path, is_header, columns.WANTED), question, reading)
    found = records.read_records(path, typed=("state", "expected"))
    head = list(islice(found, 1))
    found = chain(head, found)
    for line, first in head:
        names = set(map(tables.column_name, first)) if isinstance(first, dict) else set()
        if is_header(names) and "questions" not in names and not isinstance(first.get("expected"), dict):
            return _labelled(path, labelled.as_table(path, found), question, reading)
        if question and "questions" in names:
            raise InputError(f"{path}:{line}: these cases bring their own questions; leave `question` out")
    return records.collect(path, found, _case, CaseEntry)
