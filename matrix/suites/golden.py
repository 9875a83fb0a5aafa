"""Golden cases as a suite of a matrix: an answer is right if it passes every check."""

from dgem_matrix import jsonio, refusals
from dgem_matrix.cases.golden.checks import grade
from dgem_matrix.cases.model import Case
from dgem_matrix.client.openai import Completion, complete
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.rows import receipt
from dgem_matrix.suites.work import Work


def _outcome(case: Case, done: Completion) -> Json:
    if done.error is not None:
        return {"status": done.status, "error": done.error, "refusal": done.refusal}
    try:
        failed = [result.check for result in grade(case, done.text or "") if not result.passed]
    except GraderError as error:
        return {"status": refusals.BAD_ANSWER, "error": str(error), "refusal": "error"}
    return {"status": 200, "actual": "fail" if failed else "pass", "accurate": not failed, "failed_checks": failed}


async def run(work: Work) -> Json:
    async def answer(case: Case) -> Json:
        async def send() -> tuple[Json, str | None]:
            done = await complete(work.endpoint, case.state, {})
            return vars(done), done.error if done.passing else None

        done = Completion(**await work.once(case.id, send))
        asked = {"id": case.id, "case": case.id, "qid": "checks", "suite": work.step.suite, "subset": case.subset}
        measured = {"input_chars": len(jsonio.encode(case.state).decode()), "wall_ms": round(done.wall_ms, 2)}
        return asked | {"expected": "pass", "output": done.text} | measured | _outcome(case, done)

    return receipt(work.step, await work.each(work.cases, answer))
