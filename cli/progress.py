"""Progress on stderr: bars on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dgem_matrix.engine.progress import Standing
from dgem_matrix.flows.launch import Shares

LINE_SECONDS = 15.0
_BAR_SECONDS = 0.5  # seldom enough not to show in a latency measurement


class _Estimate:
    """From the progress made in this attempt, since a resumed run starts part of the way along."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[float, float]] = {}

    def told(self, target: str, standing: Standing) -> str:
        in_flight = f"{standing.in_flight} in flight" if standing.in_flight else ""
        return ", ".join(filter(None, (self._left(target, standing.share), in_flight)))

    def _left(self, target: str, share: float) -> str:
        if share >= 1:
            return "done"
        started, then = self._first.setdefault(target, (time.monotonic(), share))
        if share - then < 1e-3:
            self._first[target] = max(started, time.monotonic() - 1), then  # waiting for health is no guide
            return ""
        seconds = (time.monotonic() - started) * (1 - share) / (share - then)
        return f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {seconds:.0f} s left"


@contextmanager
def _every(seconds: float, act: Callable[[], None]) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            act()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def _bars(shares: Shares) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    estimate, columns = _Estimate(), ("{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}")
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bars:
        tasks = {target: bars.add_task(target, total=1, left="") for target in shares()}

        def draw() -> None:
            for target, standing in shares().items():
                bars.update(tasks[target], completed=standing.share, left=estimate.told(target, standing))
            bars.refresh()

        with _every(_BAR_SECONDS, draw):
            yield
        draw()


@contextmanager
def _lines(shares: Shares) -> Iterator[None]:
    estimate, printed = _Estimate(), time.monotonic()

    def note() -> None:
        nonlocal printed
        states = [f"{target} {one.share:.0%} {estimate.told(target, one)}".strip() for target, one in shares().items()]
        if time.monotonic() - printed >= LINE_SECONDS:
            printed = time.monotonic()
            print(f"progress: {'; '.join(states)}", file=sys.stderr, flush=True)

    with _every(min(LINE_SECONDS, 1), note):
        yield


@contextmanager
def show(shares: Shares) -> Iterator[None]:
    with (_bars if sys.stderr.isatty() else _lines)(shares):
        yield
