"""A chat request as the simulated model gets to see it, once a template has been applied."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dgem_matrix import inputs
from dgem_matrix.definition.base import Messages
from dgem_matrix.jsonio import Json, as_text, dig, listed_in
from dgem_matrix.standin.refusals import invalid
from dgem_matrix.text import text_in

_TOKEN = re.compile(r" ?[A-Za-z]{1,8}| ?\d|\s|.", re.DOTALL)
_TOKENS_A_MESSAGE, _TOKENS_AN_IMAGE = 4, 64
TRUNCATED_AT = 2_048  # tokens


def tokenized(text: str) -> list[str]:
    return _TOKEN.findall(text)


@dataclass(frozen=True)
class Prompt:
    body: Json
    text: str  # all that the model sees
    question: str  # the last message
    answers_a_tool: bool
    images: list[str]
    tokens: int


def _checked_messages(body: Any) -> list[Json]:
    try:
        return TypeAdapter(Messages).validate_python(dig(body, "messages"))
    except ValidationError as error:
        raise invalid(f"messages: {inputs.explain(error)[1]}") from None


def _shown(message: Json, faults: Collection[str]) -> str:
    thought = None if "dropped-reasoning" in faults else message.get("reasoning_content")
    return "\n".join(as_text(part) for part in (thought, text_in(message), message.get("tool_calls")) if part)


def read_prompt(body: Any, faults: Collection[str], context_tokens: int) -> Prompt:
    *earlier, last = _checked_messages(body)
    if "dropped-system" in faults:
        earlier = [message for message in earlier if message["role"] not in ("system", "developer")]
    if "dropped-turns" in faults:
        earlier = [message for message in earlier if message["role"] in ("system", "developer")]
    if body.get("tools") and "no-tools" in faults:
        raise invalid("this model does not support tools")
    parts = [as_text(body.get("tools") or ""), *(_shown(message, faults) for message in (*earlier, last))]
    pieces = tokenized("\n".join(filter(None, parts)))
    if "truncation" in faults:
        pieces = pieces[-min(TRUNCATED_AT, context_tokens // 2) :]
    images = [url for part in listed_in(last.get("content")) if isinstance(url := dig(part, "image_url", "url"), str)]
    images = [] if "unused-image" in faults else images
    tokens = (
        len(pieces)
        + _TOKENS_A_MESSAGE * (len(earlier) + 1)
        + _TOKENS_AN_IMAGE * len(images)
        + ("changed-template" in faults)
    )
    if tokens >= context_tokens:
        raise invalid(f"this model's maximum context length is {context_tokens} tokens, and the prompt has {tokens}")
    text = "".join(pieces)
    return Prompt(body, text, text_in(last)[-len(text) :], last["role"] == "tool", images, tokens)
