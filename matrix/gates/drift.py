"""The gate on a loss that is too small for one run to show, but lasts."""

from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.store.manifest import Drift
from dgem_matrix.text import counted

DRIFT_GATE = "drift"
_ADVICE = "Look at what changed on that day. To accept the loss, pin a new reference."


def check_drift(drift: Drift | None) -> Finding | None:
    """FAIL pages, so it is given once. REVIEW follows for as long as the loss lasts."""
    if drift is None:
        return None
    if drift.loss is None:
        return Finding(Verdict.INFO, f"no lasting loss shows in {counted(drift.runs, 'scheduled run')}")
    version = f", on version {drift.version}" if drift.version else ""
    detail = f"accuracy is about {100 * drift.loss:.1f} points lower in the runs since {drift.since}{version}"
    return Finding(Verdict.FAIL if drift.is_news else Verdict.REVIEW, detail, advice=_ADVICE)
