"""What came back from one HTTP request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from dgem_matrix import limits
from dgem_matrix.jsonio import dig
from dgem_matrix.redact import Redactor

END_OF_STREAM = "[DONE]"


@dataclass(slots=True)
class Reply:
    status: int | None  # None: no whole response arrived
    wall_ms: float  # of the last attempt, without the wait for a free place
    body: Any = None  # parsed JSON, not redacted; None if it is not JSON
    error: str | None = None  # redacted; set unless the status is 200 and the body is JSON
    headers: Mapping[str, str] = field(default_factory=dict)
    timed_out: bool = False
    too_large: bool = False
    sent_at: float | None = None  # of the last attempt, on the wall clock
    events: list[tuple[float, str]] | None = None  # of a stream: when each came, in milliseconds, and its data
    first_token_ms: float | None = None
    last_token_ms: float | None = None
    in_flight: int | None = None
    is_fatal: bool = False  # no request will succeed: the key is bad, or its quota is spent

    @property
    def fault(self) -> str:
        return f"HTTP {self.status}: {self.error}" if self.status else str(self.error)


class Sender(Protocol):
    """One attempt at one request."""

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply: ...

    async def aclose(self) -> None: ...


def error_of(body: Any) -> Any:
    """Gemini wraps it in a list."""
    return dig(body, "error") or dig(body, 0, "error")


def error_text(body: Any, text: str) -> str:
    error = error_of(body)
    found = dig(error, "message") or error or dig(body, "message") or dig(body, "detail")
    return found if isinstance(found, str) else text


def quoted_error(body: Any, text: str, redactor: Redactor) -> str:
    # The margin is longer than any secret, so the first cut cannot leave half of one for the second.
    return redactor.text(error_text(body, text)[: 64 * 1024])[: limits.ERROR_CHARS]
