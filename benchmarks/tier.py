"""The accuracy suites of T1 on two stand-ins at dgem's published latency, beside one step at a time.

python -m benchmarks.tier [MATRIX]
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

from benchmarks.measuring import COMMAND, measure, print_table, scratch
from dgem_matrix.engine.loader import load_matrix
from dgem_matrix.engine.plan import Plan, make_plan
from dgem_matrix.engine.resume import open_run
from dgem_matrix.engine.session import Session
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.events import Events
from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import StandIn, running
from dgem_matrix.standin.settings import Settings


async def step_by_step(plan: Plan) -> None:
    """As dgem's harness orders them, but with our client, 8 in flight in every suite, and no Prefect."""
    with open_run(plan) as directory:
        async with aclosing(Session(plan, directory, Events(""))) as session:
            for step in plan.steps:
                await session.run_step(step, last_attempt=True)


def watch(servers: list[StandIn], job: Callable[[], object]) -> tuple[float, int, float, float, float]:
    """Seconds from the first request to the last, requests, the idler target's busy share and load, and all seconds."""
    before, samples, started = sum(server.requests for server in servers), [], time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(job)
        while not work.done():
            samples.append((time.monotonic(), [server.in_flight for server in servers]))
            time.sleep(0.005)
        work.result()
    active = [number for number, (_, loads) in enumerate(samples) if any(loads)]
    times, loads = zip(*samples[active[0] : active[-1] + 1], strict=True)
    by_server = list(zip(*loads, strict=True))
    busy = min(statistics.mean(map(bool, own)) for own in by_server)
    load = min(map(statistics.mean, by_server))
    sent = sum(server.requests for server in servers) - before
    return times[-1] - times[0], sent, busy, load, time.monotonic() - started


def main(name: str = "builtin") -> None:
    matrix, key = load_matrix(name), key_for(name)
    only = [suite for suite in matrix.tiers["T1"] if suite in matrix.scored]
    with scratch(), running(key, Settings(seed=1)) as old, running(key, Settings(seed=2)) as new:
        targets = [f"old={old.url}", f"new={new.url}"]
        plan = make_plan(RunSettings(tier="T1", matrix=name, baseline="old", only=only), [*map(parse_target, targets)])
        call = [COMMAND, "run", "--tier=T1", f"--matrix={name}", "--baseline=old", *(f"--target={t}" for t in targets)]
        measure(*call, "--label=warm", "--only=health")
        jobs = {
            "One step at a time": lambda: asyncio.run(step_by_step(plan)),
            "`run`": lambda: measure(*call, "--label=whole", "--only", *only),
            "`run --quick`": lambda: measure(*call, "--label=quick", "--quick", "--only", *only),
        }
        found = {way: watch([old, new], job) for way, job in jobs.items()}
    slowest = found["One step at a time"][0]
    print_table(
        ("Way", "Asking, s", "Faster", "Requests", "Idler target busy", "Its mean in flight", "Whole command, s"),
        [
            (way, seconds, slowest / seconds, f"{sent:,}", f"{busy:.1%}", float(load), whole)
            for way, (seconds, sent, busy, load, whole) in found.items()
        ],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
