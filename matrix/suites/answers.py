"""What suites of cases share: asking each case, and grading what comes back or was stored."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from dgem_matrix.cases.model import Case
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import AnswerSuite
from dgem_matrix.errors import TargetStopped
from dgem_matrix.findings import Finding
from dgem_matrix.jsonio import Json
from dgem_matrix.protocols.base import Protocol, Request
from dgem_matrix.response import Failure, Response
from dgem_matrix.store.journal import kept_key
from dgem_matrix.store.rows import Row, RowSet
from dgem_matrix.suites.context import StepContext

if TYPE_CHECKING:
    from dgem_matrix.engine.lockstep import Lockstep
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores


class CaseSuite(AnswerSuite):
    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        return sum(len(self.parts(target, case)) for case in cases)

    def parts(self, target: Target, case: Case) -> list[Case]:
        """The case as it is split into requests."""
        return [case]

    def protocol(self, target: Target) -> Protocol:
        return target.protocol

    def requests(self, target: Target, case: Case) -> list[Request]:
        return [self.protocol(target).encode(part, target) for part in self.parts(target, case)]

    async def rows(self, context: StepContext, ask: Callable[[int], Awaitable[list[Row]]]) -> list[Row]:
        """`ask` gives the rows of the case at an index. Those that an earlier receipt has are not asked again."""

        async def rows_of(index: int) -> list[Row]:
            case = context.cases[index]
            kept = context.journal.entries.get(kept_key(case.id))
            return [self.regrade(case, row, same_cases=False) for row in kept] if kept else await ask(index)

        async def in_step(lockstep: Lockstep, index: int) -> list[Row]:
            if not await lockstep.turn(context.step, context.cases[index], context.endpoint.server.slots.askers):
                return []
            try:
                rows = await rows_of(index)
            except Exception:
                lockstep.ended(context.step)  # or all would wait for this case
                raise
            lockstep.answered(context.step, rows)
            return rows

        indices = list(range(len(context.cases)))
        if (lockstep := context.lockstep) is None:
            return [row for rows in await context.each(indices, rows_of) for row in rows]
        indices.sort(key=lambda index: lockstep.place(context.step, context.cases[index]))
        found = dict(zip(indices, await context.each(indices, partial(in_step, lockstep)), strict=True))
        return [row for index in sorted(found) for row in found[index]]

    def answers(self, receipt: Json) -> RowSet | None:
        return RowSet(receipt["cases"])

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding | None:
        from dgem_matrix.gates.option_order import check_order

        return check_order(scores, name, target) if (name, target) in scores.order else None

    def notes(self, scores: RunScores, name: str, target: str) -> Iterator[tuple[str, str]]:
        from dgem_matrix.scoring.diagnostics import DIAGNOSTICS

        if (found := scores.suites.get((name, target))) and found.metrics.accuracy is not None:
            yield from ((f"{name}_{report}", DIAGNOSTICS[report](found.rows)) for report in self.reports)


async def respond(context: StepContext, protocol: Protocol, endpoint: Endpoint, case: Case) -> Response:
    """Where gaps are mended later, a target that has stopped leaves one, and the step keeps the rest."""
    try:
        return await protocol.ask(endpoint, case)
    except TargetStopped as error:
        if not context.plan.mends_gaps:
            raise
        return Response(failure=Failure("error", str(error)))
