"""A streamed reply is put together from its events, however they are cut."""

import itertools
import json
import time

import pytest

from dgem_matrix import limits
from dgem_matrix.cases.golden.entry import golden_case
from dgem_matrix.redact import Redactor
from dgem_matrix.suites.grading import graded
from tests.client.asking import CASE, CHAT, OPENAI, ask_once, endpoint
from tests.support.scripted import DONE, event, scripted

HELLO = [event({"role": "assistant", "content": ""}), event({"content": "Hel"}), event({"content": "lo"})]
END = [event(finish="stop"), DONE]
WHOLE = b"".join(HELLO + END)


def paced(pieces):
    """A number is a pause, in seconds."""
    for piece in pieces:
        if isinstance(piece, float):
            time.sleep(piece)
        else:
            yield piece


async def streamed(pieces, case=CHAT, **options):
    return (await ask_once(lambda request: (200, paced(pieces)), case, **options))[0]


def call(arguments, name=None, **index):
    return event({"tool_calls": [{"function": {"name": name, "arguments": arguments}} | index]})


FORMS = {
    "plain": [WHOLE],
    "CRLF": [WHOLE.replace(b"\n", b"\r\n")],
    "CRLF, a byte at a time": [bytes([byte]) for byte in WHOLE.replace(b"\n", b"\r\n")],
    "comments": [b": OPENROUTER PROCESSING\n\n", *HELLO, b": ping\n\n", b"event: ping\n\n", *END],
    "no space after the colon": [WHOLE.replace(b"data: ", b"data:")],
    "a byte order mark": [b"\xef\xbb\xbf", *HELLO[1:], *END],
    "a first chunk with no choice": [event(choices=[], prompt_filter_results=[]), WHOLE],
    "a second choice": [*HELLO, event(choices=[{"index": 1, "delta": {"content": "!"}}]), *END],
    "no [DONE]": [*HELLO, END[0]],
    "dropped after [DONE]": [WHOLE, 0.02, None],
    "held open after [DONE]": [WHOLE, 30.0],
}


@pytest.mark.parametrize("form", FORMS)
async def test_forms_of_a_whole_stream(form):
    response, seen = await ask_once(lambda request: (200, paced(FORMS[form])))
    assert (response.text, response.failure, len(seen)) == ("Hello", None, 1)


async def test_a_character_split_between_bytes():
    data = 'data: {"choices": [{"delta": {"content": "ж😀\u2028"}}]}\n\n'.encode()
    inside = data.index("😀".encode()) + 2
    assert (await streamed([data[:inside], 0.02, data[inside:], *END])).text == "ж😀\u2028"


@pytest.mark.parametrize(("second", "text"), [("\ude00", "a😀"), ("b", "a\ufffdb")])
async def test_a_character_split_between_surrogates(second, text):
    assert (await streamed([event({"content": "a\ud83d"}), event({"content": second}), *END])).text == text


ROME, OSLO = '{"city": "Rome"}', '{"city": "Oslo"}'
CALLS = {
    "interleaved": (
        [call("", "f", index=0), call(OSLO[:5], "f", index=1), call(ROME, index=0), call(OSLO[5:], index=1)],
        True,
    ),
    "with no index": ([call(ROME, "f"), call(OSLO[:5], "f"), call(OSLO[5:])], True),
    "arguments cut": ([call(ROME, "f", index=0), call(OSLO[:-1], "f", index=1)], False),
    "under one index": ([call(ROME, "f", index=0), call(OSLO, "f", index=0)], False),
    "written as text": ([event({"content": f"<tool_call>f({ROME}) f({OSLO})</tool_call>"})], False),
}


@pytest.mark.parametrize("form", CALLS)
async def test_two_tool_calls_and_their_near_misses(form):
    pieces, passes = CALLS[form]
    wanted = [{"name": "f", "arguments": json.loads(city)} for city in (ROME, OSLO)]
    case = golden_case({"input": "Both?", "tools": [{"function": {"name": "f"}}], "tool_calls": wanted})
    response = await streamed([*pieces, event(finish="tool_calls"), DONE], case)
    assert graded(case, response, Redactor())["accurate"] is passes


async def test_reasoning_is_the_first_token_and_usage_is_not_the_last():
    usage = event(choices=[], usage={"prompt_tokens": 9, "completion_tokens": 3})
    pieces = [HELLO[0], 0.05, event({"reasoning_content": "Hm"}), 0.1, *HELLO[1:], END[0], 0.1, usage, DONE]
    response = await streamed(pieces)
    assert (response.reasoning, response.prompt_tokens, response.completion_tokens) == ("Hm", 9, 3)
    assert 50 <= response.first_token_ms < response.last_token_ms < response.wall_ms
    assert response.last_token_ms >= 150 and response.wall_ms >= 250


async def test_a_streamed_decision_keeps_its_probabilities():
    top = [{"token": "B", "logprob": -0.1}, {"token": "A", "logprob": -3}]
    choice = {"delta": {"content": "B"}, "logprobs": {"content": [top[0] | {"top_logprobs": top}]}}
    response = await streamed([event(choices=[choice]), *END], CASE)
    assert response.answers["q"]["support"] == pytest.approx(0.948, abs=0.001)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([], "the stream ended early"),
        (HELLO, "the stream ended early"),
        ([*HELLO, END[0][:20]], "the stream ended early"),
        ([*HELLO, None], "network error"),
        ([*HELLO, b"data: {oops\n\n", *END], "not JSON"),
        ([*HELLO, event(finish="error", error={"code": 502, "message": "the provider left"}), DONE], "provider left"),
    ],
)
async def test_a_stream_that_ends_early_is_retried_and_then_an_error(pieces, cause):
    response, seen = await ask_once(lambda request: (200, iter(pieces)))
    assert cause in response.failure.message and response.failure.is_transient
    assert (response.text, len(seen)) == (None, 4)


@pytest.mark.parametrize("rest", [[30.0], itertools.cycle([b": ping\n\n", 0.01]), itertools.cycle([HELLO[1], 0.01])])
async def test_a_stalled_or_dripping_stream_ends_at_the_timeout(rest):
    response, seen = await ask_once(lambda request: (200, paced(itertools.chain(HELLO, rest))), timeout=0.15)
    assert (response.failure.message, len(seen)) == ("no answer within 0.15 s", 1) and response.wall_ms < 2000


@pytest.mark.parametrize("piece", [event({"content": "x" * 50_000}), b"x" * 50_000], ids=["events", "one line"])
async def test_an_endless_stream_ends_at_the_size_limit(piece, monkeypatch):
    monkeypatch.setattr(limits, "RESPONSE_BYTES", limits.MIB)
    response, seen = await ask_once(lambda request: (200, itertools.repeat(piece)))
    assert (response.failure.message, len(seen)) == ("response larger than 1 MiB", 1)


async def test_streams_share_a_connection():
    with scripted(lambda request: (200, paced([WHOLE, 0.01]))) as server:
        async with endpoint(server.url) as client:
            assert [(await OPENAI.ask(client, CHAT)).text for _ in range(3)] == ["Hello"] * 3
    assert len({request.port for request in server.seen}) == 1
