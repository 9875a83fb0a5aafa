"""Why a request got no answer."""

from typing import Literal

Refusal = Literal["na", "context", "capacity", "truncated", "error"]
Status = int | str | None  # an HTTP status; None for a network error; or one of those below

NOT_SENT = "n/a"
BAD_ANSWER = "bad_answer"
TRUNCATED = "truncated"
FAILED = "failed"  # an error whose text is all that is known of it

NO_CONTENT = "the answer has no content"

_CONTEXT = (
    *("context length", "context_length", "context window", "too many tokens", "prompt is too long"),
    "maximum model length",  # vLLM
    "maximum allowed length",  # SGLang
    "context size",  # llama.cpp
    "prompt too long",  # Ollama
)
_CAPACITY = ("at most", "unsupported", "canvas", "schema:")


def classify(status: Status, error: str | None) -> Refusal:
    """Markers go before the status, because older dgem servers report a prompt that is too long as 502."""
    text = (error or "").lower()
    if status == NOT_SENT:
        return "na"
    if status == TRUNCATED:
        return "truncated"
    if status in (None, BAD_ANSWER, 429):
        return "error"  # a rate limit may well speak of "too many tokens" or "at most"
    if any(marker in text for marker in _CONTEXT):
        return "context"
    if status in (413, 422) or any(marker in text for marker in _CAPACITY):
        return "capacity"
    return "error"
