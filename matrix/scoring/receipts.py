"""The receipts that hold no answer rows, as typed values."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


Figure = Annotated[float | None, AfterValidator(_finite)]  # old files hold NaN, which passes every comparison


class Health(BaseModel):
    ok: bool = False
    status: int | str | None = None
    error: str | None = None


class ContractCase(BaseModel):
    status: int | str | None = None
    expected_status: int | None = None  # dgem's harness records none
    wrong: bool = False
    body: Any = None  # the start of a reply that was not JSON
    parse_error: Any = None


class Contract(BaseModel):
    cases: dict[str, ContractCase] = {}


class LatencyCell(BaseModel):
    model_config = ConfigDict(extra="allow")  # the summary repeats each cell as recorded

    n: int = 0
    ok: int = 0
    errors: int = 0
    wall_p50: Figure = None
    wall_p90: Figure = None
    wall_p99: Figure = None
    server_p50: Figure = None
    rps: Figure = None
    samples_ms: list[float] = []


class Latency(BaseModel):
    modes: dict[str, LatencyCell] = {}
    sweep: dict[str, LatencyCell] = {}

    @property
    def cells(self) -> dict[str, LatencyCell]:
        return self.modes | self.sweep

    @property
    def errors(self) -> int:
        return sum(cell.errors for cell in self.cells.values())


class Probe(BaseModel):
    model_config = ConfigDict(extra="allow")  # the summary repeats each row as recorded

    name: str
    status: int | str | None = None
    ok: bool = False
    notes: list[str] = []
    info_only: bool = False
    top_p: Figure = None


class Probes(BaseModel):
    cases: list[Probe] = []

    @property
    def gated(self) -> list[Probe]:
        return [probe for probe in self.cases if not probe.info_only]

    @property
    def failed(self) -> list[str]:
        return [probe.name for probe in self.gated if not probe.ok]


class Kit(BaseModel):
    skipped: bool = False
    reason: str = ""
    counts: dict[str, int] = {}


HEADLINES = {
    "boxes": ("acc_at_50_expectation_pct", "mean_expectation_iou"),
    "panel": ("headline_decision_index", "ece_10bin"),
}


def read_headline(receipt: dict[str, Any], summary: str) -> dict[str, float | None]:
    figures = receipt.get("dgem_wide_canvas_report") or receipt
    return TypeAdapter(dict[str, Figure]).validate_python({key: figures.get(key) for key in HEADLINES[summary]})
