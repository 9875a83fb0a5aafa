"""What a run could catch, told beforehand from the noise in a recording."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.gates.loss import detectable
from dgem_matrix.scoring.paired import Pair, evidence
from dgem_matrix.scoring.pairing import pair_up
from dgem_matrix.scoring.rows import framed
from dgem_matrix.store.recording import Recording
from dgem_matrix.store.rows import RowSet


def forecast(reference: Recording, runs: Mapping[str, int], thresholds: Thresholds) -> tuple[float | None, list[str]]:
    """The smallest drop over the tier that would be blocked, and the suites whose noise the reference cannot tell."""
    noise, cases, unmeasured = 0.0, 0, []
    for name, planned in runs.items():
        recorded = [framed(RowSet(rows), run).rows for run, rows in enumerate(reference.rows(name), 1)]
        rows, held = pl.concat(recorded), len(recorded)
        pair = pair_up(rows, rows, "", False)
        cases += len(pair.case_ids)
        if held < 2:
            unmeasured.append(name)
            continue
        halves = pair.baseline.runs(slice(held // 2)), pair.baseline.runs(slice(held // 2, None))
        one_run = np.nansum(evidence(Pair(*halves, pair.case, pair.case_ids)).loss.values ** 2) / sum(
            1 / len(h.pick) for h in halves
        )
        noise += float(one_run) * (1 / held + 1 / planned)
    return detectable(
        noise, cases, thresholds.false_alarm_budget * SHARES["tier"], thresholds.tier_drop_pp / 100
    ), unmeasured
