"""The one retry policy."""

import os
import random
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Self

from dgem_matrix.client.reply import Reply
from dgem_matrix.errors import InputError
from dgem_matrix.response import classify

LONGEST_WAIT = 120.0


def is_transient(reply: Reply) -> bool:
    """Whether the same request may succeed later. A refusal will not, even when an older server wraps it in a 502."""
    if reply.error is None or reply.is_fatal:
        return False
    if reply.status in (None, 200, 408, 429, 503):  # 200: a body that was cut short
        return True
    refused = classify(reply.status, reply.error) != "error" or re.search(r"upstream 4\d\d", reply.error)
    return reply.status is not None and reply.status >= 500 and reply.status != 501 and not refused


def retry_after(reply: Reply) -> float:
    """Seconds that the server asked us to wait; 0 if it did not, or not in a form that can be read."""
    text = reply.headers.get("retry-after", "")
    try:
        if milliseconds := reply.headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif re.fullmatch(r"[\d.]+", text):
            seconds = float(text)
        else:
            seconds = parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError, OverflowError:
        return 0.0
    return min(seconds, LONGEST_WAIT) if seconds > 0 else 0.0


@dataclass(frozen=True)
class RetryPolicy:
    backoff: float = 1.0  # seconds before the first retry; it doubles
    retries: int = 3
    rate_limit_retries: int = 7  # a busy server is likelier to recover than a broken one

    @classmethod
    def from_environment(cls) -> Self:
        text = os.environ.get("DGEM_MATRIX_BACKOFF", "1")
        if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text):
            raise InputError("DGEM_MATRIX_BACKOFF should be a number of seconds")
        return cls(backoff=float(text))

    def wait(self, reply: Reply, retries_made: int) -> float | None:
        """Seconds until the next attempt, or None to give up."""
        allowed = self.rate_limit_retries if reply.status == 429 else self.retries
        if not is_transient(reply) or reply.timed_out or reply.too_large or retries_made >= allowed:
            return None
        return max(retry_after(reply), self.backoff * (1 << min(retries_made, 4)) * random.uniform(0.5, 1.5))
