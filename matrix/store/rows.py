"""The answer row: one question of one case, as a receipt stores it."""

from typing import NamedTuple, TypedDict, cast

from dgem_matrix.checks.base import CheckResult
from dgem_matrix.jsonio import Json, present
from dgem_matrix.response import Failure, Response, classify
from dgem_matrix.store.manifest import Step


class Row(TypedDict, total=False):
    id: str
    case: str
    qid: str
    request: str  # a fingerprint of what was asked
    suite: str
    subset: str | None
    tier: str | None
    perm: str
    type: str | None
    K: int  # the number of labels
    shown_first: str | None
    input_chars: int
    expected: str | None

    status: int | str | None  # 200 exactly if it was graded; otherwise an HTTP status, or a kind of failure
    error: str
    refusal: str  # the kind of failure as reports count it
    served_model: str
    sent_at: float
    wall_ms: float | None
    server_ms: float | None

    actual: str | None
    accurate: bool | None
    probabilities: dict[str, float] | None
    confidence: float | None
    p_gold: float | None
    nll: float | None
    brier: float | None
    entropy: float
    normalized_entropy: float
    abs_err_ev: float
    soft_acc: float
    soft_brier: float
    gold_soft_max: float

    output: str | None  # of a chat case, redacted
    grader: str  # a fingerprint of the checks that graded it
    checks: list[CheckResult]
    failed_checks: str | None
    grader_error: str


class RowSet(NamedTuple):
    rows: list[Row]
    counts: tuple[int, int] | None = None  # attempted and answered, if they are not of rows


def receipt(step: Step, rows: list[Row]) -> Json:
    header = {"suite": step.suite, "target": step.target, "permute": step.perm or "none", "run": step.run}
    return {"kind": "systemone", **header, "cases": rows}


def failed(failure: Failure) -> Row:
    """In the words of dgem's receipts."""
    named = {"na": "n/a", "truncated": "truncated", "bad_answer": "bad_answer"}.get(failure.kind)
    cause = "error" if failure.kind == "bad_answer" else failure.kind
    return {"status": failure.http_status or named, "error": failure.message, "refusal": cause}


def facts_of(response: Response) -> Row:
    known = present(server_ms=response.server_ms, served_model=response.served_model, sent_at=response.sent_at)
    return cast(Row, {"wall_ms": response.wall_ms} | known)


def cause_of(row: Row) -> str | None:
    """Why it has no answer. dgem's harness stores only the status."""
    status = row.get("status")
    if status == 200 or row.get("refusal"):
        return None if status == 200 else str(row["refusal"])
    if isinstance(status, str):
        named = {"n/a": "na", "truncated": "truncated", "bad_answer": "error"}.get(status)
        return named or classify(0, row.get("error") or "")
    return classify(status, row.get("error") or "")


def is_final(row: Row) -> bool:
    """The target gave its answer or its refusal. Asking again until one passes would bias the result."""
    return cause_of(row) != "error" or (row.get("status") == "bad_answer" and row.get("grader_error") != UNGRADABLE)


UNGRADABLE = "an address or a key was taken out of this output, so it cannot be graded again"
