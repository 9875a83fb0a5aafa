"""One area of the `serving` matrix. Its replies are stored as they are, and searched for faults at the gate."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.serving.areas import AT_ONCE
from dgem_matrix.findings import Finding
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Failure
from dgem_matrix.store.rows import Row, RowSet, cause_of, failed, receipt
from dgem_matrix.suites.answers import CaseSuite, respond
from dgem_matrix.suites.context import StepContext
from dgem_matrix.suites.golden import chat_row
from dgem_matrix.suites.grading import regraded

if TYPE_CHECKING:
    from dgem_matrix.scoring.run import RunScores

_ROOM = 0.9  # of a listed context, for a prompt whose tokens we can only guess
_NO_REFUSALS = (None, 401, 408, 429, 502, 503, 504)  # these say nothing of the request


def _not_sent(cause: str) -> Row:
    return failed(Failure("na", cause))


class _Asker:
    """Sends the first probe of a feature before the others, so that a server without it is asked only once."""

    def __init__(self, context: StepContext) -> None:
        self._context = context
        self._refusals: dict[str, str | None] = {}  # by feature
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def _ask(self, probe: Case, may_refuse: bool) -> Row:
        context, endpoint = self._context, self._context.endpoint

        async def send() -> tuple[Row, Failure | None]:
            response = await respond(context, endpoint.target.protocol, endpoint, probe)
            failure = response.failure
            if (
                failure
                and failure.kind == "error"
                and failure.http_status not in _NO_REFUSALS
                and (may_refuse or not failure.is_transient)
            ):
                response.failure = replace(failure, kind="capacity", is_transient=False)
            return chat_row(probe, response, endpoint.redactor), response.failure

        return regraded(probe, await context.once(probe.id, send), same_cases=True)

    async def row(self, probe: Case) -> Row:
        feature, listed = probe.notes.get("needs"), self._context.endpoint.target.context_tokens
        if listed and probe.notes.get("tokens", 0) > _ROOM * listed:
            return regraded(probe, _not_sent(f"its context is {listed:,} tokens"), same_cases=True)
        if feature is None:
            return await self._ask(probe, may_refuse=False)
        async with self._turns[feature]:
            if feature not in self._refusals:
                row = await self._ask(probe, may_refuse=True)
                self._refusals[feature] = row.get("error") if cause_of(row) == "capacity" else None
                return row
        if refusal := self._refusals[feature]:
            return regraded(probe, _not_sent(refusal), same_cases=True)
        return await self._ask(probe, may_refuse=False)


class Probes(CaseSuite):
    needs = "serving"
    is_chat = True

    accuracy: Literal[False] = False
    file: None = None
    permutes: None = None

    async def record(self, context: StepContext) -> Json:
        asker = _Asker(context)

        async def ask(index: int) -> list[Row]:
            return [await asker.row(context.cases[index])]

        if context.cases[0].subset == "cold":  # the others find its prefix in the cache
            await ask(0)
        with context.widened(AT_ONCE if context.cases[0].subset == "echo" else 0):
            return receipt(context.step, await self.rows(context, ask))

    def answers(self, receipt: Json) -> RowSet:
        """A refusal is an answer too: it shows what the server takes."""
        return RowSet(rows := receipt["cases"], (len(rows), len(rows)))

    def regrade(self, case: Case, row: Row, same_cases: bool) -> Row:
        return regraded(case, row, same_cases)

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        from dgem_matrix.gates.serving import check_area

        return check_area(scores, name, target, baseline)
