"""Gates on the server itself: health, contract and latency."""

from dgem_matrix.definition.model import Thresholds
from dgem_matrix.gates.model import ContractFaults, LatencyFaults, Outcome, Verdict
from dgem_matrix.scoring.receipts import Contract, ContractCase, Health, Latency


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


def check_latency(latency: Latency, baseline: Latency | None, thresholds: Thresholds) -> Outcome:
    baseline = baseline or Latency()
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
    faults = LatencyFaults(
        latency.errors,
        slower={name: ratio for name, ratio in medians.items() if ratio > noticed},
        throughput={name: ratio for name, ratio in rates.items() if ratio < thresholds.throughput_ratio_min},
    )
    if faults.errors or any(ratio > thresholds.latency_p50_ratio_fail for ratio in medians.values()):
        return Outcome(Verdict.FAIL, faults)
    return Outcome(Verdict.REVIEW if faults.slower or faults.throughput else Verdict.PASS, faults)
