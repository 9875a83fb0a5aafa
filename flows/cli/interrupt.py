"""Ctrl-C."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dgem_matrix.redact import Redactor


@contextmanager
def resumable(argv: Sequence[str], redactor: Redactor, directory: object) -> Iterator[None]:
    """Prints the command that resumes. Addresses are in it only on a terminal, since anything else may be a log."""
    try:
        yield
    except KeyboardInterrupt:
        words = [word if sys.stderr.isatty() else redactor.text(word) for word in argv]
        words += [] if any(word.startswith("--out-dir") for word in argv) else ["--out-dir", str(directory)]
        words += [] if "--resume" in argv else ["--resume"]
        print(
            f"\nInterrupted. The answers so far are kept. To go on:\n  dgem-matrix {shlex.join(words)}", file=sys.stderr
        )
        raise
