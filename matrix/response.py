"""What a target answered to one request, in one form whichever protocol brought it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from dgem_matrix.text import without_reasoning

# The probability of each label, or the label alone. It holds only labels of the case, so it needs no redaction.
Answer = dict[str, float] | str
# `na`: not sent. `context` and `capacity`: too long, or too wide. `bad_answer`: the model's reply holds no answer.
FailureKind = Literal["na", "context", "capacity", "truncated", "bad_answer", "error"]

NO_CONTENT = "the answer has no content"
CUT_PROMPT = "the server cut the prompt short, as its count of tokens shows"

_CONTEXT = (
    *("context length", "context_length", "context window", "too many tokens", "prompt is too long"),
    "maximum model length",  # vLLM
    "maximum allowed length",  # SGLang
    "context size",  # llama.cpp
    "prompt too long",  # Ollama
)
_CAPACITY = ("at most", "unsupported", "not supported", "canvas", "schema:")


def classify(http_status: int | None, error: str) -> FailureKind:
    """Markers go before the status, because some servers report a prompt that is too long as 502."""
    if http_status in (None, 429):
        return "error"  # a rate limit may well speak of "too many tokens" or "at most"
    if any(marker in error.lower() for marker in _CONTEXT):
        return "context"
    return "capacity" if http_status in (413, 422) or any(marker in error.lower() for marker in _CAPACITY) else "error"


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str  # redacted
    http_status: int | None = None  # never 200
    is_transient: bool = False


class ToolCall(NamedTuple):
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


class Token(NamedTuple):
    text: str
    rivals: dict[str, float]  # the log probabilities of the likeliest tokens at its place


@dataclass
class Response:
    answers: dict[str, Answer] = field(default_factory=dict)  # a question that is not here got no usable answer
    text: str | None = None  # of a chat case it is not redacted, so it is graded as it is and never stored as it is
    failure: Failure | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    reasoning: str | None = None
    reasoning_key: str | None = None  # where the message held it
    declined: bool = False  # the text came as a refusal
    finish_reason: str | None = None
    tokens: list[Token] = field(default_factory=list)  # only for our own probes
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    served_model: str | None = None
    wall_ms: float | None = None
    first_token_ms: float | None = None  # of a stream
    last_token_ms: float | None = None
    server_ms: float | None = None
    sent_at: float | None = None
    in_flight: int | None = None  # our requests on the server, this one included

    @property
    def answer(self) -> str:
        """The text without the model's reasoning."""
        return without_reasoning(self.text or "")

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = stored | {"failure": Failure(**stored["failure"]) if stored.get("failure") else None}
        return cls(**fields)


def top_label(answer: Answer, labels: tuple[str, ...]) -> str:
    """Ties go to the earliest of `labels`."""
    return answer if isinstance(answer, str) else max(labels, key=lambda label: answer.get(label, 0.0))


def shown_reply(text: str | None, calls: Iterable[Sequence[str]]) -> str:
    return "\n".join(filter(None, [text, *(f"calls {name}({arguments})" for name, arguments in calls)]))
