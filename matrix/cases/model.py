"""The one shape of a case, whichever route asks it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dgem_matrix.jsonio import Json, as_text

if TYPE_CHECKING:
    from dgem_matrix.checks.base import Check

QuestionType = Literal["noul", "choice", "score"]


@dataclass(frozen=True, slots=True)
class Question:
    """`criteria` is as on the wire: true/false descriptions, a map of options in display order, or a list of levels."""

    id: str
    type: QuestionType
    instructions: Any = None
    criteria: Any = None
    expected: str | None = None  # one of `labels`; None is asked but not scored
    soft: Mapping[str, float] | None = None  # a gold distribution over `labels`
    values: tuple[float, ...] | None = None  # what each level of a score is worth; by default its index
    gold_value: float | None = None  # by default the value of the expected level
    tolerance: float = 0.0  # a level this near the gold value is right

    @property
    def labels(self) -> tuple[str, ...]:
        """yes and no; the options; or the level indices, counted from 0."""
        if self.type == "noul":
            return ("yes", "no")
        if self.type == "choice":
            return tuple(self.criteria)
        return tuple(str(level) for level in range(len(self.criteria)))


@dataclass(frozen=True, slots=True)
class Case:
    """A chat case has messages for its `state` and no questions. Without `checks` it is only compared."""

    id: str
    state: Any
    questions: tuple[Question, ...]
    subset: str | None = None
    tier: str | None = None  # the item's difficulty in its source
    block: str | None = None  # the part of a suite that is made of several
    instructions: str | None = None  # context that all questions share
    samples: int | str | None = None
    images: tuple[Path, ...] = ()
    checks: tuple[Check, ...] = ()
    body: Json = field(default_factory=dict)  # the other keys of a chat request
    variables: Mapping[str, str] = field(default_factory=dict)  # the columns that a template names
    labels: tuple[str, ...] = ()  # all that a `label` check chooses among
    notes: Json = field(default_factory=dict)  # kept only for the user's grader
    critical: bool = False
    is_probe: bool = False  # a request of our own, fitted to what the server takes and put in no template

    @property
    def messages(self) -> list[Json]:
        return list(self.state)

    @property
    def is_chat(self) -> bool:
        return not self.questions


def yes_or_no(value: object) -> str:
    text = str(value).strip().lower()
    if text not in ("yes", "true", "1", "no", "false", "0"):
        raise ValueError(f"{value!r} is neither yes nor no")
    return "yes" if text in ("yes", "true", "1") else "no"


def label_text(case: Case | None, qid: str | None, label: str | None) -> str | None:
    """A level's own words in place of its index."""
    question = next((question for question in case.questions if question.id == qid), None) if case else None
    if question and question.type == "score" and label in question.labels:
        return as_text(question.criteria[int(str(label))])
    return label
