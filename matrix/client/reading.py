"""A server's answers to one case, checked and put in one form whichever route gave them."""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dgem_matrix.cases.model import Case
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_passing
from dgem_matrix.refusals import Status

# The probability of each label, or the label alone. It holds only labels of the case, so it needs no redaction.
Answer = dict[str, float] | str


@dataclass
class Reading:
    status: Status
    answers: dict[str, Answer] = field(default_factory=dict)  # a question that is not here got no usable answer
    wall_ms: float | None = None
    server_ms: float | None = None
    error: str | None = None
    passing: bool = False  # the failure may not happen again
    served_model: str | None = None
    sent_at: float | None = None


Ask = Callable[[Case], Awaitable[Reading]]


def failed(reply: Reply) -> Reading:
    status = None if reply.status == 200 else reply.status  # 200 means an answer to every reader of receipts
    return Reading(status, wall_ms=reply.wall_ms, error=reply.error, passing=is_passing(reply))


def dig(value: Any, *keys: str | int) -> Any:
    """The value at a path in JSON that may have any shape; None if it is not there."""
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def server_ms(body: Any) -> float | None:
    given = number(dig(body, "diagnostics", "timing", "total_ms")) or number(dig(body, "latency_ms"))
    return given if given is not None and given >= 0 else None


def read_noul(answer: Any) -> Answer | None:
    stated = dig(answer, "label") if dig(answer, "label") in ("yes", "no") else None
    for value in (dig(answer, "noul"), dig(answer, "probabilities", "true"), dig(answer, "probabilities", "yes")):
        if (yes := number(value)) is not None:
            shares = {"yes": min(max(yes, 0.0), 1.0), "no": 1 - min(max(yes, 0.0), 1.0)}
            return stated if stated and shares[stated] < 0.5 else shares
    return stated


def read_distribution(answer: Any, labels: Mapping[str, str]) -> Answer | None:
    """`labels` maps the server's keys to ours. Missing ones count 0 and unknown ones are ignored."""
    given, chosen = dig(answer, "probabilities"), dig(answer, "choice") or dig(answer, "level")
    stated = labels.get(chosen) if isinstance(chosen, str) else None
    if isinstance(given, dict):
        weights = {label: number(given.get(key) or 0) for key, label in labels.items()}
        usable = {label: weight for label, weight in weights.items() if weight is not None and weight >= 0}
        if len(usable) < len(weights):
            return None
        contradicted = stated is not None and usable[stated] < max(usable.values())  # a caller acts on what is stated
        if (total := math.fsum(usable.values())) > 0 and not contradicted:
            return {label: weight / total for label, weight in usable.items()}
    return stated


def top_label(answer: Answer, labels: tuple[str, ...]) -> str:
    """Ties go to the earliest of `labels`."""
    return answer if isinstance(answer, str) else max(labels, key=lambda label: answer.get(label, 0.0))
