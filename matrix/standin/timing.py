"""Simulated latency, fitted to the figures that dgem publishes for one RTX PRO 6000."""

import time

from dgem_matrix.standin.engine import Decision
from dgem_matrix.standin.identity import draw
from dgem_matrix.standin.settings import Settings

NETWORK_MS = 35.0
BASE_MS = 51.6
QUESTION_MS = 0.7
EXTRA_READ_MS = 12.7
PROMPT_TOKEN_MS = 0.012
THOUGHT_TOKEN_MS = 4.0
EXCLUSIVE_SHARE = 0.288  # of a decision's time, during which the GPU does nothing else: this caps the throughput
JITTER = 0.04


class Gpu:
    def __init__(self) -> None:
        self._free_at = 0.0
        self._decisions = 0

    def book(self, decision: Decision, settings: Settings) -> float:
        """The seconds that a decision takes from now, behind those already booked."""
        self._decisions += 1
        jitter = 1 + JITTER * (2 * draw(settings.seed, "latency", self._decisions) - 1)
        seconds = idle_ms(decision) * jitter * settings.speed / 1000
        if not seconds:
            return 0.0
        now = time.monotonic()
        self._free_at = max(self._free_at, now) + seconds * EXCLUSIVE_SHARE
        return max(seconds, self._free_at - now)


def idle_ms(decision: Decision) -> float:
    """Server time when nothing else is in flight."""
    return (
        BASE_MS
        + QUESTION_MS * len(decision.answers)
        + EXTRA_READ_MS * (decision.reads - 1)
        + PROMPT_TOKEN_MS * decision.prompt_tokens
        + THOUGHT_TOKEN_MS * decision.request.think
    )
