"""Ways that a command ends early: Ctrl-C, SIGTERM, and a Prefect server that has gone."""

import asyncio
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from dgem_matrix.flows.launch import Outcome, Shares, Watch
from dgem_matrix.redact import Redactor

GRACE_SECONDS = 30.0


@contextmanager
def resumable(argv: Sequence[str], redactor: Redactor, directory: object) -> Iterator[None]:
    """Prints the command that resumes. Addresses are in it only on a terminal, since anything else may be a log."""
    try:
        yield
    except KeyboardInterrupt:
        words = [word if sys.stderr.isatty() else redactor.text(word) for word in argv]
        words += [] if any(word.startswith("--out-dir") for word in argv) else ["--out-dir", str(directory)]
        words += [] if "--resume" in argv else ["--resume"]
        command = shlex.join(["dgem-matrix", *words])
        print(f"\nInterrupted. The answers so far are kept. To go on:\n  {command}", file=sys.stderr)
        raise


def terminable(watch: Watch) -> Watch:
    """While targets are asked, SIGTERM cancels the flow. Prefect's handler raises in whichever callback is running."""

    @contextmanager
    def watching(shares: Shares) -> Iterator[None]:
        loop, flow = asyncio.get_running_loop(), asyncio.current_task()
        with watch(shares), ExitStack() as stack:
            if flow and threading.current_thread() is threading.main_thread():
                earlier = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(flow.cancel))
                stack.callback(signal.signal, signal.SIGTERM, earlier)
            yield

    return watching


@contextmanager
def not_waiting_for_prefect(finish: Callable[[Outcome], int]) -> Iterator[Callable[[Outcome], None]]:
    """Yields what to call once the result is stored. Prefect would try a dead server for 7 s on each of its events."""

    def give_up(result: Outcome) -> None:
        print("The Prefect server does not answer, so its record of this run is incomplete.", file=sys.stderr)
        code = finish(result)
        sys.stdout.flush()
        os._exit(code)

    with ExitStack() as stack:

        def stored(result: Outcome) -> None:
            timer = threading.Timer(GRACE_SECONDS, give_up, [result])
            stack.callback(timer.cancel)
            timer.start()

        yield stored
