"""What `deploy` should leave on the server, checked before anything is written."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

TAG = "dgem-matrix"  # on every deployment, and so on their runs: it keeps a developer's own runs from paging anyone
HEARTBEAT_SECONDS = 30  # the shortest that Prefect allows

WATCHED = {"T0": ("37 5 * * *", "25"), "T1": ("37 6 * * 1", "176")}  # the usual schedule, and hours of silence

PoolType = Literal["process", "cloud-run"]
Outcome = Literal["create", "update", "keep", "delete"]


@dataclass(frozen=True)
class Watch:
    """A tier's schedule, and how long it may go without a finished run."""

    cron: str
    silence: timedelta


@dataclass(frozen=True)
class Pool:
    name: str
    type: PoolType
    image: str | None


@dataclass(frozen=True, kw_only=True)
class Spec:
    # Each target's `name=URL#options`, or None for one that is already saved.
    targets: dict[str, str | None] = field(repr=False)
    # Each flow gets those of these that it takes, and `targets`.
    parameters: dict[str, object]
    configured: frozenset[str] = frozenset()  # targets that the file of `--config` defines
    watches: dict[str, Watch]
    timezone: str
    heartbeat_timeout: timedelta
    pool: Pool | None
    webhook: str | None = field(repr=False)
    alert_block: str | None


@dataclass(frozen=True)
class Action:
    outcome: Outcome
    what: str

    def __str__(self) -> str:
        return f"{self.outcome:<7}{self.what}"


def outcome(found: object | None, wanted: object) -> Outcome:
    return "create" if found is None else "keep" if found == wanted else "update"


# Flags of `run` that a deployment keeps for its runs.
SCHEDULED_FLAGS = (
    "cases question text_column label_column answer_column grader sample config parameter prompt prompt_file "
    "system system_file workers timeout"
)
