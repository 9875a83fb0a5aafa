"""How fast two targets answered the same chat cases."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.special import stdtr

from dgem_matrix.scoring.timing import BLOCKS
from dgem_matrix.store.rows import Row
from dgem_matrix.text import CHARS_A_TOKEN

Measure = Literal["first token", "each further token", "whole reply"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
_SAME_LOAD = 1.25
_FEWEST_TOKENS = 8  # of a stream whose pace is measured


class Slowdown(NamedTuple):
    ratio: float  # the geometric mean of the candidate's time over the baseline's
    added_ms: float  # to the median reply
    p: float


def _tokens(row: Row) -> float:
    return row.get("completion_tokens") or max(len(row.get("output") or "") / CHARS_A_TOKEN, 1)


def milliseconds(row: Row, measure: Measure) -> float | None:
    first, last = row.get("first_token_ms"), row.get("last_token_ms")
    if row.get("status") != 200:
        return None
    if measure == "whole reply":
        return None if first else row.get("wall_ms")
    if measure == "first token":
        return first
    return (last - first) / (_tokens(row) - 1) if first and last and _tokens(row) >= _FEWEST_TOKENS else None


def slowdown(pairs: Iterable[tuple[Row, Row]], measure: Measure) -> Slowdown | None:
    """Each pair is the baseline's row and the candidate's. Neither more load nor a longer reply counts against it.

    Requests in flight together are slow together, so the t-test is on the means of 8 consecutive blocks.
    """
    logs, added = [], []
    for theirs, ours in sorted(pairs, key=lambda pair: pair[1].get("sent_at", 0)):
        before, now = milliseconds(theirs, measure), milliseconds(ours, measure)
        if before and now and ours.get("in_flight", 0) <= _SAME_LOAD * theirs.get("in_flight", 0):
            now /= max(_tokens(ours) / _tokens(theirs), 1) if measure == "whole reply" else 1
            logs.append(math.log(now / before))
            added.append((now - before) * (_tokens(ours) if measure == "each further token" else 1))
    if len(logs) < BLOCKS:
        return None
    blocks = np.array([block.mean() for block in np.array_split(np.array(logs), BLOCKS)])
    t = blocks.mean() / math.sqrt(blocks.var(ddof=1) / BLOCKS + 1e-18)
    return Slowdown(math.exp(blocks.mean()), float(np.median(added)), float(stdtr(BLOCKS - 1, -t)))
