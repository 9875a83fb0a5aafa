"""Every exception that the project raises on purpose. Their text never holds an address or a token."""

from collections.abc import Iterator
from contextlib import contextmanager


class MatrixError(Exception):
    """Shown to the user as one message, with no traceback."""


class InputError(MatrixError):
    """A call or a file refused before any request: exit code 2."""


class StoreError(MatrixError):
    """A run directory that cannot be written, or is not as its manifest says."""


class TargetStopped(MatrixError):
    """A target that is dead or rejects our credentials, so that asking more would only waste time."""


class AnswersMissing(MatrixError):
    """Some requests of a step failed for a passing cause. Another attempt asks only those."""


class GraderError(MatrixError):
    """A check that could not be run on an output. It is neither a pass nor a wrong answer."""


class StepFailed(MatrixError):
    """A child process that failed, or an error that nobody foresaw."""


@contextmanager
def before_any_request() -> Iterator[None]:
    """Storage that fails this early refuses the call."""
    try:
        yield
    except StoreError as error:
        raise InputError(str(error)) from None
