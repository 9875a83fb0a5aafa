"""manifest.json: what a run set out to do and which receipts it has. Fields that dgem's harness lacks have defaults."""

from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from dgem_matrix.definition.model import Tier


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
    model_config = ConfigDict(extra="allow")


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


class Failure(StepRecord):
    error: str


class TargetEntry(Record):
    name: str
    kind: Literal["vertex", "cloudrun", "self-hosted"] = "self-hosted"
    role: Literal["dgem", "competitor"] = "dgem"
    protocol: str = "dgem"
    options: dict[str, Any] = {}
    profile: str | None = None
    model: str | None = None
    health: dict[str, Any] = {}  # version, revision and vllm_commit, as reported at the start
    health_at_end: dict[str, Any] = {}  # the same after the last step; empty if it could not be read
    served_models: list[str] = []  # as its replies name the model
    asked_without: list[str] = []  # parameters of our own requests that it does not take
    address_digest: str | None = None  # salted and slow, so that resume can compare a URL that is not stored
    not_applicable: dict[str, str] = {}  # suite to the reason why this target cannot run it


class DataFile(Record):
    sha256: str
    pinned: bool  # False: a local copy that is not the file that the reference ranges were measured on


class Header(Record):
    matrix_version: str
    tier: Tier
    suites: list[str] = []
    baseline: str | None = None
    targets: list[TargetEntry]
    started: str | None = None
    finished: str | None = None
    left_out: list[str] = []  # by --only or --skip; any makes the run partial
    plan: list[StepRecord] | None = None  # None in runs of dgem's harness
    matrix_sha256: str | None = None  # of the run's copy of its matrix
    reference_sha256: str | None = None  # of the run's copy of its pinned reference
    quick: bool = False  # later runs hold only the cases whose first answers differed
    case_files: dict[str, str] = {}  # suite to the SHA-256 of the run's copy of its cases
    case_digests: dict[str, str] = {}
    data: dict[str, DataFile] = {}
    unpinned_suites: list[str] = []  # built from a data file that is not the pinned one
    clients: dict[str, Literal["binary", "own"]] = {}  # who asked each suite that the dgem binary can run
    settings: dict[str, Any] = {}  # flags that change what is measured


class Manifest(Record):
    run_id: str
    format: int = 0  # 0 is dgem's harness
    key: str = ""  # random, so that no cache entry serves another run
    address_salt: str = ""
    created: str | None = None
    git_commit: str | None = ""
    notes: str | None = ""
    receipts: list[ReceiptEntry] = []
    failures: list[Failure] = []
    matrix: Header
