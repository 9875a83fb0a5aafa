"""What a caller in this process hands to a flow, and gets back, beside its parameters: the plan holds secrets."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from dgem_matrix.engine.plan import Plan
from dgem_matrix.engine.progress import Standing
from dgem_matrix.errors import StoreError
from dgem_matrix.events import Listener
from dgem_matrix.flows.own_reference import OwnReference
from dgem_matrix.reports.case_table import WorstCase
from dgem_matrix.store.ledger import Ledger
from dgem_matrix.store.location import Location
from dgem_matrix.store.summary import Summary

Shares = Callable[[], dict[str, Standing]]  # by target
Watch = Callable[[Shares], AbstractContextManager[object]]


def ignore(result: object) -> None:
    pass


class Outcome(NamedTuple):
    directory: Location
    result: Summary | Ledger
    gaps: int = 0  # of a recording: requests that failed in transport
    worst: Sequence[WorstCase] = ()


@dataclass(frozen=True)
class Watched:
    """A run that Prefect started. Nobody is at a terminal, so it keeps on-call and the trends up to date."""

    output: Location  # holds its directory, with those of the runs before it
    scheduled: bool
    report_url: str | None
    notice: str = ""  # what it is judged by, if that is not what its parameters say
    growing: OwnReference | None = None  # the reference that it may become part of
    drift: Location | None = None  # holds the series that it adds to


@dataclass
class Launch:
    plan: Plan
    listeners: list[Listener] = field(default_factory=list)
    watch: Watch = nullcontext
    stored: Callable[[Outcome], None] = ignore  # called once only Prefect's bookkeeping is left
    shared_server: bool = True  # False for the embedded server, which no other run can see
    watched: Watched | None = None
    outcome: Outcome | None = None
    undelivered: StoreError | None = None


prepared: ContextVar[Launch | None] = ContextVar("prepared", default=None)
