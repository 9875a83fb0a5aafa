"""Runs over time, as typed values. Every list is oldest first."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dgem_matrix.findings import Verdict
from dgem_matrix.store.legacy import UNDATED

METRICS = ("accuracy", "coverage", "macro_f1", "ece10", "brier", "auroc")


class Key(NamedTuple):
    tier: str
    name: str  # of a suite or a gate
    target: str


@dataclass(frozen=True, slots=True)
class Run:
    run_id: str
    tier: str
    finished: str  # in UTC, or `UNDATED`
    schema: str
    overall: dict[str, Verdict]
    noise_floor: dict[str, float | None]
    versions: dict[str, str | None]
    matrix_version: str | None
    partial: bool
    path: str  # of its summary, below the source
    report: str | None = None  # the path of its report.html
    unreachable: tuple[str, ...] = ()  # targets

    @property
    def day(self) -> str:
        return "undated" if self.finished == UNDATED else self.finished[:10]

    @property
    def name(self) -> str:
        return self.run_id + " (partial)" * self.partial


@dataclass(frozen=True, slots=True)
class SuitePoint:
    run: Run
    verdict: Verdict | None
    accuracy: float | None
    coverage: float | None
    macro_f1: float | None
    ece10: float | None
    brier: float | None
    auroc: float | None
    runs: int
    reference: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class GatePoint:
    run: Run
    verdict: Verdict
    detail: str


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str


@dataclass
class Trends:
    generated: str
    source: str
    runs: list[Run] = field(default_factory=list)
    series: dict[Key, list[SuitePoint]] = field(default_factory=dict)
    gates: dict[Key, list[GatePoint]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
