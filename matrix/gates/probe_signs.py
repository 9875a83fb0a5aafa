"""What a fault of a serving stack looks like in the reply to a probe. None: this reply could not show it."""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import chain

from dgem_matrix.cases.serving.drafting import CODE
from dgem_matrix.checks.damage import THINK_TAG, broken_characters, call_as_text, other_script, undecoded
from dgem_matrix.checks.structure import json_in
from dgem_matrix.errors import GraderError
from dgem_matrix.jsonio import as_text
from dgem_matrix.response import Response
from dgem_matrix.scoring.replies import ByCase, StoredReply
from dgem_matrix.text import folded

_TOP_MARGIN = 0.25  # in log probability; servers round, and break near ties differently
_MOST_CHARS_A_TOKEN = 8
_OPENING_WORDS = 10


class Signs:
    """Some signs need another reply: that of the probe's twin, its siblings, or the baseline's."""

    def __init__(self, theirs: ByCase | None, ours: ByCase) -> None:
        self._theirs = theirs or {}
        self._runs: dict[int, dict[str, StoredReply]] = {}  # for each reply, those of its side, suite and run
        for side in (self._theirs, ours):
            runs: dict[tuple[str, int], dict[str, StoredReply]] = defaultdict(dict)
            for reply in chain.from_iterable(side.values()):
                self._runs[id(reply)] = runs[reply.suite, reply.run]
                runs[reply.suite, reply.run] |= {reply.case.id: reply} if reply.has_come else {}
        self._ours = ours

    @cached_property
    def _codes(self) -> dict[tuple[str, str], set[str]]:
        """In each probe's request."""
        return {key: _codes(as_text([first.case.state, first.case.body])) for key, (first, *_) in self._ours.items()}

    @cached_property
    def _all_codes(self) -> set[str]:
        return set().union(*self._codes.values())

    def _twin(self, reply: StoredReply) -> StoredReply | None:
        return self._runs[id(reply)].get(reply.case.notes.get("twin", ""))

    def _openings(self, reply: StoredReply) -> Counter[str]:
        """Of the replies to probes of its kind. Later on, a server's own noise parts greedy replies too."""
        siblings = (one for one in self._runs[id(reply)].values() if one.case.subset == reply.case.subset)
        return Counter(" ".join(one.answer.split()[:_OPENING_WORDS]) for one in siblings if one.answer)

    def _before(self, reply: StoredReply) -> Response | None:
        return next((one.response for one in self._theirs.get(reply.key, ()) if one.has_come), None)

    def anothers_code(self, reply: StoredReply) -> bool:
        said = _codes(reply.shown) & self._all_codes
        return bool(said - self._codes.get(reply.key, said))

    def streamed_call_as_text(self, reply: StoredReply) -> bool | None:
        if (twin := self._twin(reply)) is None:
            return None
        is_text = bool(reply.answer) and not reply.response.tool_calls
        return is_text and bool(
            twin.response.tool_calls
            or (call_as_text(reply.body, reply.response) and not call_as_text(twin.body, twin.response))
        )

    def stream_breaks_characters(self, reply: StoredReply) -> bool | None:
        if (twin := self._twin(reply)) is None or twin.answer.isascii() or broken_characters(twin.answer):
            return None
        lost_only_those = (
            reply.answer != twin.answer
            and _ascii(reply.answer) == _ascii(twin.answer)
            and has_wanted(twin)
            and not has_wanted(reply)
        )
        return broken_characters(reply.answer) or undecoded(reply.answer) or bool(lost_only_those)

    def stream_drops_text(self, reply: StoredReply) -> bool | None:
        twin = self._twin(reply)
        return _is_part_of(reply.answer, twin.answer) if twin else None

    def stream_doubles_text(self, reply: StoredReply) -> bool | None:
        if (twin := self._twin(reply)) is None:
            return None
        return _is_part_of(twin.answer, reply.answer) and set(reply.answer) <= set(twin.answer)

    def reasoning_renamed(self, reply: StoredReply) -> bool | None:
        before, key = self._before(reply), reply.response.reasoning_key
        return key != before.reasoning_key if before and before.reasoning_key and key else None

    def reasoning_not_read(self, reply: StoredReply) -> bool | None:
        twin, tokens = self._twin(reply), reply.response.prompt_tokens
        return tokens <= twin.response.prompt_tokens if twin and tokens and twin.response.prompt_tokens else None

    def other_prompt_tokens(self, reply: StoredReply) -> bool | None:
        before, tokens = self._before(reply), reply.response.prompt_tokens
        return tokens != before.prompt_tokens if before and before.prompt_tokens and tokens else None

    def mostly_alike(self, reply: StoredReply) -> bool | None:
        openings = self._openings(reply)
        return max(openings.values()) > 2 if openings.total() > 2 else None

    def none_alike(self, reply: StoredReply) -> bool | None:
        openings = self._openings(reply)
        return max(openings.values()) == 1 if openings.total() > 3 else None


