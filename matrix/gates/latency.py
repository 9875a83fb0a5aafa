"""The gate on speed."""

from collections.abc import Callable

from dgem_matrix.definition.model import Matrix
from dgem_matrix.findings import Finding, Verdict, joined
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.scoring.timing import busier_p, slower_p
from dgem_matrix.store.timings import Timings


def check_latency(latency: Timings, baseline: Timings, matrix: Matrix) -> Finding:
    """Under rule v3 a ratio counts only beyond the run's timing noise, if the receipts hold the timings."""
    thresholds = matrix.thresholds
    alpha = thresholds.false_alarm_budget * SHARES["latency"] / max(len(latency.cells), 1)

    def is_real(name: str, test: Callable[[list[float], list[float]], float]) -> bool:
        ours, theirs = latency.cells[name].samples_ms, baseline.cells[name].samples_ms
        # So few timings could prove nothing, and then the plain ratio is the safer judge.
        return matrix.rule == "v2" or 0.5 ** min(len(ours), len(theirs)) >= alpha or test(ours, theirs) < alpha

    medians = {
        name: cell.wall_p50 / other.wall_p50
        for name, cell in latency.modes.items()
        if (other := baseline.modes.get(name)) and other.wall_p50 and cell.wall_p50 is not None
    }
    rates = {
        name: cell.rps / other.rps
        for name, cell in latency.sweep.items()
        if (other := baseline.sweep.get(name)) and other.rps and cell.rps is not None
    }
    noticed = min(thresholds.latency_p50_ratio_review, thresholds.latency_p50_ratio_fail)
    slower = {name: ratio for name, ratio in medians.items() if ratio > noticed and is_real(name, slower_p)}
    busier = {
        name: ratio
        for name, ratio in rates.items()
        if ratio < thresholds.throughput_ratio_min and is_real(name, busier_p)
    }
    detail = joined(
        f"{latency.errors} errors" if latency.errors else "",
        *(f"{mode} p50 x{ratio:.2f}" for mode, ratio in slower.items()),
        *(f"{cell} throughput x{ratio:.2f}" for cell, ratio in busier.items()),
    )
    if not detail:
        return Finding(Verdict.PASS, "within tolerance")
    fails = latency.errors or any(ratio > thresholds.latency_p50_ratio_fail for ratio in slower.values())
    advice = "See Latency. If the server or this machine was busy, run again with --only latency."
    return Finding(Verdict.FAIL if fails else Verdict.REVIEW, detail, advice)
