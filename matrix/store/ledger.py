"""ledger.json: everything that a sweep asked and got. Every report of a sweep is rendered from it alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError, computed_field

from dgem_matrix import inputs
from dgem_matrix.checks.base import CheckResult
from dgem_matrix.errors import InputError, StoreError, before_any_request
from dgem_matrix.jsonio import Json, Template, as_text
from dgem_matrix.redact import PLACEHOLDER
from dgem_matrix.response import NO_CONTENT, ToolCall, shown_reply
from dgem_matrix.store.location import Location, Missing
from dgem_matrix.store.rows import Row, cause_of

CellResult = Literal["1", "0", "E"]
CaseClass = Literal["fragile", "blocked", "incomplete", "stable"]
CLASSES: tuple[CaseClass, ...] = ("fragile", "blocked", "incomplete", "stable")  # disagreements first


LEDGER = "ledger.json"
SWEEP_SUITE = "cases"
SWEEP_SALT = "sweep"  # one for all sweeps, so that any two can be compared


class Record(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, defer_build=True)  # --plan builds none


@dataclass(frozen=True, slots=True)  # a sweep holds many, and a pydantic model is far larger
class CheckOutcome:
    check: str
    passed: bool
    detail: str | None = None


class Trial(Record):
    output: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    redacted: bool = False  # an address or a key was taken out of `output`, after it was graded
    error: str | None = None  # why there is no whole answer
    refusal: str | None = None
    grader_error: str | None = None  # why a whole answer was not graded
    checks: list[CheckOutcome] = Field(default_factory=list)
    wall_ms: float | None = None
    served_model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @property
    def reply(self) -> str:
        return shown_reply(self.output, self.tool_calls)

    @property
    def fault(self) -> str | None:
        """Why it was not graded."""
        return self.error or (self.grader_error and f"grader: {self.grader_error}")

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
    def result(self) -> CellResult:
        outcomes = self.outcomes
        return "E" if None in outcomes else "1" if all(outcomes) else "0"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flaky(self) -> bool:
        return {True, False} <= set(self.outcomes)


class CaseEntry(Record):
    case_id: str
    input: list[Json]  # chat messages, before the prompt wraps them
    body: Json = {}  # its other request keys
    variables: dict[str, str] = {}  # the columns that a prompt names
    checks: list[str]  # as a file spells them
    case_fingerprint: str  # of the input
    grader_fingerprint: str  # of the checks, and of the rules that apply them
    cells: dict[str, Cell]  # by model

    @computed_field(alias="class")  # type: ignore[prop-decorator]
    @property
    def case_class(self) -> CaseClass:
        results = {cell.result for cell in self.cells.values()}
        if {"1", "0"} <= results:  # a third model's error does not hide it
            return "fragile"
        return "incomplete" if "E" in results else "stable" if results == {"1"} else "blocked"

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


class Prompt(Record):
    template: Template | None
    system: str | None
    fingerprint: str


class ModelEntry(Record):
    name: str
    model: str | None
    parameters: Json
    address_digest: str | None = None
    adapter: str | None = None
    adapter_digest: str | None = None  # of its module's file
    prompt: Prompt | None = None  # if it is not the sweep's
    fingerprint: str


class Ledger(Record):
    format: Literal["dgem.matrix.ledger/v1"] = Field("dgem.matrix.ledger/v1", alias="schema")
    key: str = Field(pattern=r"^[0-9a-f]+$")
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

    @property
    def has_gaps(self) -> bool:
        return any(cell.result == "E" for case in self.cases for cell in case.cells.values())

    def ids(self, case_class: CaseClass) -> set[str]:
        return {case.case_id for case in self.cases if case.case_class == case_class}

    def prompt_of(self, model: str) -> str:
        return next(one.prompt or self.prompt for one in self.models if one.name == model).fingerprint

    def served_models(self, model: str) -> list[str]:
        """What the server called the model in its answers."""
        return sorted({trial.served_model or "" for case in self.cases for trial in case.cells[model].trials} - {""})


def is_sweep(location: Location) -> bool:
    with before_any_request():
        return (location / LEDGER).exists()


def load_ledger(location: Location) -> Ledger:
    """`location` is a sweep's directory, or its ledger.json."""
    file = location if location.name == LEDGER else location / LEDGER
    try:
        ledger = Ledger.model_validate_json(file.read())
    except Missing:
        raise InputError(f"{location} is not a sweep's directory: it has no {LEDGER}") from None
    except StoreError as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        raise InputError(f"{file}: not a ledger that this release reads: {inputs.explain(error, Ledger)[1]}") from None
    shape = dict.fromkeys(ledger.model_names, ledger.trials)
    for case in ledger.cases:
        if {model: len(cell.trials) for model, cell in case.cells.items()} != shape:
            raise InputError(f"{file}: the case {case.case_id!r} lacks a model or a trial")
    return ledger


def trial_of(row: Row) -> Trial:
    output, status, error = row.get("output"), row.get("status"), row.get("error")
    if grader_error := row.get("grader_error"):
        error = None
    elif error and isinstance(status, int) and not error.startswith(f"HTTP {status}"):
        error = f"HTTP {status}: {error}"
    return Trial(
        output=output,
        tool_calls=row.get("tool_calls", []),
        redacted=bool(PLACEHOLDER.search(as_text([output, row.get("tool_calls")]))),
        error=error,
        refusal=error and cause_of(row),
        grader_error=grader_error,
        checks=[CheckOutcome(check, passed, detail or None) for check, passed, detail in row.get("checks", ())],
        wall_ms=row.get("wall_ms"),
        served_model=row.get("served_model"),
        prompt_tokens=row.get("prompt_tokens"),
        completion_tokens=row.get("completion_tokens"),
    )


def row_of(trial: Trial, grader: str) -> Row:
    """The reverse of `trial_of`."""
    kept = {"output", "tool_calls", "wall_ms", "served_model", "prompt_tokens", "completion_tokens"}
    row = cast(Row, trial.model_dump(include=kept, exclude_defaults=True))
    if trial.error:
        status = "bad_answer" if trial.error == NO_CONTENT else None
        return row | {"status": status, "error": trial.error, "refusal": trial.refusal or "error"}
    if trial.grader_error:
        return row | {"status": "bad_answer", "error": trial.grader_error, "grader_error": trial.grader_error}
    checks = [CheckResult(one.check, one.passed, one.detail or "") for one in trial.checks]
    return row | {"status": 200, "grader": grader, "checks": checks}
