"""Child processes that cannot outlive this one, and whose output is stored nowhere."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_GRACE = 10.0
# Settings that would send a child elsewhere, and secrets that it has no use for.
_WITHHELD = ("DGEM_URL", "DGEM_VERTEX", "DGEM_MATRIX_TOKEN", "MATRIX_TARGETS", "API_KEY", "PREFECT_", "HF_TOKEN")


@dataclass
class Child:
    process: asyncio.subprocess.Process
    _log: IO[bytes]

    def last_words(self) -> str:
        """Not redacted."""
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 64 * 1024, 0))
        return "".join(self._log.read().decode(errors="replace").strip().splitlines()[-1:])


@asynccontextmanager
async def child(command: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> AsyncIterator[Child]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    with tempfile.TemporaryFile("a+b") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", __file__, *command),
            stdin=subprocess.PIPE,  # closes when this process ends, however it ends
            stdout=log,
            stderr=log,
            cwd=cwd,
            env=inherited | dict(env or {}),
            start_new_session=True,
        )
        try:
            yield Child(process, log)
        finally:
            if process.stdin:
                process.stdin.close()
            await process.wait()


def _keep(command: Sequence[str]) -> None:
    """Runs the command, and ends it and its own children once stdin closes."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def end(how: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)

    def watch() -> None:
        os.read(0, 1)
        end(signal.SIGTERM)
        threading.Event().wait(_GRACE)
        end(signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    code = process.wait()
    end(signal.SIGKILL)
    sys.exit(code)


if __name__ == "__main__":
    _keep(sys.argv[1:])
