"""`compare` on chat cases through the command, Python and a flow, at one size and at ten times that.

python -m benchmarks.features
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.loopback import loopback
from benchmarks.measuring import COMMAND, measure, print_table, scratch
from tests.support.prefect_server import real_server

IN_PYTHON = "from dgem_matrix.flows.api import compare; compare({0!r}, {0!r}, {1!r}, trials={2})"
AS_FLOW = (
    "import asyncio; from dgem_matrix.flows.tiers import t1; asyncio.run(t1(['a', 'b'], 'a', flags={!r}, "
    "return_state=True))"
)


def write(records: Iterable[object]) -> str:
    with Path("cases.jsonl").open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return "cases.jsonl"


def request(number: int, padding: int = 0, **body: object) -> dict[str, object]:
    return {"messages": [{"role": "user", "content": f"Order {number}? " + "Some words. " * (padding // 12)}], **body}


def labelled(labels: int) -> Iterator[object]:
    return (
        {"input": [{"role": "user", "content": f"Text {n}"}], "label": f"team {n % labels}", "max_tokens": 9}
        for n in range(2000)
    )


# Each gives the cases and the repeats for a scale of 1 or 10.
JOBS: dict[str, Callable[[int], tuple[Iterable[object], int]]] = {
    "100 streams of 100 or 1,000 events": lambda scale: (
        (request(n, stream=True, max_tokens=100 * scale) for n in range(100)),
        3,
    ),
    "100 inputs of 10 or 100 kB": lambda scale: ((request(n, 10_000 * scale, target="14 days") for n in range(100)), 3),
    "50 cases, 10 or 100 repeats": lambda scale: ((request(n, target="14 days") for n in range(50)), 10 * scale),
    "2,000 cases, 100 or 1,000 labels": lambda scale: (labelled(100 * scale), 1),
    "A log of 50 or 500 MB": lambda scale: ((request(n, 1000) for n in range(47_000 * scale)), 3),
}


def main() -> None:
    rows = []
    with scratch() as folder, loopback(0) as server, real_server(folder) as prefect:
        named = prefect.env | {"MATRIX_TARGETS": ",".join(f"{name}={server.url}#protocol=openai" for name in "ab")}
        measure(COMMAND, "record", server.url, "--cases", write([request(0)]))  # makes Prefect's database
        for name, job in JOBS.items():
            costs = []
            for scale in (1, 10):
                records, trials = job(scale)
                file = write(records)
                costs.append(
                    measure(
                        COMMAND,
                        "compare",
                        server.url,
                        server.url,
                        f"--cases={file}",
                        f"--trials={trials}",
                        codes=(0, 1),
                    )
                )
            in_python = measure(sys.executable, "-c", IN_PYTHON.format(server.url, file, trials))
            as_flow = measure(sys.executable, "-c", AS_FLOW.format({"cases": file, "trials": trials}), env=named)
            rows.append(
                (
                    name,
                    costs[0].wall,
                    costs[1].wall,
                    in_python.wall,
                    as_flow.wall,
                    costs[1].cpu - costs[0].cpu,
                    f"{costs[1].mib:.0f}",
                )
            )
    print_table(("Work", "Small, s", "Large, s", "From Python", "As a flow", "More CPU, s", "MiB"), rows)


if __name__ == "__main__":
    main()
