"""Latency: five request shapes one at a time, then throughput. Targets take turns, so all meet the same conditions."""

import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, cast

from dgem_matrix.cases.model import Case
from dgem_matrix.cases.ticket import latency_modes
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.target import Target
from dgem_matrix.definition.suite import Suite
from dgem_matrix.findings import Finding, Table, number
from dgem_matrix.jsonio import Json, encode
from dgem_matrix.protocols.base import Request
from dgem_matrix.store.summary import Summary
from dgem_matrix.store.timings import Timings
from dgem_matrix.suites.context import StepContext, in_parallel

if TYPE_CHECKING:
    from dgem_matrix.engine.plan import Plan
    from dgem_matrix.scoring.run import RunScores

WARM_UPS = 5
THROUGHPUT_WARM_UPS = 8
THROUGHPUT_CELLS = tuple(product(("q1", "q5"), (16, 32)))
THROUGHPUT_REQUESTS = 256


def _modes(target: Target, cases: Sequence[Case]) -> dict[str, Case]:
    return {case.id: case for case in latency_modes(cases[0] if cases else None) if target.protocol.timed(case, target)}


def _timer(endpoint: Endpoint, case: Case) -> Callable[[int], Awaitable[Json]]:
    path, body = cast(Request, endpoint.target.protocol.timed(case, endpoint.target))
    return partial(_time, endpoint, case, path, encode(body))


async def _time(endpoint: Endpoint, case: Case, path: str, content: bytes, index: int) -> Json:
    endpoint.raise_if_stopped()
    reply = await endpoint.attempt(path, content)
    if reply.status is None and not reply.timed_out:  # the server may just have closed an idle connection
        reply = await endpoint.attempt(path, content)
    if reply.status in (None, 401):  # a server that sheds load is slow, not dead
        endpoint.observe(reply, hash((content, index)))
    if reply.error is not None:
        return {"error": reply.fault}
    endpoint.observe(reply, 0)
    if not endpoint.target.protocol.answers_in_time(case, reply.body):
        return {"error": "the response has no usable answer"}
    return {
        "wall_ms": round(reply.wall_ms, 2),
        "server_ms": endpoint.target.protocol.decode(case, reply.body, endpoint.redactor).server_ms,
    }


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


async def _mode(context: StepContext, case: Case) -> Json:
    timed = _timer(context.endpoint, case)
    keys = [f"{case.id}/{index}" for index in range(context.plan.settings.latency_n)]
    untimed = [key for key in keys if key not in context.journal.entries]
    for index, key in enumerate([None] * WARM_UPS + untimed if untimed else []):
        async with context.latency_lock:
            timing = await timed(index)
            if key:
                context.journal.add(key, timing)
    return _cell([context.journal.entries[key] for key in keys])


async def _throughput(context: StepContext, case: Case, workers: int) -> Json:
    """Journalled whole: throughput cannot be pieced together from two attempts."""
    timed = _timer(context.endpoint, case)

    async def measure() -> tuple[Json, None]:
        async with context.latency_lock:
            await in_parallel(range(THROUGHPUT_WARM_UPS), timed, workers)
            started = time.perf_counter()
            timings = await in_parallel(range(THROUGHPUT_REQUESTS), timed, workers)
            seconds = time.perf_counter() - started
        cell = _cell(timings)
        return cell | {"rps": round(cell["ok"] / seconds, 2)}, None

    cell: Json = await context.once(f"{case.id}/w{workers}", measure)
    return cell


class Latency(Suite):
    needs = "timing"
    stage = "alone"
    place = 2
    result_type = Timings

    def unfit_for(self, target: Target) -> str | None:
        return super().unfit_for(target) or ("its rate limit would be timed" if target.options.rpm else None)

    def count(self, plan: Plan, target: Target, cases: Sequence[Case]) -> int:
        modes = _modes(target, cases)
        cells = sum(name in modes for name, _ in THROUGHPUT_CELLS)
        return len(modes) * (plan.settings.latency_n + WARM_UPS) + cells * (THROUGHPUT_REQUESTS + THROUGHPUT_WARM_UPS)

    def effort(self, plan: Plan, target: Target, cases: Sequence[Case]) -> tuple[float, float]:
        return len(_modes(target, cases)) * plan.settings.latency_n, len(plan.targets) * plan.concurrency(target)

    async def record(self, context: StepContext) -> Json:
        cases = _modes(context.endpoint.target, context.cases)
        modes = {name: await _mode(context, case) for name, case in cases.items()}
        cells = {
            f"{name}/w{workers}": await _throughput(context, cases[name], workers)
            for name, workers in THROUGHPUT_CELLS
            if name in cases
        }
        return {"kind": "latency", "target": context.step.target, "modes": modes, "sweep": cells}

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        from dgem_matrix.gates.latency import check_latency

        ours, theirs = scores.results[name, target], scores.results.get((name, baseline or ""), Timings())
        return check_latency(cast(Timings, ours), cast(Timings, theirs), scores.matrix)

    def table(self, result: Timings, target: str, prefix: str) -> Table:
        header = ("Mode", "Target", "Succeeded", "Errors", "p50 ms", "p90 ms", "p99 ms", "Server p50 ms", "Requests/s")
        rows: list[Sequence[object]] = []
        for mode, cell in result.cells.items():
            figures = (cell.wall_p50, cell.wall_p90, cell.wall_p99, cell.server_p50, cell.rps)
            rows.append(
                (prefix + mode, target, f"{cell.ok}/{cell.n}", cell.errors, *(number(one, 1) for one in figures))
            )
        return Table("Latency", header, rows)

    def summarise(self, summary: Summary, result: Timings, name: str, target: str, prefix: str) -> None:
        for part, cells in (("modes", result.modes), ("sweep", result.sweep)):
            figures = {
                prefix + mode: cell.model_dump(exclude_unset=True, exclude={"samples_ms"})
                for mode, cell in cells.items()
            }
            summary.latency.setdefault(target, {}).setdefault(part, {}).update(figures)
