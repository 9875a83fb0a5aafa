"""What a caller in this process hands to a flow, and gets back, without it passing through Prefect's database."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from dgem_matrix.errors import StoreError
from dgem_matrix.events import Listener
from dgem_matrix.jsonio import Json
from dgem_matrix.store.location import Location
from dgem_matrix.suites.plan import Plan

Shares = Callable[[], dict[str, float]]  # how far each target has come, from 0 to 1
Watch = Callable[[Shares], AbstractContextManager[object]]


def ignore(result: object) -> None:
    pass


@dataclass(frozen=True)
class Outcome:
    directory: Location
    summary: Json

    @property
    def overall(self) -> dict[str, str]:
        return dict(self.summary["overall"])

    @property
    def verdicts(self) -> str:
        return ", ".join(f"{target}: {verdict}" for target, verdict in self.overall.items())


@dataclass
class Launch:
    plan: Plan
    listeners: list[Listener] = field(default_factory=list)
    watch: Watch = nullcontext
    stored: Callable[[Outcome], None] = ignore  # called once only Prefect's bookkeeping is left
    shared_server: bool = True  # False for the embedded server, which no other run can see
    trends: Location | None = None  # runs whose trends are refreshed afterwards
    outcome: Outcome | None = None
    undelivered: StoreError | None = None


prepared: ContextVar[Launch | None] = ContextVar("prepared", default=None)
