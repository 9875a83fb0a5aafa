"""What a run could catch, told beforehand from the noise in a pinned reference."""

from collections.abc import Mapping

import numpy as np

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.gates.loss import detectable
from dgem_matrix.scoring.paired import Pair, evidence
from dgem_matrix.scoring.pairing import pair_up
from dgem_matrix.scoring.run import pinned_rows
from dgem_matrix.store.reference import Reference


def forecast(reference: Reference, runs: Mapping[str, int], thresholds: Thresholds) -> tuple[float | None, list[str]]:
    """The smallest drop over the tier that would be blocked, and the suites whose noise the reference cannot tell."""
    noise, cases, unmeasured = 0.0, 0, []
    for name, planned in runs.items():
        rows = pinned_rows(reference.suites[name])
        pair, held = pair_up(rows, rows, "", False), len(reference.suites[name].runs)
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
