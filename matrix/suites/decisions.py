"""Cases with questions that have labels: ask each, and write a row for each answer."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from dgem_matrix.cases.files import read_cases
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.permute import permuted
from dgem_matrix.cases.reading import Reading
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.protocols.base import Ask, Protocol
from dgem_matrix.protocols.rounds import ask_adapted, ask_native
from dgem_matrix.response import Failure, Response
from dgem_matrix.store.rows import Row, receipt
from dgem_matrix.suites.answers import CaseSuite, respond
from dgem_matrix.suites.context import StepContext
from dgem_matrix.suites.labels import answer_rows, graded


def _too_wide(case: Case, target: Target) -> Response | None:
    widest = max(len(question.labels) for question in case.questions)
    if widest <= target.max_options:
        return None
    hint = "; `via: adapter` splits them" if "rounds" in target.protocol.offers else ""
    return Response(failure=Failure("na", f"{widest} options, and this target takes {target.max_options}{hint}"))


def journalled(context: StepContext, protocol: Protocol, endpoint: Endpoint) -> Ask:
    async def send(case: Case) -> tuple[Json, Failure | None]:
        response = _too_wide(case, endpoint.target) or await respond(context, protocol, endpoint, case)
        return response.as_json(), response.failure

    async def ask(case: Case) -> Response:
        return Response.from_json(await context.once(case.id, partial(send, case)))

    return ask


class Decisions(CaseSuite):
    in_rounds: ClassVar[bool] = False  # also without `via`

    question: str | None = Field(None, description="What is asked of each text in a CSV file of labelled examples")
    via: Literal["adapter"] | None = Field(None, description="Ask wide choices in brackets, and fuse their answers")
    temperature: float = Field(1.0, gt=0, description="Applied by the adapter to each choice's probabilities")

    @model_validator(mode="after")
    def _question_needs_a_file(self) -> Self:
        if self.question and not self.file:
            raise ValueError("`question` is for a `file` of labelled examples")
        return self

    def read_file(self, path: Path, reading: Reading) -> list[Case]:
        if reading.sample:
            raise InputError("--sample is for a log of requests or chat cases, and these are labelled examples")
        return read_cases(path, self.question, self.reading(reading))

    def protocol(self, target: Target) -> Protocol:
        return target.protocol.route(self.in_rounds or bool(self.via))

    def split(self, target: Target, ask: Ask) -> Ask:
        """From what asks one request, what asks a whole case."""
        if "rounds" not in self.protocol(target).offers:
            return ask
        return partial(ask_adapted, ask, target, self.temperature) if self.via else partial(ask_native, ask, target)

    def parts(self, target: Target, case: Case) -> list[Case]:
        parts = []

        async def note(part: Case) -> Response:
            if refusal := _too_wide(part, target):
                return refusal
            parts.append(part)
            return Response({question.id: question.labels[0] for question in part.questions})

        with suppress(StopIteration):  # nothing in it waits, so it needs no event loop
            self.split(target, note)(case).__await__().send(None)
        return parts

    async def record(self, context: StepContext) -> Json:
        target = context.endpoint.target
        return await self.record_with(
            context, self.split(target, journalled(context, self.protocol(target), context.endpoint))
        )

    async def record_with(self, context: StepContext, ask: Ask) -> Json:
        shown = permuted(context.cases, context.step.perm)

        async def rows_of(index: int) -> list[Row]:
            return answer_rows(context.step, context.cases[index], shown[index], await ask(shown[index]))

        return receipt(context.step, await self.rows(context, rows_of))

    def regrade(self, case: Case, row: Row, same_cases: bool) -> Row:
        if same_cases:
            return row
        by_id = {question.id: question for question in case.questions}
        question = by_id.get(row.get("qid", ""), case.questions[0])
        row = row | {"subset": case.subset, "expected": question.expected}
        if row.get("status") != 200 or question.expected is None or not (actual := row.get("actual")):
            return row
        return row | graded(question, row.get("probabilities") or actual, actual)
