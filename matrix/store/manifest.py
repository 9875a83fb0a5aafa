"""manifest.json: what a run set out to do and which receipts it has. Fields that dgem's harness lacks have defaults."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from dgem_matrix.definition.base import Tier
from dgem_matrix.jsonio import Template
from dgem_matrix.text import counted

# Only `gate` gives a verdict. A sweep is shown as a pass matrix.
Mode = Literal["gate", "record", "sweep"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Step(NamedTuple):
    """One suite, asked once of one target."""

    suite: str
    target: str
    run: int = 1
    perm: str | None = None

    @property
    def name(self) -> str:
        return "__".join(filter(None, (self.suite, self.perm, self.target, f"r{self.run}")))

    @property
    def fields(self) -> dict[str, Any]:
        return {"suite": self.suite, "config": self.target, "run": self.run, "perm": self.perm}


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", serialize_by_alias=True, defer_build=True)


class StepRecord(Record):
    suite: str
    config: str  # the target's name
    run: int = 1
    perm: str | None = None

    @property
    def step(self) -> Step:
        return Step(self.suite, self.config, self.run, self.perm)


class ReceiptEntry(StepRecord):
    path: str
    kind: str = ""
    sha256: str | None = None
    seconds: float | None = None


class FailedStep(StepRecord):
    error: str


class Acceptance(Record):
    reason: str
    date: str


class Source(Record):
    """Where the answers of a target that this run did not ask come from."""

    run_ids: list[str]
    recorded: str | None = None  # when
    accepted: Acceptance | None = None
    stored_grades: bool = False  # it holds nothing to grade again
    unpaired: dict[str, dict[str, int]] = {}  # by suite: how many cases were added, removed or reworded since


class Retries(Record):
    requests: int = 0  # retries included, but no health call and no timed request
    causes: dict[str, int] = {}  # of the requests that failed and were sent again
    steps: int = 0  # further attempts at a whole step

    @property
    def any(self) -> bool:
        return bool(self.causes or self.steps)

    def add(self, other: Retries) -> None:
        self.requests += other.requests
        self.steps += other.steps
        self.causes = dict(Counter(self.causes) + Counter(other.causes))

    def __str__(self) -> str:
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in Counter(self.causes).most_common())
        requests = f"{sum(self.causes.values()):,} of {self.requests:,} requests failed and were sent again ({causes})"
        steps = f"steps were attempted again {counted(self.steps, 'time')}"
        return "; ".join([requests] * bool(self.causes) + [steps] * bool(self.steps))


class TargetEntry(Record):
    name: str
    kind: Literal["vertex", "cloudrun", "self-hosted"] = "self-hosted"
    role: Literal["dgem", "competitor", "reference"] = "dgem"
    protocol: str = "dgem"
    options: dict[str, Any] = {}
    profile: str | None = None
    model: str | None = None
    parameters: dict[str, Any] = {}
    system: str | None = None
    prompt: Template | None = None
    prompt_digest: str | None = None  # of those two before they were redacted
    adapter: str | None = None  # a Python function
    adapter_digest: str | None = None  # of its module's file
    source: Source | None = None
    health: dict[str, Any] = {}  # version, revision and vllm_commit, as reported at the start
    health_at_end: dict[str, Any] = {}  # the same after the last step; empty if it could not be read
    served_models: list[str] = []  # as its replies name the model
    asked_without: list[str] = []  # parameters of our own requests that it does not take
    retries: Retries = Field(default_factory=Retries)
    unreachable: str | None = None  # why it stopped answering, in the run's last attempt
    had_handshake: bool = False
    context_tokens: int | None = None  # as the server lists its model
    address_digest: str | None = None  # salted and slow, so that resume can compare a URL that is not stored
    not_applicable: dict[str, str] = {}  # suite to the reason why this target cannot run it


class DataFile(Record):
    sha256: str
    pinned: bool  # False: a local copy that is not the file that the reference ranges were measured on


class EarlyStop(Record):
    cases: int  # after which a candidate's loss was certain
    of: int
    loss: float


class Drift(Record):
    """What the scheduled runs against one reference show when taken together."""

    runs: int
    loss: float | None = None  # None unless a lasting loss is certain
    since: str | None = None  # the day on which it most likely began
    version: str | None = None  # the target's on that day
    is_news: bool = False  # no earlier run has paged for it


class Header(Record):
    matrix_version: str
    tier: Tier
    mode: Mode = "gate"
    suites: list[str] = []
    baseline: str | None = None
    targets: list[TargetEntry]
    started: str | None = None
    finished: str | None = None
    readings: list[str] = []  # how each case file was read
    left_out: list[str] = []  # by --only or --skip; any makes the run partial
    plan: list[StepRecord] | None = None  # None in runs of dgem's harness
    matrix_sha256: str | None = None  # of the run's copy of its matrix
    reference_sha256: str | None = None  # of the run's copy of its pinned reference
    quick: bool = False  # later runs hold only the cases whose first answers differed
    stopped_early: dict[str, EarlyStop] = {}  # by candidate; the receipts then hold only some cases
    asks_all: bool = False  # it was resumed after such a stop
    drift: dict[str, Drift] = {}  # by candidate, in a scheduled run
    case_files: dict[str, str] = {}  # suite to the SHA-256 of the run's copy of its cases
    case_digests: dict[str, str] = {}
    data: dict[str, DataFile] = {}
    unpinned_suites: list[str] = []  # built from a data file that is not the pinned one
    clients: dict[str, str] = {}  # who asked each suite that the dgem binary can run: `binary` or `own`
    settings: dict[str, Any] = {}  # flags that change what is measured

    def target(self, name: str) -> TargetEntry:
        return next((entry for entry in self.targets if entry.name == name), TargetEntry(name=name))

    @property
    def unpinned_files(self) -> list[str]:
        return [name for name, file in self.data.items() if not file.pinned]

    @property
    def candidates(self) -> list[str]:
        judged = (entry.name for entry in self.targets if entry.role == "dgem" and entry.name != self.baseline)
        return list(judged) if self.mode == "gate" else []


class Manifest(Record):
    run_id: str
    format: int = 0  # 0 is dgem's harness
    address_salt: str = ""
    id: str = Field(default_factory=lambda fields: fields["address_salt"])  # random, and the same in every attempt
    created: str | None = None
    git_commit: str | None = ""
    notes: str | None = ""
    receipts: list[ReceiptEntry] = []
    failures: list[FailedStep] = []
    header: Header = Field(alias="matrix")
