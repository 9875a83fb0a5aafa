"""A kind of suite: its keys in a matrix file, and how it counts, records and gates itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dgem_matrix.definition.base import Described, Runs, Tier
from dgem_matrix.jsonio import Json

if TYPE_CHECKING:
    from dgem_matrix.cases.model import Case
    from dgem_matrix.cases.reading import Reading
    from dgem_matrix.client.target import Target
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.findings import Finding, Table
    from dgem_matrix.protocols.base import Request
    from dgem_matrix.scoring.run import RunScores
    from dgem_matrix.store.rows import Row, RowSet
    from dgem_matrix.store.summary import Summary
    from dgem_matrix.suites.context import StepContext


class Result(BaseModel):
    """A receipt, as a typed value."""

    model_config = ConfigDict(defer_build=True)

    @property
    def is_empty(self) -> bool:
        return False


class Suite(Described):
    """`registry.SUITE_KINDS` names the subclasses. A new one needs `record`, `result_type` and `gate`."""

    needs: ClassVar[str] = "decisions"  # what a target's protocol has to offer
    stage: ClassVar[Literal["health", "main", "alone"]] = "main"
    place: ClassVar[int] = 1  # among the gates: 0 is before accuracy, and 2 after all other suites
    gated_on_all: ClassVar[bool] = False  # a baseline's or a competitor's gate is shown too
    result_type: ClassVar[type[Result] | None] = None

    kind: str
    description: str = ""
    cases: str | None = Field(None, description="A built-in case builder; by default the one named like the suite")
    runs: Runs | dict[Tier, Runs] = Field(1, description="Repeats, in all tiers or by tier")
    n: int | None = Field(None, description="Informative: the number of items")
    frozen: bool = Field(False, description="A held-out set: only in tiers that need --confirm, shown by id only")

    def repeats(self, tier: Tier) -> list[tuple[int, str | None]]:
        """The run and the option order of each step."""
        return [(1, None)]

    def unfit_for(self, target: Target) -> str | None:
        return None if self.needs in target.protocol.offers else f"the protocol {target.options.protocol} cannot run it"

    def prepare(self, plan: Plan) -> str | None:
        """Before any request. Returns who will ask, if that can be a program other than this one."""
        return None

    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        """The requests of one step, if none is retried."""
        return 1

    def effort(self, plan: Plan, target: Target, cases: Sequence[Case]) -> tuple[float, float]:
        """For showing progress: how many entries a step journals, and how long each takes beside a plain request."""
        return self.count(plan, target, cases), 1

    async def record(self, context: StepContext) -> Json:
        """Asks, and returns the receipt."""
        raise NotImplementedError

    def read(self, receipt: Json) -> Result | None:
        return self.result_type.model_validate(receipt) if self.result_type else None

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding | None:
        """Called if every step has a receipt. None leaves the suite to the accuracy rule."""
        return None

    def notes(self, scores: RunScores, name: str, target: str) -> Iterator[tuple[str, str]]:
        """The names and details of INFO gates beside its own."""
        return iter(())

    def table(self, result: Any, target: str, prefix: str) -> Table | None:
        """Tables with one title are joined. `prefix` sets the entries of a kind's second suite apart."""
        return None

    def summarise(self, summary: Summary, result: Any, name: str, target: str, prefix: str) -> None:
        """Adds its figures to summary.json."""


class AnswerSuite(Suite):
    """A suite of cases, whose receipts hold a row for each answer."""

    is_chat: ClassVar[bool] = False  # its rows hold whole replies

    file: str | None = Field(None, description="A case file, relative to the matrix file")
    text_column: str | None = Field(None, description="The file's column that holds the input")
    label_column: str | None = Field(None, description="The file's column that holds the label")
    subsets: str | None = Field(None, description="What a subset is, such as `language`; the report lists each")
    subset_floor: bool = Field(False, description="Gate on every subset reaching multilingual_min_accuracy")
    permutes: list[Literal["none", "none2", "random", "reverse"]] | None = Field(
        None, description="Ask once in each of these option orders"
    )
    reports: list[Literal["oos_rate", "yes_bias", "coupling"]] = Field([], description="Further figures, not gated")
    accuracy: bool = Field(True, description="Score each answer and gate on the result")

    @model_validator(mode="before")
    @classmethod
    def _scored_unless_gated_otherwise(cls, given: Any) -> Any:
        has_own_gate = (
            isinstance(given, dict) and not given.get("file") and (given.get("permutes") or given.get("summary"))
        )
        return {"accuracy": False} | given if has_own_gate else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.cases:
            raise ValueError("give `file` or `cases`, not both")
        return self

    def repeats(self, tier: Tier) -> list[tuple[int, str | None]]:
        runs = self.runs if isinstance(self.runs, int) else self.runs.get(tier, 1)
        orders: Sequence[str | None] = self.permutes or (None,)
        return [(run, order) for run in range(1, runs + 1) for order in orders]

    def asks_by_case(self, client: str | None) -> bool:
        """Whether single cases can be asked again."""
        return self.accuracy and not self.permutes

    def reading(self, base: Reading) -> Reading:
        return replace(base, **self.model_dump(include={"text_column", "label_column", "answer_column"}))

    def read_file(self, path: Path, reading: Reading) -> list[Case]:
        raise NotImplementedError

    def requests(self, target: Target, case: Case) -> list[Request]:
        """What is sent for the case. Where that depends on the answers, the first options are taken to win."""
        raise NotImplementedError

    def answers(self, receipt: Json) -> RowSet | None:
        raise NotImplementedError

    def regrade(self, case: Case, row: Row, same_cases: bool) -> Row:
        """A stored row under the case's labels or checks of today. `same_cases`: nothing in the suite has changed."""
        raise NotImplementedError
