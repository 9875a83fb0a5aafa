"""Reading a chat completion, which may have any shape."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dgem_matrix import limits
from dgem_matrix.client.reply import Reply, error_of, quoted_error
from dgem_matrix.client.retry import retry_after
from dgem_matrix.jsonio import Json, dig, finite, listed_in
from dgem_matrix.protocols.chunks import texts_of
from dgem_matrix.redact import Redactor
from dgem_matrix.response import CUT_PROMPT, NO_CONTENT, Failure, Response, Token, ToolCall, classify
from dgem_matrix.text import text_in

_CUT_OFF = {"length": "its length limit", "content_filter": "a content filter"}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
_FATAL_CODES = ("insufficient_quota", "invalid_api_key")
# Gemini and Anthropic say these with status 400. They start the message, so no quoted case can match.
_FATAL_WORDS = ("API key not valid", "API key expired", "Please pass a valid API key", "Your credit balance is too low")
_SMALLEST_CONTEXT = 200  # tokens; a count below it is a placeholder


def _with_real_status(reply: Reply, redactor: Redactor) -> Reply:
    """A gateway sends its 200 before the model fails, and puts the real status in the body."""
    code, words = dig(error_of(reply.body), "code"), quoted_error(reply.body, "an error under HTTP 200", redactor)
    if isinstance(code, int) and 400 <= code < 600:
        return replace(reply, status=code, error=words)
    is_refusal = classify(200, words) != "error"  # which no retry mends
    return replace(reply, status=400 if is_refusal else 200, error=words)


def reviewed(reply: Reply, redactor: Redactor) -> Reply:
    """With the errors that the status does not show, and whether any later request can succeed."""
    error = error_of(reply.body)
    if reply.status == 200 and (error or dig(reply.body, "choices", 0, "finish_reason") == "error"):
        reply = _with_real_status(reply, redactor)
    if reply.status == 402 and retry_after(reply):  # OpenRouter's budget for requests in flight
        return replace(reply, status=429)
    has_code = dig(error, "code") in _FATAL_CODES or dig(error, "type") in _FATAL_CODES
    reply.is_fatal = reply.status == 402 or has_code or str(reply.error).startswith(_FATAL_WORDS)
    return reply


def _whole(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can carry a lone surrogate


def _count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def _name(value: Any, redactor: Redactor) -> str | None:
    return redactor.text(value)[: limits.ERROR_CHARS] if isinstance(value, str) else None


def _tool_call(call: Any) -> ToolCall:
    name, arguments = (dig(call, "function", key) for key in ("name", "arguments"))
    return ToolCall(
        _whole(name if isinstance(name, str) else ""),
        _whole(arguments if isinstance(arguments, str) else json.dumps(arguments or {})),
    )


def tokens_of(body: Any) -> list[Token]:
    tokens = []
    for token in listed_in(dig(body, "choices", 0, "logprobs", "content")):
        rivals: dict[str, float] = {}
        for rival in listed_in(dig(token, "top_logprobs")):
            if (logprob := finite(dig(rival, "logprob"))) is not None:
                rivals.setdefault(str(dig(rival, "token")), min(logprob, 0))
        tokens.append(Token(str(dig(token, "token")), rivals))
    return tokens


def response_of(body: Any, redactor: Redactor) -> Response:
    choice = dig(body, "choices", 0)
    message = dig(choice, "message")
    texts = {key: _whole(text) for key, text in texts_of(message).items() if text.strip()}
    reasoning_key = next((key for key in _REASONING_KEYS if key in texts), None)
    response = Response(
        text=texts.get("content") or texts.get("refusal"),
        tool_calls=list(map(_tool_call, listed_in(dig(message, "tool_calls")))),
        reasoning=texts.get(reasoning_key or ""),
        reasoning_key=reasoning_key,
        declined="refusal" in texts,
        finish_reason=_name(dig(choice, "finish_reason"), redactor),
        prompt_tokens=_count(dig(body, "usage", "prompt_tokens")),
        completion_tokens=_count(dig(body, "usage", "completion_tokens")),
        served_model=_name(dig(body, "model"), redactor),
    )
    response.failure = unfinished_answer(response)
    return response


def unfinished_answer(response: Response) -> Failure | None:
    if response.finish_reason in _CUT_OFF:
        return Failure("truncated", f"the answer was cut off by {_CUT_OFF[response.finish_reason]}")
    return Failure("bad_answer", NO_CONTENT) if response.text is None and not response.tool_calls else None


def cut_prompt(messages: Sequence[Json], body: Any) -> Failure | None:
    """Ollama cuts a long prompt without a word, but its count of tokens shows it: no tokenizer has fewer than words."""
    read = _count(dig(body, "usage", "prompt_tokens")) or 0
    if read < _SMALLEST_CONTEXT:
        return None
    read += _count(dig(body, "usage", "prompt_tokens_details", "cached_tokens")) or 0  # some leave these out
    texts = [text_in(message) for message in messages if message["role"] != "assistant"]  # templates drop old thoughts
    words = sum(min(len(text.split()), len(text) // 4) for text in texts)
    if read >= 0.75 * words:
        return None
    return Failure("context", CUT_PROMPT)
