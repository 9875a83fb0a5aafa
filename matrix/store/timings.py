"""A latency receipt, as a typed value."""

from pydantic import BaseModel, ConfigDict

from dgem_matrix.definition.suite import Result
from dgem_matrix.store.summary import Figure


class LatencyCell(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)  # the summary repeats each cell as recorded

    n: int = 0
    ok: int = 0
    errors: int = 0
    wall_p50: Figure = None
    wall_p90: Figure = None
    wall_p99: Figure = None
    server_p50: Figure = None
    rps: Figure = None
    samples_ms: list[float] = []


class Timings(Result):
    modes: dict[str, LatencyCell] = {}
    sweep: dict[str, LatencyCell] = {}

    @property
    def cells(self) -> dict[str, LatencyCell]:
        return self.modes | self.sweep

    @property
    def errors(self) -> int:
        return sum(cell.errors for cell in self.cells.values())

    @property
    def is_empty(self) -> bool:
        return not self.cells or not all(cell.wall_p50 is not None or cell.errors for cell in self.cells.values())
