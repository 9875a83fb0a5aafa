"""What a caller in this process hands to a flow, and gets back, without it passing through Prefect's database."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from dgem_matrix.events import Listener
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.plan import Plan


@dataclass(frozen=True)
class Outcome:
    directory: Path
    summary: Json

    @property
    def overall(self) -> dict[str, str]:
        return dict(self.summary["overall"])


@dataclass
class Launch:
    plan: Plan
    listeners: list[Listener] = field(default_factory=list)
    outcome: Outcome | None = None


prepared: ContextVar[Launch | None] = ContextVar("prepared", default=None)
