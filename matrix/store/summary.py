"""summary.json. Shares and changes are of 1. Trends read the `Brief` of one, which dgem's harness also wrote."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dgem_matrix.findings import Verdict
from dgem_matrix.jsonio import Json, encode
from dgem_matrix.store.manifest import Retries, Source

SUMMARY = "summary.json"


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _in_utc(text: str | None) -> str | None:
    """Times in this one form sort as text."""
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat()
    except ValueError, OverflowError:
        raise ValueError("not an ISO 8601 time") from None


Figure = Annotated[float | None, AfterValidator(_finite)]  # old files hold NaN, which passes every comparison
Time = Annotated[str | None, AfterValidator(_in_utc)]
Counts = dict[str, int]


class Block(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)


class GateBlock(Block):
    gate: str
    target: str
    verdict: Verdict
    detail: str = ""
    not_compared: bool = False
    cases: list[str] = Field([], description="Those whose replies show most clearly what it found")
    range: tuple[float, float] | None = Field(None, description="What the accuracy was held against, if that is fixed")


class LossBlock(Block):
    cases: int = 0
    change: Figure = None
    interval: tuple[float, float] | None = None
    interval_level: Figure = None
    p: Figure = None
    alpha: Figure = None


class ChangeBlock(LossBlock):
    against: str
    change_in_accuracy: Figure
    change_in_answered: Figure = None
    detectable_drop: Figure = None
    signs: dict[str, float] = {}
    subsets: dict[str, LossBlock] = {}


class BriefSuite(Block):
    runs: Sequence[Block]
    accuracy: Figure
    coverage: Figure = None
    macro_f1: Figure = None
    ece10: Figure = None
    brier: Figure = None
    auroc: Figure = None


class RunBlock(Block):
    """Also has each of the suite's metrics that the run's answers allow."""

    model_config = ConfigDict(extra="allow")

    run: int
    n: int
    correct: int
    attempted: int
    answered: int
    refusals: Counts
    accuracy: float
    coverage: Figure


class SuiteBlock(BriefSuite):
    runs: Sequence[RunBlock]
    case_exact: Figure
    nll: Figure
    mean_conf: Figure
    wall_p50: Figure
    soft_acc: Figure
    soft_brier: Figure
    score_mae: Figure
    accuracy_range: tuple[float, float]
    noise_within: Figure
    refusals: Counts = Field(description="Unanswered rows by cause: na, context, capacity, truncated or error")
    heldout: Json | None
    reliability: list[dict[str, int | float | None]]
    subsets: dict[str, dict[str, int | float | None]] = Field({}, description="The first run, by subset")


class TargetBlock(Block):
    model_config = ConfigDict(extra="allow")

    name: str
    health: Json | None = None


class Brief(Block):
    format: Literal["v1", "dgem.matrix.summary/v2"] = Field("v1", alias="schema")
    run_id: str
    matrix_version: str | None = None
    tier: str
    created: Time = None
    started: Time = None
    finished: Time = None
    partial: bool = Field(False, description="Some suites of the tier were left out")
    targets: list[TargetBlock] = []
    overall: dict[str, Verdict] = Field(description="By candidate")
    noise_floor: dict[str, Figure] = Field({}, description="By target")
    gates: list[GateBlock]
    suites: Mapping[str, Mapping[str, BriefSuite]] = {}
    changes: dict[str, dict[str, ChangeBlock]] = Field({}, description="By candidate, then gate")
    pinned_reference: str | None = None
    unreachable: dict[str, str] = Field({}, description="By target that stopped answering: why")


class Summary(Brief):
    """The result of one run. Later releases may add keys anywhere."""

    model_config = ConfigDict(title="dgem.matrix.summary/v2")

    suites: Mapping[str, Mapping[str, SuiteBlock]] = Field(description="By accuracy suite, then target")
    git_commit: str | None
    baseline: str | None
    rule: str = Field(description="The accuracy rule that judged the run")
    reasons: dict[str, str]
    not_compared: list[str] = Field([], description="Candidates whose comparison could not be made")
    overall_by_rule_v2: dict[str, Verdict] | None
    quick: bool
    stopped_early: bool = Field(False, description="A quick run that asked only some cases, since FAIL was certain")
    pinned_reference: str | None
    recordings: dict[str, Source] = Field({}, description="By target that was not asked in this run")
    tokens: dict[str, Counts] = Field({}, description="By target: `prompt` and `completion`, as its server counted")
    retries: dict[str, Retries] = Field({}, description="By target that needed any")
    left_out: list[str]
    unpinned_data: list[str] = Field(description="Files that are not those that the reference ranges were measured on")
    not_applicable: dict[str, dict[str, str]] = Field(description="By target, then suite: the reason")
    empty_runs: dict[str, dict[str, list[Json]]] = Field(description="By suite, then target: runs with no answer")
    order: dict[str, dict[str, Json]] = Field(description="By target, then set")
    latency: dict[str, dict[str, dict[str, Json]]] = Field(description="By target, then `modes` or `sweep`, then cell")
    summary_only: dict[str, dict[str, dict[str, Figure]]]
    di_probes: dict[str, list[Json]]
    competitors: dict[str, Json]
    clients: dict[str, str]

    def encode(self) -> bytes:
        return encode(self.model_dump(exclude_unset=True), indent=2) + b"\n"

    @property
    def verdicts(self) -> str:
        return ", ".join(f"{target}: {verdict}" for target, verdict in self.overall.items())
