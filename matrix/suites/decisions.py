"""Any suite of cases: ask each, and write a row for each answer."""

from dgem_matrix.cases.model import Case
from dgem_matrix.client import chat, systemone
from dgem_matrix.client.reading import Reading
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.rows import answer_rows
from dgem_matrix.suites.work import Work


async def run(work: Work) -> Json:
    route = chat.ask if work.suite.kind == "dgem" else systemone.ask

    async def answer(case: Case) -> list[Json]:
        async def send() -> tuple[Json, str | None]:
            reading = await route(work.endpoint, case)
            return vars(reading), reading.error if reading.passing else None

        return answer_rows(work.step, case, case, Reading(**await work.once(case.id, send)))

    rows = [row for rows in await work.each(work.cases, answer) for row in rows]
    step = work.step
    return {
        "kind": "systemone",
        "suite": step.suite,
        "target": step.target,
        "permute": step.perm or "none",
        "run": step.run,
        "cases": rows,
    }
