"""One reply of the simulated chat model, with the faults that lie in the model and its engine."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from random import Random
from typing import Any

from dgem_matrix.jsonio import Json, dig, finite
from dgem_matrix.response import ToolCall
from dgem_matrix.standin.chat.decoder import NOISE, QUANTISED, Choice, Decoder
from dgem_matrix.standin.chat.prompt import Prompt, read_prompt, tokenized
from dgem_matrix.standin.chat.skills import in_format, known_answer, wanted_calls
from dgem_matrix.standin.identity import digest
from dgem_matrix.standin.refusals import invalid
from dgem_matrix.standin.settings import Settings

_THOUGHT = "The request is plain, so I answer it."
_WEAK_FROM = 2_500  # tokens
_LOOPS_FROM = {"loops": 3, "late-loops": 250}  # tokens
_BLOCK_CHARS, _CACHED_PREFIXES = 1_000, 1_000
_BUSY = 12  # requests in flight


@dataclass
class Completion:
    tokens: list[Choice]
    calls: list[ToolCall]
    thought: str
    finish_reason: str
    prompt_tokens: int

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)

    @property
    def length(self) -> int:
        """In tokens."""
        return len(self.tokens) + len(tokenized(self.thought + "".join(call.arguments for call in self.calls)))


def _number(body: Json, key: str, default: float) -> float:
    if body.get(key) is not None and (finite(body[key]) is None or body[key] < 0):
        raise invalid(f"{key} should be a number that is not negative")
    return default if body.get(key) is None else float(body[key])


def _until_stop(tokens: list[Choice], stop: Any) -> list[Choice] | None:
    """None if no stop string comes."""
    text = "".join(token.text for token in tokens)
    ends = [
        text.find(one)
        for one in (stop if isinstance(stop, list) else [stop])
        if one and isinstance(one, str) and one in text
    ]
    return [Choice(token, {token: 0.0}) for token in tokenized(text[: min(ends)])] if ends else None


class ChatModel:
    def __init__(self) -> None:
        self._prefixes: set[int] = set()
        self._last: Completion | None = None

    def _is_cached(self, prompt: Prompt) -> bool:
        prefix = digest(prompt.text[:_BLOCK_CHARS])
        is_hit = prefix in self._prefixes
        if len(prompt.text) > _BLOCK_CHARS and len(self._prefixes) < _CACHED_PREFIXES:
            self._prefixes.add(prefix)
        return is_hit

    def _tokens(self, prompt: Prompt, decoder: Decoder, faults: Collection[str], in_flight: int) -> Iterator[Choice]:
        is_lost = (
            ("bad-cache" in faults and self._is_cached(prompt))
            or ("weak-at-length" in faults and prompt.tokens > _WEAK_FROM)
            or ("wrong-under-load" in faults and in_flight > _BUSY)
        )
        known = (None if "ignored-format" in faults else in_format(prompt)) or known_answer(prompt)
        tokens = decoder.known(known) if known and not is_lost else decoder.prose(prompt.text)
        for fault in _LOOPS_FROM.keys() & faults:
            start = list(islice(tokens, _LOOPS_FROM[fault]))
            tokens = chain(start, cycle(start[-3:])) if len(start) == _LOOPS_FROM[fault] else iter(start)
        if "endless-turn" in faults:
            tokens = chain(tokens, decoder.known("\n"), decoder.prose(prompt.question, endless=True))
        if "stray-characters" in faults:
            tokens = chain(islice(tokens, 1), decoder.known(decoder.draw.choice(("สวัสดี", "的"))), tokens)
        return chain(tokens, decoder.known("<|im_end|>")) if "end-token" in faults else tokens

    def complete(
        self, body: Any, settings: Settings, faults: Collection[str], draw: Random, in_flight: int
    ) -> Completion:
        prompt = read_prompt(body, faults, settings.context_tokens)
        temperature = (
            1.0
            if "ignored-temperature" in faults
            else 0.0
            if "always-greedy" in faults
            else _number(body, "temperature", 1)
        )
        draw = Random(digest(body["seed"], prompt.text)) if "seed" in body else draw
        decoder = Decoder(
            draw, NOISE * settings.noise, temperature, _number(body, "top_p", 1), QUANTISED * ("quantised" in faults)
        )

        is_off = dig(body, "chat_template_kwargs", "enable_thinking") is False or body.get("reasoning_effort") == "none"
        thought = _THOUGHT if settings.reasons and (not is_off or "ignored-switch" in faults) else ""
        room = settings.context_tokens - prompt.tokens
        if "ignored-limit" not in faults:
            room = int(min(room, _number(body, "max_completion_tokens", _number(body, "max_tokens", room))))
        thought = "".join(tokenized(thought)[:room])
        room -= len(tokenized(thought))

        calls = (
            wanted_calls(prompt, None if "ignored-tool-choice" in faults else body.get("tool_choice")) if room else []
        )
        written = iter(()) if calls else self._tokens(prompt, decoder, faults, in_flight)
        tokens = list(islice(written, room))
        finish = "tool_calls" if calls else "length" if next(written, None) else "stop"
        if "ignored-stop" not in faults and (stopped := _until_stop(tokens, body.get("stop"))) is not None:
            tokens, finish = stopped, "stop"
        return Completion(tokens, calls, thought, "stop" if "wrong-finish" in faults else finish, prompt.tokens)

    def delivered(self, completion: Completion, faults: Collection[str]) -> Completion:
        """With cross-talk, a request gets what the one before it should have."""
        earlier, self._last = self._last, completion
        return (
            replace(earlier, prompt_tokens=completion.prompt_tokens)
            if earlier and "cross-talk" in faults
            else completion
        )
