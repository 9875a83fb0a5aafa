"""Gates on the server itself: health, contract and latency."""

from collections.abc import Callable

from dgem_matrix.definition.model import Matrix
from dgem_matrix.gates.budget import SHARES
from dgem_matrix.gates.model import ContractFaults, LatencyFaults, Outcome, Verdict
from dgem_matrix.scoring.receipts import Contract, ContractCase, Health, Latency
from dgem_matrix.scoring.timing import busier_p, slower_p


def check_health(health: Health) -> Outcome:
    return Outcome(Verdict.PASS if health.ok else Verdict.FAIL, health)


def _unreadable(case: ContractCase) -> bool:
    return case.status is None or (case.status == 200 and (case.body is not None or case.parse_error is not None))


def check_contract(contract: Contract, baseline: Contract | None) -> Outcome:
    """A recorded expected status outranks the baseline's, so that a candidate never fails for the baseline's fault."""
    replied = {name: case for name, case in contract.cases.items() if not _unreadable(case)}
    theirs = {name: case.status for name, case in baseline.cases.items()} if baseline else {}
    faults = ContractFaults(
        wrong=[name for name, case in replied.items() if case.wrong],
        unreadable=[name for name in contract.cases if name not in replied],
        unexpected={
            name: (case.status, case.expected_status)
            for name, case in replied.items()
            if case.expected_status is not None and case.status != case.expected_status
        },
        differs=[
            name
            for name, case in replied.items()
            if case.expected_status is None and theirs.get(name, case.status) != case.status
        ],
    )
    if faults.wrong or faults.unreadable or faults.unexpected or faults.differs:
        return Outcome(Verdict.FAIL, faults)
    return Outcome(Verdict.PASS, faults)


def check_latency(latency: Latency, baseline: Latency | None, matrix: Matrix) -> Outcome:
    """Under rule v3 a ratio counts only beyond the run's timing noise, if the receipts hold the timings."""
    baseline, thresholds = baseline or Latency(), matrix.thresholds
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
    faults = LatencyFaults(latency.errors, slower, busier)
    if faults.errors or any(ratio > thresholds.latency_p50_ratio_fail for ratio in slower.values()):
        return Outcome(Verdict.FAIL, faults)
    return Outcome(Verdict.REVIEW if slower or busier else Verdict.PASS, faults)
