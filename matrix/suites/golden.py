"""Chat cases. With checks, an answer is right if it passes every one; without, it is only compared."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from pydantic import Field

from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.reading import Reading
from dgem_matrix.checks.grader import GRADED_AT_ONCE, Grader
from dgem_matrix.checks.registry import grader_fingerprint
from dgem_matrix.definition.base import Parameters, Prompt
from dgem_matrix.jsonio import Json
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response
from dgem_matrix.store.rows import Row, facts_of, receipt, response_in, said_in
from dgem_matrix.suites.answers import CaseSuite, respond
from dgem_matrix.suites.context import StepContext, in_parallel
from dgem_matrix.suites.grading import awaits_grader, graded, regraded, with_grade
from dgem_matrix.text import some


def chat_row(case: Case, response: Response, redactor: Redactor) -> Row:
    return said_in(response, redactor) | facts_of(response) | graded(case, response, redactor)


class Golden(CaseSuite):
    needs = "chat"
    is_chat = True

    permutes: None = None
    file: str = Field(description="A file of golden cases or a log of requests, relative to the matrix file")
    answer_column: str | None = Field(None, description="The file's column that holds each row's own answer")
    system: str | None = Field(None, description="A system message")
    prompt: Prompt | None = Field(None, description="A template, with {input} or the names of columns in braces")
    parameters: Parameters = Field({}, description="Sent with each case that does not set them itself")
    grader: str | None = Field(None, description="MODULE:FUNCTION, your own check of a case and its response")

    def read_file(self, path: Path, reading: Reading) -> list[Case]:
        templates = (*filter(None, (self.prompt, self.system)), *reading.templates)
        reading = replace(
            self.reading(reading), templates=templates, has_grader=reading.has_grader or bool(self.grader)
        )
        cases = [
            replace(
                case, state=wrap(case.state, self.prompt, self.system, case.variables), body=self.parameters | case.body
            )
            for case in read_golden(path, reading)
        ]
        if keys := sorted({key for case in cases for key in case.body}):
            reading.say(path, f"beside their messages, the requests hold {some(keys, 20)}")
        return cases

    async def record(self, context: StepContext) -> Json:
        endpoint, grader = context.endpoint, context.plan.graders.get(context.step.suite)
        responses: dict[str, Response] = {}  # not redacted, for the grader

        async def send(case: Case) -> tuple[Row, Failure | None]:
            response = await respond(context, endpoint.target.protocol, endpoint, case)
            responses.update({case.id: response} if grader else {})
            return chat_row(case, response, endpoint.redactor), response.failure

        async def ask(index: int) -> list[Row]:
            case = context.cases[index]
            row = await context.once(case.id, partial(send, case))
            return [regraded(case, row, same_cases=not context.plan.mends_gaps or case.id in responses)]

        rows = await self.rows(context, ask)
        if grader:
            grade = partial(_ask_grader, context, grader, responses)
            rows = await in_parallel(list(zip(context.cases, rows, strict=True)), grade, GRADED_AT_ONCE)
        return receipt(context.step, rows)

    def regrade(self, case: Case, row: Row, same_cases: bool) -> Row:
        return regraded(case, row, same_cases)


async def _ask_grader(
    context: StepContext, grader: Grader, responses: Mapping[str, Response], item: tuple[Case, Row]
) -> Row:
    case, row = item
    if not awaits_grader(case, row):
        return row
    key = f"\n{grader_fingerprint(case)}\n{case.id}"
    if key not in context.journal.entries:
        grade = await context.activity.grading(partial(grader.start, case, responses.get(case.id) or response_in(row)))
        context.journal.add(key, with_grade(case, row, grade, context.endpoint.redactor))
    return cast(Row, context.journal.entries[key])
