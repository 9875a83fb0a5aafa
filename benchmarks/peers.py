"""`sweep` beside lm-eval and Inspect: 2 models x 250 cases x 3 trials, 32 in flight in all, on a 50 ms server.

python -m benchmarks.peers PYTHON_WITH_LM_EVAL PYTHON_WITH_INSPECT [CASES [ROUNDS]]
"""

import json
import sys
from pathlib import Path

from benchmarks.loopback import loopback
from benchmarks.measuring import COMMAND, Cost, measure, median, print_table, scratch
from tests.support.prefect_server import real_server

JOBS = Path(__file__).with_name("peer_jobs")
TRIALS, IN_FLIGHT = 3, 32
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": "hub", "OPENAI_API_KEY": "none"}


def write_cases(count: int) -> str:
    cases = ({"id": f"c{n}", "input": f"How long may I return order {n}?", "target": "14 days"} for n in range(count))
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    return "cases.jsonl"


def sweep_command(url: str, cases: str, in_flight: int = IN_FLIGHT) -> list[str]:
    targets = [f"--target={name}={url}#model={name}" for name in "ab"]
    return [COMMAND, "sweep", f"--cases={cases}", f"--trials={TRIALS}", f"--workers={in_flight // 2}", *targets]


def main(lm_eval: str, inspect: str, count: int = 250, rounds: int = 5) -> None:
    with scratch() as folder, loopback(0.05) as server, real_server(folder) as prefect:
        job = server.url, write_cases(count), TRIALS, IN_FLIGHT
        offline = OFFLINE | {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        tools = {
            "lm-eval": (["sh", JOBS / "with_lm_eval.sh", lm_eval, *job], offline),
            "Inspect": ([inspect, JOBS / "with_inspect.py", *job], offline),
            "lm-eval, tuned script": ([lm_eval, JOBS / "with_lm_eval.py", *job], offline),
            "`sweep`, embedded server": (sweep_command(*job[:2]), {}),
            "`sweep`, running server": (sweep_command(*job[:2]), prefect.env),
            "A bare aiohttp loop": ([sys.executable, JOBS / "with_aiohttp.py", *job], {}),
        }
        costs: dict[str, list[Cost]] = {name: [] for name in tools}
        for _ in range(1 + rounds):  # the first round fills each tool's caches, and is dropped
            for name, (words, env) in tools.items():
                server.arrivals.clear()
                costs[name].append(measure(*words, env=env))
                if len(server.arrivals) != 2 * count * TRIALS:
                    sys.exit(f"{name} sent {len(server.arrivals)} requests")
    found = {name: median(own[1:]) for name, own in costs.items()}
    wall, cpu = (min(getattr(found[peer], part) for peer in ("lm-eval", "Inspect")) for part in ("wall", "cpu"))
    rows = [(name, cost.wall, cost.cpu, wall / cost.wall, cpu / cost.cpu) for name, cost in found.items()]
    print_table(("Tool", "Wall s", "CPU s", "Faster than the better of the first two", "Less CPU"), rows)


if __name__ == "__main__":
    main(*(str(Path(python).absolute()) for python in sys.argv[1:3]), *map(int, sys.argv[3:]))
