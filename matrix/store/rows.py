"""The answer row: one question of one case, as a receipt stores it."""

from typing import NamedTuple, TypedDict, cast

from dgem_matrix.checks.base import CheckResult
from dgem_matrix.jsonio import Json, present
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response, Token, ToolCall, classify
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

    prompt_tokens: int
    completion_tokens: int
    first_token_ms: float  # of a stream
    last_token_ms: float
    in_flight: int
    output: str | None  # what the model wrote, redacted
    tool_calls: list[ToolCall]
    reasoning: str  # its end
    reasoning_key: str
    declined: bool
    finish_reason: str
    tokens: list[Token]
    critical: bool
    unchecked: bool  # its case has no check, so it is neither right nor wrong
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


_FACTS = (
    *("server_ms", "served_model", "sent_at", "prompt_tokens", "completion_tokens"),
    *("first_token_ms", "last_token_ms", "in_flight"),
)
_REASONING_CHARS = 2_000


def facts_of(response: Response) -> Row:
    return cast(Row, {"wall_ms": response.wall_ms} | present(**{name: getattr(response, name) for name in _FACTS}))


def said_in(response: Response, redactor: Redactor) -> Row:
    """A chat reply, as it may be stored."""
    said = {
        "tool_calls": [list(map(redactor.text, call)) for call in response.tool_calls],
        "reasoning": response.reasoning and redactor.text(response.reasoning)[-_REASONING_CHARS:],
        "reasoning_key": response.reasoning_key,
        "declined": response.declined,
        "finish_reason": response.finish_reason,
        "tokens": redactor.value(list(map(list, response.tokens))),
    }
    output = {"output": response.text and redactor.text(response.text)}
    return cast(Row, output | {key: value for key, value in said.items() if value})


def response_in(row: Row) -> Response:
    """The reverse of `said_in` and `facts_of`."""
    names = (*_FACTS, "wall_ms", "reasoning", "reasoning_key", "declined", "finish_reason")
    stored: Json = {name: value for name, value in row.items() if name in names}
    calls, tokens = row.get("tool_calls", ()), row.get("tokens", ())
    return Response(
        text=row.get("output"),
        tool_calls=[ToolCall(*one) for one in calls],
        tokens=[Token(*one) for one in tokens],
        **stored,
    )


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
