"""Chat cases with checks: an answer is right if it passes every one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from pydantic import Field

from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.golden.prompt import wrap
from dgem_matrix.cases.golden.reader import read_golden
from dgem_matrix.cases.model import Case
from dgem_matrix.checks.base import CheckResult
from dgem_matrix.checks.registry import grader_fingerprint
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.redact import PLACEHOLDER, Redactor
from dgem_matrix.response import Failure, Response
from dgem_matrix.store.rows import UNGRADABLE, Row, facts_of, failed, receipt
from dgem_matrix.suites.answers import CaseSuite, respond
from dgem_matrix.suites.context import StepContext

_GRADE = ("status", "error", "refusal", "actual", "accurate", "grader", "checks", "failed_checks", "grader_error")


def _not_graded(cause: str) -> Row:
    return failed(Failure("bad_answer", cause)) | {"grader_error": cause}


def _verdict(results: list[CheckResult], grader: str) -> Row:
    missed = "; ".join(check for check, passed, _ in results if not passed)
    grade: Row = {"actual": "fail" if missed else "pass", "accurate": not missed, "failed_checks": missed or None}
    return grade | {"status": 200, "checks": results, "grader": grader}


def graded(case: Case, response: Response, redactor: Redactor) -> Row:
    """Before the text is redacted: with the key `EMPTY`, "the cart is empty" must still pass."""
    if response.failure:
        return failed(response.failure)
    try:
        results = [result for check in case.checks for result in check.grade(case, response)]
    except GraderError as error:
        return _not_graded(redactor.text(str(error)))
    redacted = [CheckResult(redactor.text(check), passed, redactor.text(detail)) for check, passed, detail in results]
    return _verdict(redacted, grader_fingerprint(case.checks))


def _about(case: Case) -> Row:
    asked: Row = {"id": case.id, "case": case.id, "qid": "checks", "request": request_digest(case)}
    return asked | {"subset": case.subset, "expected": "pass", "input_chars": len(as_text(case.state))}


class Golden(CaseSuite):
    needs = "chat"

    file: str = Field(description="A file of golden cases, relative to the matrix file")
    system: str | None = Field(None, description="A system message")
    prompt: str | None = Field(None, description="A template around {input}")
    permutes: None = None

    def read_file(self, path: Path) -> list[Case]:
        return [replace(case, state=wrap(case.state, self.prompt, self.system)) for case in read_golden(path)]

    async def record(self, context: StepContext) -> Json:
        endpoint, redactor = context.endpoint, context.endpoint.redactor

        async def send(case: Case) -> tuple[Row, Failure | None]:
            response = await respond(context, endpoint.target.protocol, endpoint, case)
            output: Row = {"output": response.text and redactor.text(response.text)}
            return output | facts_of(response) | graded(case, response, redactor), response.failure

        async def ask(index: int) -> list[Row]:
            case = context.cases[index]
            return [self.regrade(case, await context.once(case.id, partial(send, case)), not context.plan.mends_gaps)]

        return receipt(context.step, await self.rows(context, ask))

    def regrade(self, case: Case, row: Row, same_cases: bool) -> Row:
        row, output, grader = row | _about(case), row.get("output"), grader_fingerprint(case.checks)
        if output is None or (row.get("status") != 200 and "grader_error" not in row):
            return row
        if row.get("grader") == grader:
            return row if "actual" in row else row | _verdict(row["checks"], grader)
        ungraded = cast(Row, {key: value for key, value in row.items() if key not in _GRADE})
        if PLACEHOLDER.search(output):
            return row if same_cases else ungraded | _not_graded(UNGRADABLE)
        return ungraded | graded(case, Response(text=output), Redactor())
