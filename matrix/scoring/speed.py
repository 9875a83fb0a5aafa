"""How fast two targets answered the same chat cases."""

import math
from collections.abc import Iterable, Sequence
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


def _tested(times: Sequence[tuple[float, float]]) -> Slowdown | None:
    """Requests in flight together are slow together, so the t-test is on the means of 8 consecutive blocks."""
    if len(times) < BLOCKS:
        return None
    before, now = np.array(times).T
    blocks = np.array([block.mean() for block in np.array_split(np.log(now / before), BLOCKS)])
    t = blocks.mean() / math.sqrt(blocks.var(ddof=1) / BLOCKS + 1e-18)
    return Slowdown(math.exp(blocks.mean()), float(np.median(now - before)), float(stdtr(BLOCKS - 1, -t)))


def slowdown(pairs: Iterable[tuple[Row, Row]], measure: Measure) -> Slowdown | None:
    """Each pair is the baseline's row and the candidate's. Neither a longer reply nor more load counts against it.

    A slow server gathers load by being slow, so it is also held to all that its extra load could explain.
    """
    at_equal_load, beyond_its_load = [], []
    for theirs, ours in sorted(pairs, key=lambda pair: pair[1].get("sent_at", 0)):
        before, now = milliseconds(theirs, measure), milliseconds(ours, measure)
        if not (before and now):
            continue
        if measure == "whole reply":
            now /= max(_tokens(ours) / _tokens(theirs), 1)
        elif measure == "each further token":
            before, now = before * _tokens(ours), now * _tokens(ours)
        more_load = ours.get("in_flight", 1) / theirs.get("in_flight", 1)
        beyond_its_load.append((before, now / max(more_load, 1)))
        if more_load <= _SAME_LOAD:
            at_equal_load.append((before, now))
    plain, at_least = _tested(at_equal_load), _tested(beyond_its_load)
    # A queue can make the first token wait for whole replies, so no ratio of loads bounds that.
    if at_least and measure != "first token" and at_least.ratio > _SAME_LOAD and (not plain or at_least.p < plain.p):
        return at_least
    return plain
