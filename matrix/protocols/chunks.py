"""A streamed chat completion, put together as the official client does it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from dgem_matrix.client.reply import END_OF_STREAM, Reply
from dgem_matrix.jsonio import Json, as_text, dig, listed_in

_TEXTS = ("content", "refusal", "reasoning_content", "reasoning", "thinking")


@dataclass
class _Call:
    name: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)


def _text_of(parts: Any) -> str:
    return "".join(part["text"] for part in listed_in(parts) if isinstance(dig(part, "text"), str))


def texts_of(message: Any) -> dict[str, str]:
    """Of a message or a delta, by key. Mistral sends the content as parts, with the reasoning among them."""
    if not isinstance(message, dict):
        return {}
    texts = {key: text for key in _TEXTS if isinstance(text := message.get(key), str) and text}
    for part in listed_in(message.get("content")):
        for key, text in (("content", _text_of([part])), ("thinking", _text_of(dig(part, "thinking")))):
            if text:
                texts[key] = texts.get(key, "") + text
    return texts


class _Completion:
    """The first choice of a stream so far."""

    def __init__(self) -> None:
        self.facts: Json = {}
        self.finish_reason: Any = None
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: dict[int, _Call] = defaultdict(_Call)
        self._logprobs: list[Any] = []

    def add(self, chunk: Json) -> bool:
        """Whether the chunk held any of the model's tokens."""
        for key in ("id", "created", "model", "usage", "error"):
            if value := chunk.get(key):
                self.facts[key] = value
        choice = dig(chunk, "choices", 0)
        if not isinstance(choice, dict) or choice.get("index"):
            return False
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        self._logprobs += listed_in(dig(choice.get("logprobs") or {}, "content"))
        texts, calls = texts_of(choice.get("delta")), listed_in(dig(choice, "delta", "tool_calls"))
        for key, text in texts.items():
            self._texts[key].append(text)
        for call in calls:
            self._add_call(call)
        return bool(texts or calls)

    def _add_call(self, delta: Any) -> None:
        """Calls that share an index run together, as they do in the user's app. Gemini gives no index."""
        index, name = dig(delta, "index"), dig(delta, "function", "name")
        if not isinstance(index, int):
            index = len(self._calls) if name else max(len(self._calls) - 1, 0)
        call = self._calls[index]
        call.name.append(as_text(name or ""))
        call.arguments.append(as_text(dig(delta, "function", "arguments") or ""))

    def body(self) -> Json:
        message: Json = {key: _joined(pieces) for key, pieces in self._texts.items()}
        calls = (self._calls[index] for index in sorted(self._calls))
        message["tool_calls"] = [
            {"function": {"name": _joined(one.name), "arguments": _joined(one.arguments)}} for one in calls
        ]
        choice = {"message": message, "finish_reason": self.finish_reason, "logprobs": {"content": self._logprobs}}
        return self.facts | {"choices": [choice]}


def _joined(pieces: list[str]) -> str:
    """The halves of a surrogate pair may come in two chunks."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def assembled(reply: Reply) -> Reply:
    """With the body that an unstreamed reply would have."""
    completion, times, ended = _Completion(), [], False
    for milliseconds, data in reply.events or ():
        if ended := data == END_OF_STREAM:
            break
        try:
            chunk = json.loads(data or "{}")
        except ValueError, RecursionError:
            return replace(reply, events=None, error="an event of the stream is not JSON")
        if isinstance(chunk, dict) and completion.add(chunk):
            times.append(round(milliseconds, 2))
    if not (ended or completion.finish_reason or completion.facts.get("error")):
        return replace(reply, events=None, error="the stream ended early")
    first, last = (times[0], times[-1]) if times else (None, None)
    return replace(reply, events=None, body=completion.body(), first_token_ms=first, last_token_ms=last)
