"""Any suite of cases: ask each, and write a row for each answer."""

from collections.abc import Awaitable, Callable
from functools import partial

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.permute import permuted
from dgem_matrix.client import chat, lettered, systemone
from dgem_matrix.client.adapter import ask_adapted, ask_native
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import Ask, Reading
from dgem_matrix.jsonio import Json
from dgem_matrix.suites import boxes, panel
from dgem_matrix.suites.adapters import adapter
from dgem_matrix.suites.rows import answer_rows, receipt
from dgem_matrix.suites.work import Work

SUMMARIES = {"boxes": boxes.summarise, "panel": panel.summarise}


def _journalled(work: Work, route: Callable[[Endpoint, Case], Awaitable[Reading]], endpoint: Endpoint) -> Ask:
    async def ask(case: Case) -> Reading:
        async def send() -> tuple[Json, str | None]:
            reading = await route(endpoint, case)
            return vars(reading), reading.error if reading.passing else None

        return Reading(**await work.once(case.id, send))

    return ask


async def _receipt(work: Work, ask: Ask) -> Json:
    step, shown = work.step, permuted(work.cases, work.step.perm)
    readings = await work.each(shown, ask)
    asked = zip(work.cases, shown, readings, strict=True)
    rows = [row for case, sent, reading in asked for row in answer_rows(step, case, sent, reading)]
    return receipt(step, rows) | (SUMMARIES[work.suite.summary](work.cases, readings) if work.suite.summary else {})


async def run(work: Work) -> Json:
    suite, endpoint, target = work.suite, work.endpoint, work.endpoint.target
    if work.binary and suite.args:
        workers = None if suite.summary == "boxes" else work.settings.workers  # bench-bbox has no -w
        work.winding_down.set()  # it takes only half of the server's places
        return await work.binary.bench(suite.args, endpoint, workers)
    if not target.is_openai and (not target.is_dgem or (suite.kind == "systemone" and not suite.via)):
        return await _receipt(work, _journalled(work, systemone.ask, endpoint))
    if work.binary:
        async with adapter(work) as through:
            return await _receipt(work, _journalled(work, systemone.ask, through))
    on_chat = _journalled(work, lettered.ask if target.is_openai else chat.ask, endpoint)
    if suite.via:
        return await _receipt(work, partial(ask_adapted, on_chat, target, suite.temperature))
    return await _receipt(work, partial(ask_native, on_chat, target))
