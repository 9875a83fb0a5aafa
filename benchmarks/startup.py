"""How long commands take to start, and what the client adds to a request.

python -m benchmarks.startup [ROUNDS]
"""

import http.client
import json
import statistics
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from benchmarks.loopback import Loopback, loopback
from benchmarks.measuring import COMMAND, measure, print_table, scratch
from benchmarks.peers import sweep_command, write_cases
from tests.support.prefect_server import PrefectServer, kill, real_server
from tests.support.scripted import own_matrix

IN_PYTHON = "from dgem_matrix.flows.api import run_tier; run_tier('T1', {{'a': {!r}}}, matrix='own.json', label={!r})"
AS_FLOW = "import asyncio; from dgem_matrix.flows.tiers import t1; asyncio.run(t1(['a'], matrix='own.json'))"


def run_command(url: str, matrix: str | Path, *flags: str) -> list[str]:
    return [COMMAND, "run", "--tier=T1", f"--matrix={matrix}", f"--target=a={url}", f"--label={uuid4().hex}", *flags]


def until_done(url: str, rounds: int) -> None:
    commands = {
        "Python, doing nothing": [sys.executable, "-c", ""],
        "`--help`": [COMMAND, "--help"],
        "`run --help`": [COMMAND, "run", "--help"],
        "`list`": [COMMAND, "list"],
        "`run --plan`, T1 of `builtin`": run_command(url, "builtin", "--plan"),
        "`run --plan`, 1,000 own cases": run_command(url, own_matrix(Path(), 1000), "--plan"),
        "`sweep --plan`, 250 cases": [*sweep_command(url, write_cases(250)), "--plan"],
    }
    rows = [(name, statistics.median(measure(*words).wall for _ in range(rounds))) for name, words in commands.items()]
    print_table(("Command", "Seconds"), rows)


def until_first_request(server: Loopback, running: Mapping[str, str], rounds: int) -> None:
    own_matrix(Path(), 100)
    commands = {
        "`run`": lambda: run_command(server.url, "own.json"),
        "`run`, `builtin`": lambda: run_command(server.url, "builtin", "--skip=latency"),
        "`sweep`": lambda: sweep_command(server.url, write_cases(50)),
        "`run_tier`": lambda: [sys.executable, "-c", IN_PYTHON.format(server.url, uuid4().hex)],
    }

    def seconds(words: list[str], env: Mapping[str, str]) -> float:
        server.arrivals.clear()
        started = measure(*words, env=env, codes=(0, 1)).started
        return server.arrivals[0] - started

    print(f"The very first run makes Prefect's database: {seconds(commands['`run`'](), {}):.2f} s\n")
    rows: list[tuple[object, ...]] = [
        (name, *(statistics.median(seconds(words(), env) for _ in range(rounds)) for env in ({}, running)))
        for name, words in commands.items()
    ]
    named = {**running, "MATRIX_TARGETS": f"a={server.url}"}
    rows.append(
        ("The flow", "", statistics.median(seconds([sys.executable, "-c", AS_FLOW], named) for _ in range(rounds)))
    )
    print_table(("First request of", "Embedded server, s", "Running server, s"), rows)


def deployed(server: Loopback, prefect: PrefectServer, rounds: int) -> None:
    flags = f"--target=a={server.url}", "--matrix=own.json", "--t0-schedule=off", "--t1-schedule=off"
    measure(COMMAND, "deploy", *flags, env=prefect.env)
    worker, times = prefect.start("worker", "dgem-matrix", "serve"), []
    for _ in range(1 + rounds):  # the first also waits for the worker
        server.arrivals.clear()
        started = time.monotonic()
        prefect.final_state(prefect.run("t1"))
        times.append(server.arrivals[0] - started)
    kill(worker)
    print(f"A deployment under `serve`, from the run's creation: {statistics.median(times[1:]):.2f} s\n")


def bare_p50(url: str, count: int) -> float:
    connection, times = http.client.HTTPConnection(url.removeprefix("http://")), []
    for _ in range(count):
        started = time.perf_counter()
        connection.request("POST", "/v1/systemone", b"{}")
        connection.getresponse().read()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def client(fast: Loopback, running: Mapping[str, str]) -> None:
    fast.arrivals.clear()
    measure(*run_command(fast.url, own_matrix(Path(), 30_000, runs=1), "--workers=16"), env=running)
    rate = len(fast.arrivals) / (fast.arrivals[-1] - fast.arrivals[0])
    with loopback(0.05) as slow:
        matrix = own_matrix(Path(), suites=["latency"])
        measure(*run_command(f"{slow.url}#protocol=systemone", matrix, "--out-dir=timed"), env=running, codes=(0, 1))
        timed = json.loads(Path("timed/latency__a__r1.json").read_text())["modes"]
        added = statistics.median(cell["wall_p50"] for cell in timed.values()) - bare_p50(slow.url, 200)
    rows = [("Requests a second in `run`, each journalled", f"{rate:,.0f}"), ("Added to a p50, ms", added)]
    print_table(("The client", ""), rows)


def main(rounds: int = 5) -> None:
    with scratch() as folder, loopback(0) as server, real_server(folder) as prefect:
        until_done(server.url, rounds)
        until_first_request(server, prefect.env, rounds)
        deployed(server, prefect, rounds)
        client(server, prefect.env)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
