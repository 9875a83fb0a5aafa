"""The faults that the `serving` matrix looks for, with the likeliest causes of other faults first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from dgem_matrix.cases.serving.areas import LENGTHS
from dgem_matrix.checks import damage
from dgem_matrix.findings import Verdict
from dgem_matrix.gates import probe_signs as sign
from dgem_matrix.gates.probe_signs import Signs
from dgem_matrix.jsonio import Json
from dgem_matrix.response import Response
from dgem_matrix.scoring.replies import StoredReply
from dgem_matrix.text import shortened

TEMPLATE_CHANGED = "the chat template, its first token or the tokenizer changed"
_SHORT = ("one word", "echo", "copy")
_CALLS = ("call", "two calls")


@dataclass(frozen=True)
class Fault:
    area: str
    words: str
    sign: Callable[[StoredReply], bool | None]
    kinds: Sequence[str] = ()  # of probes; by default every reply of the run that was not sampled
    enough: int = 3  # cases; 1 for what no model does by chance
    needs_ability: bool = False  # a weak model shows it too, so it counts only where the baseline does not
    alone: Verdict = Verdict.FAIL  # with no baseline
    worst: Verdict = Verdict.FAIL
    shown: Callable[[StoredReply], str] = attrgetter("shown")
    family: str | None = None  # of its faults, only the first is reported

    def shows(self, reply: StoredReply) -> bool | None:
        applies = reply.case.subset in self.kinds if self.kinds else reply.case.subset != "hot"
        return self.sign(reply) if applies and reply.has_come else None


def _in_text(sign: Callable[[str], object]) -> Callable[[StoredReply], bool]:
    return lambda reply: bool(sign(reply.response.text or ""))


def _of_request(sign: Callable[[Json, Response], bool | None]) -> Callable[[StoredReply], bool | None]:
    return lambda reply: sign(reply.body, reply.response)


def _prompt_tokens(reply: StoredReply) -> str:
    return f"{reply.shown}\n(prompt_tokens: {reply.response.prompt_tokens})"


def _reasoning(reply: StoredReply) -> str:
    response = reply.response
    return (
        f"({response.reasoning_key}: {shortened(response.reasoning)})\n{reply.shown}"
        if response.reasoning
        else reply.shown
    )


def _of_the_server(signs: Signs) -> Iterator[Fault]:
    """Wrong whatever the model."""
    yield Fault("load", "a reply holds the code of another request", signs.anothers_code, enough=1)
    yield Fault("stopping", "a special token of the template leaks into the text", _in_text(damage.leaked_token))
    yield Fault(
        "text",
        "streams break characters that plain replies have whole",
        signs.stream_breaks_characters,
        ("rare", "forced"),
        2,
    )
    yield Fault("text", "the text is not decoded properly, as from a broken detokenizer", _in_text(damage.undecoded))
    yield Fault(
        "reasoning", "reasoning leaks into the content", _in_text(damage.THINK_TAG.search), alone=Verdict.REVIEW
    )
    yield Fault("text", "English replies hold stray characters of another script", sign.stray_characters, enough=2)
    yield Fault(
        "text",
        "replies hold broken characters",
        lambda reply: None if reply.case.subset == "rare" else damage.broken_characters(reply.answer),
    )
    yield Fault("stopping", "replies loop", _in_text(damage.loops), alone=Verdict.REVIEW, family="loops")
    yield Fault(
        "stopping", "long replies loop", _in_text(damage.loops), ("long",), alone=Verdict.REVIEW, family="loops"
    )
    yield Fault("tools", "streamed tool calls arrive as text", signs.streamed_call_as_text, _CALLS, family="as text")
    yield Fault("tools", "tool calls arrive as text", _of_request(damage.call_as_text), _CALLS, family="as text")
    yield Fault(
        "tools",
        "parallel tool calls in a stream share an index, and run together",
        sign.calls_run_together,
        ("two calls",),
        1,
        family="arguments",
    )
    yield Fault(
        "tools",
        "tool calls break their tool's schema",
        _of_request(damage.breaks_arguments),
        _CALLS,
        alone=Verdict.REVIEW,
        family="arguments",
    )
    yield Fault(
        "text", "streams drop text that plain replies have", signs.stream_drops_text, ("copy", "forced", "schema")
    )
    yield Fault("text", "streams double text", signs.stream_doubles_text, ("copy", "forced", "schema"))
    yield Fault("tools", "`finish_reason` is wrong for a tool call", sign.wrong_finish_of_a_call, _CALLS, 1)
    yield Fault(
        "stopping",
        "`finish_reason` is not `length` at the limit on tokens",
        sign.wrong_finish_at_the_limit,
        ("limit",),
        2,
    )
    yield Fault("stopping", "`stop` is ignored", sign.past_the_stop, ("stop",), 1)
    for name in ("max_tokens", "max_completion_tokens"):
        past = partial(lambda key, reply: sign.past_the_limit(reply) if key in reply.body else None, name)
        yield Fault("stopping", f"the limit `{name}` is ignored", past, ("limit",), 1)
    yield Fault(
        "structure", "`response_format` is ignored", _of_request(damage.breaks_format), ("schema",), 1, family="format"
    )
    yield Fault(
        "structure",
        "`response_format` is ignored in JSON mode",
        _of_request(damage.breaks_format),
        ("json mode",),
        2,
        family="format",
    )
    yield Fault(
        "reasoning", "reasoning comes under another key", signs.reasoning_renamed, ("think",), 1, shown=_reasoning
    )
    yield Fault(
        "sampling",
        "at temperature 0 the token is not the likeliest one",
        sign.not_the_likeliest,
        ("opening",),
        alone=Verdict.REVIEW,
        family="greedy",
    )


def _of_ability(signs: Signs) -> Iterator[Fault]:
    lost = partial(Fault, needs_ability=True)
    yield lost("stopping", "the turn never ends", sign.never_ends, _SHORT)
    yield lost("template", "the system message is dropped or ignored", sign.lacks_wanted, ("system",))
    yield lost("template", "earlier turns are dropped or ignored", sign.lacks_wanted, ("turns",))
    yield lost("tools", "tool calls are lost", sign.no_call, ("call",), family="as text")
    yield lost("tools", "parallel tool calls are lost", sign.fewer_than_two_calls, ("two calls",), family="arguments")
    for kind, choice in {"no tool": "none", "required tool": "required", "named tool": "with a tool's name"}.items():
        yield Fault(
            "tools",
            f"`tool_choice` {choice} is not obeyed",
            sign.disobeys_tool_choice,
            (kind,),
            1 if kind == "no tool" else 3,
        )
    yield lost("tools", "a tool's result does not reach the model", sign.lacks_wanted, ("tool result",))
    yield lost(
        "reasoning",
        "reasoning no longer comes apart from the content",
        lambda reply: not reply.response.reasoning,
        ("think",),
        shown=_reasoning,
    )
    for kind, switch in {"switch": "`enable_thinking`", "effort": "`reasoning_effort`"}.items():
        yield lost(
            "reasoning",
            f"the switch {switch} does not turn reasoning off",
            sign.has_reasoning,
            (kind,),
            shown=_reasoning,
        )
    yield lost(
        "reasoning",
        "reasoning that is sent back is dropped from the history",
        signs.reasoning_not_read,
        ("sent back",),
        1,
        shown=_prompt_tokens,
    )
    at_length: list[tuple[str, Callable[..., bool | None]]] = [
        ("are silently cut at the start", sign.forgets_the_start),
        *(("get wrong answers", partial(sign.lost_at_length, key=key)) for key in ("wanted", "last")),
    ]
    for words, shows in at_length:
        for tokens in LENGTHS:
            yield lost(
                "context",
                f"prompts of about {tokens:,} tokens or more {words}",
                partial(shows, tokens=tokens),
                ("long prompt",),
                family="length",
            )
    yield lost("cache", "answers go wrong after a prefix that is in the cache", sign.lacks_wanted, ("warm",))
    yield lost("load", "answers go wrong with many requests at once", sign.lacks_wanted, ("echo",))
    yield lost("text", "sentences are no longer copied faithfully", sign.lacks_wanted, ("copy",))
    yield lost("text", "rare characters do not come through", sign.lacks_wanted, ("forced",))
    yield lost("images", "the image is silently unused", sign.lacks_wanted, ("image",), family="image")
    yield lost(
        "images", "the image is silently unused: all get the same reply", signs.mostly_alike, ("image",), family="image"
    )
    yield lost(
        "sampling",
        "`temperature` 0 is ignored: replies vary",
        signs.none_alike,
        ("greedy",),
        worst=Verdict.REVIEW,
        family="greedy",
    )
    yield lost("sampling", "`temperature` 1.3 is ignored: replies do not vary", signs.mostly_alike, ("hot",))
    yield lost("sampling", "`top_p` is ignored", signs.none_alike, ("narrow",), worst=Verdict.REVIEW)
    yield lost(
        "divergence", "replies no longer come with logprobs", lambda reply: not reply.response.tokens, ("opening",)
    )
    counted_anew = partial(
        lost, "template", sign=signs.other_prompt_tokens, worst=Verdict.REVIEW, shown=_prompt_tokens, family="tokens"
    )
    causes = {
        TEMPLATE_CHANGED: (*_SHORT, "opening"),
        "the template treats a system message differently": ("system",),
        "the template treats earlier turns differently": ("turns",),
        "the template shows tools differently": ("call",),
    }
    for cause, kinds in causes.items():
        yield counted_anew(words=f"{cause}, since the same messages count as other `prompt_tokens`", kinds=kinds)


def faults(signs: Signs) -> list[Fault]:
    return [*_of_the_server(signs), *_of_ability(signs)]
