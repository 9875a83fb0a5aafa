"""Any OpenAI-compatible chat server. All that is particular to that protocol is here and in lettered.py."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dgem_matrix import limits, refusals
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reading import dig
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_passing
from dgem_matrix.client.systemone import present
from dgem_matrix.client.target import Target
from dgem_matrix.client.transport import error_text
from dgem_matrix.jsonio import Json

PATH = "/chat/completions"


@dataclass
class Completion:
    """`error` is set whenever there is nothing to grade."""

    status: refusals.Status
    wall_ms: float
    text: str | None = None  # redacted; of an answer that was cut off, the part that came
    error: str | None = None
    passing: bool = False
    served_model: str | None = None
    sent_at: float | None = None

    @property
    def refusal(self) -> refusals.Refusal | None:
        return None if self.error is None else refusals.classify(self.status, self.error)


def body(target: Target, messages: Sequence[Json], parameters: Mapping[str, Any]) -> Json:
    return (
        present(model=target.options.model, max_tokens=target.options.max_tokens)
        | dict(parameters)
        | {"messages": messages}
    )


def said(response: Any) -> str | None:
    content = dig(response, "choices", 0, "message", "content")
    if isinstance(content, list):
        content = "".join(text for part in content if isinstance(text := dig(part, "text"), str))
    return content if isinstance(content, str) and content.strip() else None


def read(reply: Reply, endpoint: Endpoint) -> Completion:
    if reply.error is not None:
        status = None if reply.status == 200 else reply.status
        return Completion(status, reply.wall_ms, error=reply.error, passing=is_passing(reply))
    redact, text, served = endpoint.redactor.text, said(reply.body), dig(reply.body, "model")
    done = Completion(200, reply.wall_ms, text and redact(text), sent_at=reply.sent_at)
    done.served_model = redact(served)[: limits.ERROR_CHARS] if isinstance(served, str) else None
    if done.served_model:
        endpoint.on_served_model(done.served_model)
    finish = dig(reply.body, "choices", 0, "finish_reason")
    if dig(reply.body, "error") or finish == "error":  # some gateways send their 200 before the model fails
        done.status, done.error = (
            refusals.FAILED,
            redact(error_text(reply.body, "an error under HTTP 200"))[: limits.ERROR_CHARS],
        )
    elif finish in ("length", "content_filter"):
        cause = "its length limit" if finish == "length" else "a content filter"
        done.status, done.error = refusals.TRUNCATED, f"the answer was cut off by {cause}"
    elif text is None:
        done.status, done.error = refusals.BAD_ANSWER, refusals.NO_CONTENT
    return done


async def complete(
    endpoint: Endpoint, messages: Sequence[Json], parameters: Mapping[str, Any]
) -> tuple[Completion, str | None]:
    """Also the text unredacted, to grade and never to store: with the key `EMPTY`, "cart is empty" must still pass."""
    reply = await endpoint.request(PATH, body(endpoint.target, messages, parameters))
    done = read(reply, endpoint)
    return done, None if done.error else said(reply.body)
