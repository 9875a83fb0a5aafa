"""Latency: five request shapes one at a time, then throughput. Targets take turns, so all meet the same conditions."""

import time
from functools import partial
from itertools import product

from dgem_matrix import jsonio
from dgem_matrix.cases.model import Case
from dgem_matrix.cases.ticket import latency_modes
from dgem_matrix.client import lettered, openai, systemone
from dgem_matrix.client.endpoint import Endpoint, describe
from dgem_matrix.client.reading import dig, server_ms
from dgem_matrix.client.target import Target
from dgem_matrix.jsonio import Json
from dgem_matrix.suites.work import Work, in_parallel

WARM_UPS = 5
SWEEP_WARM_UPS = 8
SWEEP = tuple(product(("q1", "q5"), (16, 32)))
SWEEP_REQUESTS = 256


def modes(target: Target, long_case: Case | None = None) -> dict[str, Case]:
    """Only dgem can average samples, and an openai server takes one question a request."""
    cases = (case for case in latency_modes(long_case) if target.is_dgem or case.samples == 1)
    return {case.id: case for case in cases if len(case.questions) == 1 or not target.is_openai}


def _content(case: Case, target: Target) -> bytes:
    if target.is_openai:  # one token, so that a model's wordiness is not timed
        return jsonio.encode(lettered.body(case, target, frozenset({"logprobs", "temperature"})) | {"max_tokens": 1})
    return jsonio.encode(({"model": "dgemma", "seed": 42} if target.is_dgem else {}) | systemone.body(case, target))


def _is_answer(case: Case, target: Target, response: object) -> bool:
    if target.is_openai:
        return dig(response, "choices", 0, "message") is not None
    return len(systemone.read_answers(case, response)) == len(case.questions)


async def _time(endpoint: Endpoint, case: Case, content: bytes, index: int) -> Json:
    endpoint.raise_if_stopped()
    path = openai.PATH if endpoint.target.is_openai else systemone.PATH
    reply = await endpoint.attempt(path, content)
    if reply.status is None and not reply.timed_out:  # the server may just have closed an idle connection
        reply = await endpoint.attempt(path, content)
    if reply.status in (None, 401):  # a server that sheds load is slow, not dead
        endpoint.observe(reply, hash((content, index)))
    if reply.error is not None:
        return {"error": describe(reply)}
    endpoint.observe(reply, 0)
    if not _is_answer(case, endpoint.target, reply.body):
        return {"error": "the response has no usable answer"}
    return {"wall_ms": round(reply.wall_ms, 2), "server_ms": server_ms(reply.body)}


def _percentile(values: list[float], percent: int) -> float | None:
    return sorted(values)[round(percent / 100 * (len(values) - 1))] if values else None


def _cell(timings: list[Json]) -> Json:
    wall = [timing["wall_ms"] for timing in timings if "wall_ms" in timing]
    server = [timing["server_ms"] for timing in timings if timing.get("server_ms") is not None]
    errors = [timing["error"] for timing in timings if "error" in timing]
    return {
        "n": len(timings),
        "ok": len(wall),
        "errors": len(errors),
        **{f"wall_p{percent}": _percentile(wall, percent) for percent in (50, 90, 99)},
        "server_p50": _percentile(server, 50),
        "samples_ms": wall,
        **({"sample_errors": errors[:3]} if errors else {}),
    }


async def _mode(work: Work, case: Case) -> Json:
    timed = partial(_time, work.endpoint, case, _content(case, work.endpoint.target))
    keys = [f"{case.id}/{index}" for index in range(work.settings.latency_n)]
    untimed = [key for key in keys if key not in work.journal.entries]
    for index, key in enumerate([None] * WARM_UPS + untimed if untimed else []):
        async with work.floor:
            timing = await timed(index)
            if key:
                work.journal.add(key, timing)
    return _cell([work.journal.entries[key] for key in keys])


async def _sweep(work: Work, case: Case, workers: int) -> Json:
    """Journalled whole: throughput cannot be pieced together from two sittings."""
    timed = partial(_time, work.endpoint, case, _content(case, work.endpoint.target))

    async def measure() -> tuple[Json, None]:
        async with work.floor:
            await in_parallel(range(SWEEP_WARM_UPS), timed, workers)
            started = time.perf_counter()
            timings = await in_parallel(range(SWEEP_REQUESTS), timed, workers)
            seconds = time.perf_counter() - started
        cell = _cell(timings)
        return cell | {"rps": round(cell["ok"] / seconds, 2)}, None

    cell: Json = await work.once(f"{case.id}/w{workers}", measure)
    return cell


async def run(work: Work) -> Json:
    cases = modes(work.endpoint.target, work.cases[0] if work.cases else None)
    return {
        "kind": "latency",
        "target": work.step.target,
        "modes": {name: await _mode(work, case) for name, case in cases.items()},
        "sweep": {
            f"{name}/w{workers}": await _sweep(work, cases[name], workers) for name, workers in SWEEP if name in cases
        },
    }
