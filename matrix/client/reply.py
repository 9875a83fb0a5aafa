"""What came back from one HTTP request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(slots=True)
class Reply:
    status: int | None  # None: no whole response arrived
    wall_ms: float  # of the last attempt, without the wait for a free place
    body: Any = None  # parsed JSON, not redacted; None if it is not JSON
    error: str | None = None  # redacted; set unless the status is 200 and the body is JSON
    headers: Mapping[str, str] = field(default_factory=dict)
    timed_out: bool = False
    sent_at: float | None = None  # of the last attempt, on the wall clock

    @property
    def fault(self) -> str:
        return f"HTTP {self.status}: {self.error}" if self.status else str(self.error)


class Sender(Protocol):
    """One attempt at one request."""

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply: ...

    async def aclose(self) -> None: ...


def error_text(body: Any, text: str) -> str:
    if isinstance(body, dict):
        error = body.get("error")
        message = error.get("message") if isinstance(error, dict) else error
        found = message or body.get("message") or body.get("detail")
        if isinstance(found, str):
            return found
    return text
