"""Time and memory at one size and at ten times that, on simulated servers with no delay.

python -m benchmarks.scale
"""

import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.loopback import loopback
from benchmarks.measuring import COMMAND, Cost, measure, print_table, scratch
from benchmarks.peers import sweep_command, write_cases
from benchmarks.summaries import write_runs
from dgem_matrix.standin.settings import Settings
from dgem_matrix.standin.subprocesses import running_in_subprocess

T2_REQUESTS = 20_000  # a target, about as in matrix v3
SUITES = 20
SERVERS = {"old": Settings(seed=1, speed=0), "new": Settings(seed=2, speed=0, broken=2)}


def write_matrix(cases: int) -> str:
    draw, suites = random.Random(cases), {}
    for number in range(SUITES):
        options = [f"option {option}" for option in range(2 + number)]
        question = {"q": {"type": "choice", "instructions": "Which fits?", "criteria": options}}
        rows = (
            {"id": f"{number}-{n}", "subset": f"part {n % 15}", "state": draw.randbytes(draw.randrange(20, 200)).hex()}
            | {"questions": question, "expected": {"q": draw.choice(options)}}
            for n in range(cases // SUITES)
        )
        Path(f"{number}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        suites[f"s{number}"] = {"kind": "systemone", "file": f"{number}.jsonl", "accuracy": True}
    Path("m.json").write_text(json.dumps({"version": "scale", "tiers": {"T1": list(suites)}, "suites": suites}))
    return "m.json"


def tier(cases: int) -> dict[str, Cost]:
    with running_in_subprocess(write_matrix(cases), SERVERS) as urls:
        call = ["run", "--tier=T1", "--matrix=m.json", "--baseline=old", f"--out-dir=run-{cases}"]
        run = measure(COMMAND, *call, *(f"--target={name}={url}" for name, url in urls.items()), codes=(0, 1))
    return {"`run`": run, "`report`": measure(COMMAND, "report", f"run-{cases}", codes=(0, 1))}


def sweep(cases: int) -> dict[str, Cost]:
    with loopback(0) as server:
        return {"`sweep`": measure(*sweep_command(server.url, write_cases(cases)))}


def reading(cases: int) -> dict[str, Cost]:
    Path("examples.csv").write_text(
        "text,label\n" + "".join(f"Where is order {n}?,team {n % 9}\n" for n in range(cases))
    )
    return {
        "`init` on a CSV file": measure(COMMAND, "init", "examples.csv", f"--out={cases}.yaml"),
        "`sweep --plan`": measure(*sweep_command("http://127.0.0.1:9", write_cases(cases)), "--plan"),
    }


def trends(runs: int) -> dict[str, Cost]:
    write_runs(Path(f"runs-{runs}"), runs)
    return {"`trends`": measure(COMMAND, "trends", f"--source=runs-{runs}", "--out=trends")}


def main() -> None:
    jobs: dict[Callable[[int], dict[str, Cost]], int] = {sweep: 1000, tier: T2_REQUESTS, reading: 10_000, trends: 1000}
    rows = []
    with scratch():
        sweep(1)  # makes Prefect's database
        for job, size in jobs.items():
            small, large = job(size), job(10 * size)
            for name, one in small.items():
                ten = large[name]
                memory = f"{one.mib:.0f}", f"{ten.mib:.0f}", ten.mib / one.mib
                rows.append((name, f"{size:,}", one.wall, ten.wall, ten.wall / one.wall, *memory))
    print_table(("Work", "Cases or runs", "s", "At ten times", "Ratio", "MiB", "At ten times", "Ratio"), rows)


if __name__ == "__main__":
    main()
