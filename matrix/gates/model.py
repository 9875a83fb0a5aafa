"""Verdicts, and the findings that explain them. Only the reports turn a finding into text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, Literal, NamedTuple

from dgem_matrix.gates.assessment import Assessment
from dgem_matrix.scoring.agreement import Comparison
from dgem_matrix.scoring.habits import Habit
from dgem_matrix.scoring.metrics import Subset
from dgem_matrix.scoring.receipts import Health, Kit, Probe, Probes
from dgem_matrix.scoring.tally import Misses
from dgem_matrix.store.manifest import Step


class Verdict(StrEnum):
    PASS = "PASS"
    REVIEW = "REVIEW"
    FAIL = "FAIL"
    INFO = "INFO"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """INFO counts as PASS."""
    given = set(verdicts)
    return next((verdict for verdict in (Verdict.FAIL, Verdict.REVIEW) if verdict in given), Verdict.PASS)


class Reason(Enum):
    """Findings that have no figures."""

    BASELINE_UNANSWERED = auto()
    BASELINE_NEVER_RIGHT = auto()
    NOTHING_SHARED = auto()
    NO_ACCURACY_JUDGED = auto()
    NOTHING_APPLICABLE = auto()
    NOT_SCORED = auto()
    NO_SHUFFLE = auto()
    NO_RULE = auto()
    NOT_IN_MATRIX = auto()


@dataclass(frozen=True)
class NotApplicable:
    reason: str


@dataclass(frozen=True)
class MissingSteps:
    errors: dict[Step, str | None]  # None: the step never ran


@dataclass(frozen=True)
class NoAnswers:
    steps: list[Step]
    other_steps_answered: bool
    misses: Misses


@dataclass(frozen=True)
class ContractFaults:
    wrong: list[str]
    unreadable: list[str]  # no reply, or a 200 that could not be parsed
    unexpected: dict[str, tuple[int | str | None, int]]  # the status, and the one expected
    differs: list[str]  # from the baseline's status, in a receipt that records no expected one


@dataclass(frozen=True)
class SubsetFloor:
    subsets: dict[str, Subset]
    below: list[str]
    floor: float


@dataclass(frozen=True)
class AgainstBaseline:
    accuracy: float
    baseline_accuracy: float
    comparison: Comparison
    floor: float
    allowance: float
    disagrees: bool
    significant: bool
    frozen: bool


@dataclass(frozen=True)
class Change:
    """Rule v3's finding, for a suite or for the tier."""

    partner: str
    assessment: Assessment
    misses: Misses
    partner_misses: Misses
    accuracy: tuple[float, float] | None = None  # the candidate's and the partner's; None for the tier
    collapsed: dict[str, Subset] = field(default_factory=dict)  # subsets that fell through the floor


@dataclass(frozen=True)
class AgainstReference:
    accuracy: float
    low: float
    high: float
    image: str
    basis: Literal["exact", "indicative", "reported"] = "exact"  # an indicative range is already widened


@dataclass(frozen=True)
class Unjudged:
    accuracy: float


@dataclass(frozen=True)
class FewerAnswers:
    suite: str
    answered: float  # means over runs
    other_answered: float
    misses: Misses


@dataclass(frozen=True)
class BelowReferenceCoverage:
    suite: str
    coverage: float
    reference: float
    misses: Misses


@dataclass(frozen=True)
class Unanswered:
    suite: str
    misses: Misses


CoverageLoss = FewerAnswers | BelowReferenceCoverage | Unanswered


@dataclass(frozen=True)
class Coverage:
    losses: list[CoverageLoss]
    refused: list[Unanswered]  # with nothing to compare them with


@dataclass(frozen=True)
class LatencyFaults:
    errors: int
    slower: dict[str, float]  # by mode: the median over the baseline's
    throughput: dict[str, float]  # by sweep cell: requests a second over the baseline's


@dataclass(frozen=True)
class VersionChanged:
    before: dict[str, Any]
    after: dict[str, Any]


@dataclass(frozen=True)
class BrokenBaseline:
    name: str
    faults: list["Gate"]


@dataclass(frozen=True)
class MostlyUnjudged:
    unjudged: int
    scored: int


@dataclass(frozen=True)
class Partial:
    left_out: list[str]


@dataclass(frozen=True)
class OrderShift:
    """Net flips under shuffling, by block: all of them, or with a baseline those that grew too much."""

    blocks: dict[str, float]
    against_baseline: bool


@dataclass(frozen=True)
class Headline:
    figures: dict[str, float | None]


@dataclass(frozen=True)
class ConfidenceCap:
    lowest: float
    highest: float


Finding = (
    Reason
    | NotApplicable
    | MissingSteps
    | NoAnswers
    | Health
    | ContractFaults
    | SubsetFloor
    | AgainstBaseline
    | Change
    | AgainstReference
    | Unjudged
    | Coverage
    | LatencyFaults
    | VersionChanged
    | BrokenBaseline
    | MostlyUnjudged
    | Partial
    | OrderShift
    | Headline
    | ConfidenceCap
    | Probes
    | Probe
    | Kit
    | Habit
)


class Outcome(NamedTuple):
    verdict: Verdict
    finding: Finding


@dataclass(frozen=True)
class Gate:
    gate: str
    target: str
    verdict: Verdict
    finding: Finding
    not_compared: bool = False  # it stands for a comparison that was asked for and could not be made


@dataclass(frozen=True)
class Judgement:
    gates: list[Gate]
    overall: dict[str, Verdict]  # candidates only
    by_rule_v2: dict[str, Verdict] | None = None  # for comparison, where rule v3 judged and v2 can
