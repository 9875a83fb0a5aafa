"""What came back from one HTTP request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Reply:
    status: int | None  # None: no whole response arrived
    wall_ms: float  # of the last attempt, without the wait for a free place
    body: Any = None  # parsed JSON, not redacted; None if it is not JSON
    error: str | None = None  # redacted; set unless the status is 200 and the body is JSON
    headers: Mapping[str, str] = field(default_factory=dict)
    timed_out: bool = False
    sent_at: float | None = None  # of the last attempt, on the wall clock
