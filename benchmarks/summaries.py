"""Simulated summaries for the benchmark of `trends`."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

DISTINCT = 100  # further runs are hard links to these, which spares 2 GB of disk
TARGETS = ("prod", "candidate")
SUITES = [f"suite_{number}" for number in range(14)]
METRICS = ("accuracy", "coverage", "macro_f1", "ece10", "brier", "nll", "auroc", "mean_conf", "wall_p50")


def summary(number: int) -> bytes:
    """The shape of a T1 run on two targets."""
    draw = random.Random(number)

    def figures(*names: str) -> dict[str, float]:
        return {name: draw.random() for name in names}

    def suite() -> dict[str, object]:
        return {
            **figures(*METRICS),
            "runs": [{"run": run, "n": 200, **figures(*METRICS)} for run in (1, 2, 3)],
            "reliability": [figures("lo", "hi", "share", "conf", "acc") for _ in range(10)],
            "subsets": {f"subset_{subset}": figures("accuracy", "coverage") for subset in range(24)},
        }

    detail = "accuracy 0.812 against 0.815; agreement 0.981, allowed from 0.952; McNemar p 0.64"
    content = {
        "schema": "dgem.matrix.summary/v2",
        "run_id": f"run-{number}",
        "tier": "T1",
        "finished": (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=number)).isoformat(),
        "targets": [{"name": name, "health": {"version": f"v{number // 10}"}} for name in TARGETS],
        "overall": {"candidate": "PASS"},
        "noise_floor": figures(*TARGETS),
        "gates": [
            {"gate": gate, "target": "candidate", "verdict": "PASS", "detail": detail}
            for gate in ("health", "contract", "latency", *SUITES, *(f"{name}_coverage" for name in SUITES))
        ],
        "suites": {name: {target: suite() for target in TARGETS} for name in SUITES},
    }
    return json.dumps(content, indent=2).encode()


def write_runs(source: Path, count: int) -> None:
    files = [source / f"run-{number}" / "summary.json" for number in range(count)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True)
        if number < DISTINCT:
            file.write_bytes(summary(number))
        else:
            file.hardlink_to(files[number % DISTINCT])
