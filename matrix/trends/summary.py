"""What trends read of a summary.json: ours, and the v1 and v2 of dgem's harness. Other keys are passed over."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from dgem_matrix.scoring.receipts import Figure
from dgem_matrix.store.reference import PINNED

UNDATED = "0000-00-00T00:00:00+00:00"
_DAY = re.compile(r"(?<!\d)(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_TIME_OF_DAY = re.compile(r"(?<![^\W_])([01]\d|2[0-3])([0-5]\d)(?![^\W_])")
_RANGE = re.compile(r"acc [\d.]+; reference ([01]\.\d+)[–-]([01]\.\d+)")  # a summary has it in no other place


def _in_utc(text: str | None) -> str | None:
    """Times in this one form sort as text."""
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise ValueError("not an ISO 8601 time") from None


Verdict = Literal["PASS", "REVIEW", "FAIL", "INFO"]
Time = Annotated[str | None, AfterValidator(_in_utc)]


class Health(BaseModel):
    # A server may report any JSON value here.
    version: Annotated[str | None, BeforeValidator(lambda value: None if value is None else str(value))] = None


class Target(BaseModel):
    name: str
    health: Health | None = None


class Gate(BaseModel):
    gate: str
    target: str
    verdict: Verdict
    detail: str = ""


class Change(BaseModel):
    against: str
    change_in_accuracy: Figure


class Repeat(BaseModel):
    """Only counted."""


class Suite(BaseModel):
    accuracy: Figure
    coverage: Figure = None
    macro_f1: Figure = None
    ece10: Figure = None
    brier: Figure = None
    auroc: Figure = None
    runs: list[Repeat]


class Summary(BaseModel):
    format: Literal["v1", "dgem.matrix.summary/v2"] = Field("v1", alias="schema")
    run_id: str
    tier: str
    matrix_version: str | None = None
    created: Time = None
    started: Time = None
    finished: Time = None
    partial: bool = False
    targets: list[Target] = []
    overall: dict[str, Verdict]
    noise_floor: dict[str, Figure] = {}
    gates: list[Gate]
    suites: dict[str, dict[str, Suite]] = {}
    changes: dict[str, dict[str, Change]] = {}

    def reference(self, suite: str, target: str, detail: str) -> tuple[float, float] | None:
        """What the suite's gate held the accuracy against: a range, or a pinned reference's one accuracy."""
        if stated := _RANGE.match(detail):
            return float(stated[1]), float(stated[2])
        change, accuracy = self.changes.get(target, {}).get(suite), self.suites[suite][target].accuracy
        if change and change.against == PINNED and change.change_in_accuracy is not None and accuracy is not None:
            return (level := round(min(max(accuracy - change.change_in_accuracy, 0), 1), 4)), level
        return None

    def time(self, path: str) -> str:
        """A v1 summary holds no time, so its run id or its path has to tell."""
        if stated := self.finished or self.started or self.created:
            return stated
        names = f"{self.run_id} {path}"
        if not (day := _DAY.search(names)):
            return UNDATED
        clock = _TIME_OF_DAY.search(names, day.end())
        return f"{'-'.join(day.groups())}T{':'.join(clock.groups()) if clock else '00:00'}:00+00:00"