def _codes(text: str) -> set[str]:
    return {code.upper() for code in CODE.findall(text)}


def _ascii(text: str) -> str:
    return "".join(re.findall(r"[A-Za-z0-9]", text))


def _is_part_of(shorter: str, longer: str) -> bool:
    """Whether leaving something out of the one gives the other. Outer white space and a last full stop do not count."""
    shorter, longer = (text.strip().removesuffix(".") for text in (shorter, longer))
    letters = iter(longer)
    return len(shorter) < len(longer) and all(letter in letters for letter in shorter)


def has_wanted(reply: StoredReply, key: str = "wanted") -> bool:
    text = reply.answer
    with suppress(ValueError, GraderError):
        text = as_text(json_in(text, strict=True))  # without its escapes
    return folded(reply.case.notes[key]).removesuffix(".") in folded(text)


def lacks_wanted(reply: StoredReply) -> bool:
    return not has_wanted(reply)


def forgets_the_start(reply: StoredReply, tokens: int) -> bool | None:
    return not has_wanted(reply) and has_wanted(reply, "last") if reply.case.notes["tokens"] >= tokens else None


def lost_at_length(reply: StoredReply, tokens: int, key: str) -> bool | None:
    return not has_wanted(reply, key) if reply.case.notes["tokens"] >= tokens else None


def stray_characters(reply: StoredReply) -> bool | None:
    return None if reply.case.subset in ("rare", "forced") else bool(other_script(reply.shown))


def no_call(reply: StoredReply) -> bool:
    return not reply.response.tool_calls


def fewer_than_two_calls(reply: StoredReply) -> bool:
    return len(reply.response.tool_calls) < 2


def calls_run_together(reply: StoredReply) -> bool | None:
    if not reply.body.get("stream"):
        return None
    return any(
        re.search(r"\}\s*\{", arguments) or name.count("_order") > 1 for name, arguments in reply.response.tool_calls
    )


def disobeys_tool_choice(reply: StoredReply) -> bool | None:
    choice, called = reply.body["tool_choice"], {call.name for call in reply.response.tool_calls}
    if choice == "none":
        return bool(called)
    if not called:
        return None if reply.response.finish_reason == "length" else True
    return choice != "required" and called != {choice["function"]["name"]}


def wrong_finish_of_a_call(reply: StoredReply) -> bool | None:
    """OpenAI itself says `stop` when a call was forced."""
    response = reply.response
    if "tool_choice" in reply.body or not (response.tool_calls or response.finish_reason == "tool_calls"):
        return None
    return response.finish_reason not in ("tool_calls", "length") or not response.tool_calls


def _limit(reply: StoredReply) -> int:
    return int(reply.body.get("max_completion_tokens") or reply.body["max_tokens"])


def past_the_limit(reply: StoredReply) -> bool:
    limit = _limit(reply)
    return (reply.response.completion_tokens or 0) > limit + 2 or len(reply.answer) > _MOST_CHARS_A_TOKEN * limit


def wrong_finish_at_the_limit(reply: StoredReply) -> bool | None:
    reached = (reply.response.completion_tokens or 0) >= _limit(reply) or re.fullmatch(r"\d+, \d[\d, ]*", reply.answer)
    return reply.response.finish_reason != "length" if reached and not past_the_limit(reply) else None


def past_the_stop(reply: StoredReply) -> bool:
    return reply.body["stop"][0] in reply.answer


def never_ends(reply: StoredReply) -> bool:
    return reply.response.finish_reason == "length" or len(reply.answer) > 400


def has_reasoning(reply: StoredReply) -> bool:
    return bool(
        reply.response.reasoning or THINK_TAG.sub("", (reply.response.text or "").removesuffix(reply.answer)).strip()
    )


def not_the_likeliest(reply: StoredReply) -> bool | None:
    tokens = [token for token in reply.response.tokens if token.rivals and token.text.isascii() and token.text.strip()]
    return (
        any(max(rivals.values()) - rivals.get(text, -math.inf) > _TOP_MARGIN for text, rivals in tokens)
        if tokens
        else None
    )
