"""ledger.json: everything that a sweep asked and got. Every report of a sweep is rendered from it alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from dgem_matrix.jsonio import Json
from dgem_matrix.refusals import NO_CONTENT, Refusal

Result = Literal["1", "0", "E"]
CaseClass = Literal["fragile", "blocked", "incomplete", "stable"]
CLASSES: tuple[CaseClass, ...] = ("fragile", "blocked", "incomplete", "stable")  # disagreements first


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class Record(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, defer_build=True)  # --plan builds none


@dataclass(frozen=True, slots=True)  # a sweep holds many, and a pydantic model is far larger
class CheckOutcome:
    check: str
    passed: bool
    detail: str | None = None


class Trial(Record):
    output: str | None = None
    redacted: bool = False  # an address or a key was taken out of `output`, after it was graded
    error: str | None = None  # why there is no whole answer
    refusal: Refusal | None = None
    grader_error: str | None = None  # why a whole answer was not graded
    checks: list[CheckOutcome] = Field(default_factory=list)
    wall_ms: float | None = None
    served_model: str | None = None

    @property
    def fault(self) -> str | None:
        """Why it was not graded."""
        return self.error or (self.grader_error and f"grader: {self.grader_error}")

    @property
    def is_final(self) -> bool:
        """The server gave its answer or its refusal. Asking until one passes would bias the result."""
        return self.refusal != "error" or self.error == NO_CONTENT

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool | None:
        """None if the trial was not graded."""
        return all(check.passed for check in self.checks) if self.checks else None


class Cell(Record):
    trials: list[Trial] = Field(min_length=1)

    @property
    def outcomes(self) -> list[bool | None]:
        return [trial.passed for trial in self.trials]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def result(self) -> Result:
        outcomes = self.outcomes
        return "E" if None in outcomes else "1" if all(outcomes) else "0"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flaky(self) -> bool:
        return {True, False} <= set(self.outcomes)


class CaseEntry(Record):
    case_id: str
    input: list[Json]  # chat messages, before the prompt wraps them
    checks: list[str]  # as a file spells them
    case_fingerprint: str  # of the input
    grader_fingerprint: str  # of the checks, and of the rules that apply them
    cells: dict[str, Cell]  # by model

    @computed_field(alias="class")  # type: ignore[prop-decorator]
    @property
    def case_class(self) -> CaseClass:
        results = {cell.result for cell in self.cells.values()}
        if "E" in results:
            return "incomplete"
        return "stable" if results == {"1"} else "blocked" if results == {"0"} else "fragile"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flaky(self) -> list[str]:
        """The models that disagree with themselves."""
        return [model for model, cell in self.cells.items() if cell.flaky]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def split(self) -> bool:
        """One model passes every trial, and another fails every trial."""
        return {"1", "0"} <= {cell.result for cell in self.cells.values() if not cell.flaky}


class ModelEntry(Record):
    name: str
    model: str | None
    parameters: Json
    address_digest: str | None = None
    adapter: str | None = None
    adapter_digest: str | None = None  # of its module's file
    fingerprint: str


class Prompt(Record):
    template: str | None
    system: str | None
    fingerprint: str


class Ledger(Record):
    format: Literal["dgem.matrix.ledger/v1"] = Field("dgem.matrix.ledger/v1", alias="schema")
    key: str = Field(pattern=r"^[0-9a-f]+$")  # names the journal, so that no other sweep's answers are taken up
    started: str
    finished: str | None = None
    regraded_from: str | None = None
    only_fragile_of: str | None = None
    trials: int
    prompt: Prompt
    models: list[ModelEntry]
    cases: list[CaseEntry]

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    def counts(self) -> Counter[CaseClass]:
        return Counter(case.case_class for case in self.cases)

    def ids(self, case_class: CaseClass) -> set[str]:
        return {case.case_id for case in self.cases if case.case_class == case_class}

    def served_models(self, model: str) -> list[str]:
        """What the server called the model in its answers."""
        return sorted({trial.served_model or "" for case in self.cases for trial in case.cells[model].trials} - {""})
