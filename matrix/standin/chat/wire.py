"""A completion as a reply or as the chunks of a stream, with the faults that lie in a server's parsers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from dgem_matrix.jsonio import Json, dig, finite
from dgem_matrix.standin.chat.decoder import Choice
from dgem_matrix.standin.chat.model import Completion
from dgem_matrix.standin.chat.prompt import tokenized

_ARGUMENT_CHARS = 8  # in one chunk


def _plain(text: str) -> list[Choice]:
    return [Choice(token, {token: 0.0}) for token in tokenized(text)]


def parsed(completion: Completion, faults: Collection[str], is_stream: bool) -> Completion:
    tokens, calls, thought, finish = completion.tokens, completion.calls, completion.thought, completion.finish_reason
    if calls and is_stream and "call-as-text" in faults:
        markup = (f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>' for name, arguments in calls)
        tokens, calls, finish = _plain("\n".join(markup)), [], "stop"
    if calls and "lost-call" in faults:
        calls, finish = [], "stop"
    if thought and "leaked-reasoning" in faults:
        tokens, thought = [*_plain(f"{thought}</think>"), *tokens], ""
    if "broken-detokenizer" in faults:
        tokens = [token._replace(text=token.text.replace(" ", "Ġ")) for token in tokens]
    if is_stream and "split-characters" in faults:
        tokens = [token if token.text.isascii() else token._replace(text="\ufffd" * 2) for token in tokens]
    if is_stream and "dropped-chunks" in faults:
        tokens = [token for place, token in enumerate(tokens) if place % 7 != 4]
    if is_stream and "doubled-chunks" in faults:
        tokens = [token for place, token in enumerate(tokens) for _ in range(1 + (place % 7 == 4))]
    return Completion(tokens, calls, thought, finish, completion.prompt_tokens)


@dataclass
class Wire:
    completion: Completion
    body: Json
    faults: Collection[str]
    head: Json  # id, created and model

    @property
    def _reasoning_key(self) -> str:
        return "reasoning" if "renamed-reasoning" in self.faults else "reasoning_content"

    @property
    def _usage(self) -> Json:
        read, written = self.completion.prompt_tokens, self.completion.length
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _logprobs(self, tokens: Sequence[Choice]) -> Json | None:
        if not self.body.get("logprobs") or "no-logprobs" in self.faults:
            return None

        def entry(token: str, logprob: float) -> Json:
            return {"token": token, "logprob": logprob, "bytes": list(token.encode(errors="replace"))}

        most = int(finite(self.body.get("top_logprobs")) or 0)
        rivals = ([entry(*rival) for rival in logprobs.items()][:most] for _, logprobs in tokens)
        return {
            "content": [
                entry(text, logprobs.get(text, 0.0)) | {"top_logprobs": top}
                for (text, logprobs), top in zip(tokens, rivals, strict=True)
            ]
        }

    def _call(self, number: int, name: str, arguments: str) -> Json:
        return {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}

    def reply(self) -> Json:
        done = self.completion
        message: Json = {"role": "assistant", "content": done.text or None}
        message |= {self._reasoning_key: done.thought} if done.thought else {}
        message |= (
            {"tool_calls": [self._call(number, *call) for number, call in enumerate(done.calls)]} if done.calls else {}
        )
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": done.finish_reason,
            "logprobs": self._logprobs(done.tokens),
        }
        return self.head | {"object": "chat.completion", "choices": [choice], "usage": self._usage}

    def chunks(self) -> Iterator[Json]:
        done, head = self.completion, self.head | {"object": "chat.completion.chunk"}

        def chunk(delta: Json, **more: object) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None, **more}]}

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({self._reasoning_key: token}) for token in tokenized(done.thought))
        yield from (chunk({"content": token.text}, logprobs=self._logprobs([token])) for token in done.tokens)
        for number, (name, arguments) in enumerate(done.calls):
            index = {"index": 0 if "shared-index" in self.faults else number}
            yield chunk({"tool_calls": [index | self._call(number, name, "")]})
            for start in range(0, len(arguments), _ARGUMENT_CHARS):
                yield chunk(
                    {"tool_calls": [index | {"function": {"arguments": arguments[start : start + _ARGUMENT_CHARS]}}]}
                )
        yield chunk({}, finish_reason=done.finish_reason)
        if dig(self.body, "stream_options", "include_usage"):
            yield head | {"choices": [], "usage": self._usage}
