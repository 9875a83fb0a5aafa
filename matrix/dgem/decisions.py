"""Decisions that the dgem binary can ask in our place, and those that end in two headline figures."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from dgem_matrix.cases.model import Case
from dgem_matrix.definition.suite import Result
from dgem_matrix.dgem import boxes, panel
from dgem_matrix.dgem.binary import adapter, binary_for, find_binary
from dgem_matrix.dgem.cases.vision import ensure_in_checkout
from dgem_matrix.dgem.receipts import native_rows
from dgem_matrix.findings import Finding, Verdict, number
from dgem_matrix.jsonio import Json
from dgem_matrix.protocols.base import Ask
from dgem_matrix.response import Response
from dgem_matrix.store.rows import RowSet
from dgem_matrix.store.summary import Figure, Summary
from dgem_matrix.suites.context import StepContext
from dgem_matrix.suites.decisions import Decisions, journalled

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores

_SUMMARIES = {
    "boxes": (boxes.summarise, ("acc_at_50_expectation_pct", "mean_expectation_iou")),
    "panel": (panel.summarise, ("headline_decision_index", "ece_10bin")),
}


class Headline(Result):
    figures: dict[str, Figure]

    @property
    def is_empty(self) -> bool:
        return all(value is None for value in self.figures.values())


class SystemOneDecisions(Decisions):
    gated_on_all = True

    summary: Literal["boxes", "panel"] | None = Field(None, description="Two headline figures, reported but not gated")

    def prepare(self, plan: Plan) -> str | None:
        return self.via and ("binary" if find_binary(plan) else "own")

    async def record(self, context: StepContext) -> Json:
        if not (self.via and binary_for(context)):
            return await super().record(context)
        async with adapter(context, self.temperature) as endpoint:
            return await self.record_with(context, journalled(context, endpoint.target.protocol, endpoint))

    async def record_with(self, context: StepContext, ask: Ask) -> Json:
        if not self.summary:
            return await super().record_with(context, ask)
        responses: dict[str, Response] = {}

        async def noted(case: Case) -> Response:
            return responses.setdefault(case.id, await ask(case))

        found = await super().record_with(context, noted)
        return found | _SUMMARIES[self.summary][0](context.cases, [responses[case.id] for case in context.cases])

    def answers(self, receipt: Json) -> RowSet | None:
        if receipt.get("kind") == "systemone":
            return super().answers(receipt)
        return native_rows(receipt) if self.accuracy or receipt.get("cases") else None

    def read(self, receipt: Json) -> Headline | None:
        figures = receipt.get("dgem_wide_canvas_report") or receipt
        return self.summary and Headline(figures={key: figures.get(key) for key in _SUMMARIES[self.summary][1]})

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding | None:
        if isinstance(headline := scores.results.get((name, target)), Headline):
            return Finding(Verdict.INFO, ", ".join(f"{key}={number(value)}" for key, value in headline.figures.items()))
        return super().gate(scores, name, target, baseline)

    def summarise(self, summary: Summary, result: Headline, name: str, target: str, prefix: str) -> None:
        summary.summary_only.setdefault(name, {})[target] = result.figures


class ChatRouteDecisions(SystemOneDecisions):
    needs = "rounds"
    in_rounds = True

    args: list[str] | None = Field(None, description="The dgem command that runs this suite when the binary is there")

    @model_validator(mode="after")
    def _a_bench_command(self) -> Self:
        if self.args and (self.file or not self.args[0].startswith("bench-")):
            raise ValueError("`args` is a bench-* command of the dgem binary, for a suite with no `file`")
        return self

    def prepare(self, plan: Plan) -> str | None:
        if not self.args:
            return super().prepare(plan)
        if (binary := find_binary(plan)) and plan.sources.draw and "bench-vision" in self.args:
            ensure_in_checkout(binary.checkout)
        return "binary" if binary else "own"

    def asks_by_case(self, client: str | None) -> bool:
        return super().asks_by_case(client) and not (self.args and client == "binary")

    async def record(self, context: StepContext) -> Json:
        if not (self.args and (binary := binary_for(context))):
            return await super().record(context)
        workers = None if self.summary == "boxes" else context.plan.settings.workers or 4  # bench-bbox has no -w
        context.winding_down.set()  # it takes only half of the server's slots
        return await binary.bench(self.args, context.endpoint, workers)
