"""Golden cases as a suite of a matrix: an answer is right if it passes every check."""

from functools import partial

from dgem_matrix import jsonio, refusals
from dgem_matrix.cases.digest import request_digest
from dgem_matrix.cases.golden.checks import grade
from dgem_matrix.cases.model import Case
from dgem_matrix.client import openai
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json
from dgem_matrix.redact import Redactor
from dgem_matrix.suites.rows import receipt
from dgem_matrix.suites.work import Work


def _graded(case: Case, said: str, redactor: Redactor) -> Json:
    try:
        failed = [result.check for result in grade(case, said) if not result.passed]
    except GraderError as error:
        return {"status": refusals.BAD_ANSWER, "error": redactor.text(str(error)), "refusal": "error"}
    verdict = {"actual": "fail" if failed else "pass", "accurate": not failed}
    return {"status": 200, **verdict, "failed_checks": redactor.text("; ".join(failed)) or None}


async def run(work: Work) -> Json:
    endpoint = work.endpoint

    async def ask(case: Case) -> tuple[Json, str | None]:
        done, said = await openai.complete(endpoint, case.state, {})
        outcome: Json = {"status": done.status, "error": done.error, "refusal": done.refusal}
        if said is not None:
            outcome = _graded(case, said, endpoint.redactor)
        outcome |= {"served_model": done.served_model, "sent_at": done.sent_at}
        return {"output": done.text, "wall_ms": round(done.wall_ms, 2), **outcome}, done.error if done.passing else None

    async def row(case: Case) -> Json:
        asked = {"id": case.id, "case": case.id, "qid": "checks", "suite": work.step.suite, "subset": case.subset}
        answer: Json = await work.once(case.id, partial(ask, case))
        about = {"request": request_digest(case), "expected": "pass", "input_chars": len(jsonio.as_text(case.state))}
        return asked | about | answer

    return receipt(work.step, await work.each(work.cases, row))
