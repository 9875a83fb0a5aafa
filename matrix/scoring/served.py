"""Whether the model that a server names in its replies changed, or its replicas just differ in name."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

_ALPHA = 0.001


def served_in_order(frames: Sequence[pl.DataFrame]) -> list[str]:
    """In the order in which the requests were sent."""
    replies = [rows.select("sent_at", "served_model").drop_nulls() for rows in frames]
    return pl.concat(replies).unique().sort("sent_at", "served_model")["served_model"].to_list() if replies else []


def _chance_of_gap(gap: int, count: int, total: int) -> float:
    """That `gap` given replies hold none of a name's `count`, if the order were random."""
    others = np.arange(count)
    return float(np.prod(np.maximum(total - gap - others, 0) / (total - others)))


def model_change(names: Sequence[str]) -> tuple[str, str] | None:
    """The name before and the name after, if one arrived or left: it is absent from one end of the run for longer than
    chance allows, and for twice as long as at any time in between."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    total, alpha = len(names), _ALPHA / (2 * max(len(places), 1))
    for name, found in places.items():
        usual = int(np.diff(found).max(initial=1)) - 1
        for gap, change in ((found[0], (names[0], name)), (total - 1 - found[-1], (name, names[-1]))):
            if gap > 2 * usual and _chance_of_gap(gap, len(found), total) < alpha:
                return change
    return None
