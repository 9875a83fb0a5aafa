"""The gate on how fast chat cases were answered."""

from collections.abc import Iterator

from dgem_matrix.findings import Finding, Verdict, joined
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.scoring.run import RunScores
from dgem_matrix.scoring.speed import MEASURES, slowdown
from dgem_matrix.store.rows import Row

_NOTICEABLE_MS = 25  # on a fast server, this machine's own delays make large ratios
_STALL_MS = 500  # one pause of this machine delays all the requests in flight alike
_ROUNDS_TO_FAIL = 3  # of requests, one after another; fewer could all have met one pause of the server


def _pairs(scores: RunScores, target: str) -> Iterator[tuple[Row, Row]]:
    for (suite, side), runs in scores.replies.items():
        for run, rows in runs.items() if side == target else ():
            theirs = {
                row["case"]: row for row in scores.replies.get((suite, scores.header.baseline or ""), {}).get(run, ())
            }
            yield from ((theirs[row["case"]], row) for row in rows if row["case"] in theirs)


def check_speed(scores: RunScores, target: str) -> Finding | None:
    """Timings are not compared across time."""
    baseline, thresholds = scores.header.baseline, scores.matrix.thresholds
    if baseline is None or any(scores.header.target(side).source for side in (baseline, target)):
        return None
    pairs, alpha = list(_pairs(scores, target)), thresholds.false_alarm_budget * SHARES["latency"] / len(MEASURES)
    found = {measure: one for measure in MEASURES if (one := slowdown(pairs, measure))}
    rounds = len(pairs) / max((ours.get("in_flight", 1) for _, ours in pairs), default=1)
    least_ms = max(_NOTICEABLE_MS, _STALL_MS / max(rounds, 1))
    slower = {
        measure: one
        for measure, one in found.items()
        if one.p < alpha and one.ratio >= thresholds.slower_ratio_review and one.added_ms >= least_ms
    }
    if not slower:
        too_few = Finding(Verdict.INFO, "not compared: too few replies came under equal load") if pairs else None
        return Finding(Verdict.PASS, f"within tolerance of {baseline}'s") if found else too_few
    detail = joined(
        *(
            f"{'the ' * (measure != 'each further token')}{measure} takes {one.ratio:.1f} times as long as {baseline}'s"
            for measure, one in slower.items()
        )
    )
    fails = rounds >= _ROUNDS_TO_FAIL and any(one.ratio >= thresholds.slower_ratio_fail for one in slower.values())
    return Finding(
        Verdict.FAIL if fails else Verdict.REVIEW,
        detail,
        "See Speed and tokens. If the server was busy with other work, run again.",
    )
