"""Running a command as a user would, and what it cost."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dgem_matrix.flows.runtime.embedded import NO_TELEMETRY

COMMAND = str(Path(sys.executable).with_name("dgem-matrix"))


@dataclass(frozen=True)
class Cost:
    started: float  # on the monotonic clock
    wall: float
    cpu: float  # child processes included
    mib: float  # of the largest process


def measure(*words: object, env: Mapping[str, str] | None = None, codes: Sequence[int] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as log:
        started = time.monotonic()
        child = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        if child.returncode not in codes:
            log.seek(0)
            sys.exit(f"{words[:2]} exited with {child.returncode}:\n{log.read().decode()[-3000:]}")
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(started, wall, usage.ru_utime + usage.ru_stime, mib)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*(vars(cost).values() for cost in costs), strict=True)))


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty working directory, with a Prefect home and a cache of its own."""
    with tempfile.TemporaryDirectory() as name, chdir(name):
        for variable in [variable for variable in os.environ if variable.startswith(("PREFECT_", "MATRIX_"))]:
            del os.environ[variable]
        os.environ.update(NO_TELEMETRY, PREFECT_HOME=f"{name}/prefect", DGEM_MATRIX_CACHE=f"{name}/cache")
        yield Path(name)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|")
    print(flush=True)
