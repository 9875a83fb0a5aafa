"""CPU time and peak memory of `dgem-matrix trends` over 100, 1,000 and 10,000 simulated runs in a folder.

python benchmarks/trends.py
"""

import json
import os
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

SIZES = (100, 1_000, 10_000)
DISTINCT = 100  # further runs are hard links to these, which spares 2 GB of disk
TARGETS = ("prod", "candidate")
SUITES = [f"suite_{number}" for number in range(14)]
METRICS = ("accuracy", "coverage", "macro_f1", "ece10", "brier", "nll", "auroc", "mean_conf", "wall_p50")
COMMAND = str(Path(sys.executable).with_name("dgem-matrix"))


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


def measure(source: Path, out: Path) -> tuple[float, float]:
    """CPU seconds and MiB, start-up included."""
    child = os.posix_spawn(COMMAND, [COMMAND, "trends", "--source", str(source), "--out", str(out)], os.environ)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit("the command failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, files, results = Path(folder, "runs"), list[Path](), []
        for size in SIZES:
            for number in range(len(files), size):
                files.append(file := source / f"run-{number}" / "summary.json")
                file.parent.mkdir(parents=True)
                if number < DISTINCT:
                    file.write_bytes(summary(number))
                else:
                    file.hardlink_to(files[number % DISTINCT])
            results.append(measure(source, Path(folder, "out")))
            print(f"trends.html has {Path(folder, 'out', 'trends.html').stat().st_size / 1000:.0f} kB")
        print(f"\n{files[0].stat().st_size // 1000} kB a summary; ratios are to the row above")
    for size, (seconds, memory), before in zip(SIZES, results, [results[0], *results], strict=False):
        print(
            f"{size:>6} runs {seconds:6.2f} s x{seconds / before[0]:<4.1f} {memory:5.0f} MiB x{memory / before[1]:.1f}"
        )


if __name__ == "__main__":
    main()
