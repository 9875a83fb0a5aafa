"""What each provider's mock takes, refuses and caches, without a flow."""

import itertools
from dataclasses import replace

import pytest

from dgem_matrix.cases.model import Case
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import TargetStopped
from dgem_matrix.protocols.openai import (
    CACHE,
    LOGPROBS,
    MANY_LOGPROBS,
    MAX_TOKENS,
    ONE_TOKEN,
    SHORT_LIMIT,
    TEMPERATURE,
)
from dgem_matrix.suites.context import in_parallel
from tests.client.asking import CASE, CHAT, OPENAI, ask_once, endpoint
from tests.client.providers import KEY, error, hosted, litellm, ollama, one_id, place, plain, providers
from tests.support.scripted import chat_reply, scripted

WEIGHED = {"billing": pytest.approx(0.9), "support": pytest.approx(0.1), "sales": 0}
OF_REASONING_MODELS = {MAX_TOKENS, SHORT_LIMIT, ONE_TOKEN, TEMPERATURE, LOGPROBS}
SETTLED = {
    "plain": (set(), WEIGHED),
    "openai_reasoning": (OF_REASONING_MODELS, "billing"),
    "openai_reasoning_strict": (OF_REASONING_MODELS, "billing"),
    "azure": ({MANY_LOGPROBS}, WEIGHED),
    "anthropic": (set(), "billing"),
    "openrouter": (set(), WEIGHED),
    "vllm_reasoning": ({SHORT_LIMIT}, WEIGHED),
    "tgi": ({MANY_LOGPROBS}, WEIGHED),
    "mistral": ({LOGPROBS, SHORT_LIMIT}, "billing"),
    "gemini": ({LOGPROBS}, "billing"),
    "ollama": (set(), WEIGHED),
}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MOCK_KEY", KEY)


@pytest.mark.parametrize("name", SETTLED)
async def test_the_handshake_settles_our_requests_and_leaves_the_user_s_alone(name):
    without, answer = SETTLED[name]
    with scripted(providers()[name]) as server:
        async with endpoint(place(name, server)) as client:
            assert (await OPENAI.probe(client, 5)).body["status"] == "ok"
            assert await OPENAI.handshake(client, timed=True) and len(server.posts) <= 8
            assert client.target.without == without
            assert (await OPENAI.ask(client, CASE)).answers == {"q": answer}
            timed = await client.attempt(*OPENAI.timed(replace(CASE, samples=1), client.target))
            assert timed.error is None and OPENAI.answers_in_time(CASE, timed.body)
            assert (await OPENAI.ask(client, CHAT)).answer == "A"
            own = {"max_tokens": 5, "temperature": 0, "logprobs": True, "top_logprobs": 20}
            await OPENAI.ask(client, replace(CHAT, body=own))
    assert own.items() <= server.seen[-1].json.items()


async def test_a_server_that_refuses_everything_teaches_nothing():
    with scripted(lambda request: error(400, "logprobs, temperature or max_tokens")) as server:
        async with endpoint(server.url) as client:
            assert not await OPENAI.handshake(client, timed=True)
    assert (client.target.without, len(server.seen)) == (set(), 2)


FATAL = {
    "You exceeded your current quota": (429, {"type": "insufficient_quota", "code": "insufficient_quota"}),
    "Incorrect API key provided": (401, {"code": "invalid_api_key"}),
    "Insufficient credits": (402, {"code": 402}),
    "Insufficient credits, under 200": (200, {"code": 402}),
    "Your credit balance is too low to access the Anthropic API": (400, {"type": "invalid_request_error"}),
    "API key not valid. Please pass a valid API key.": (400, {"code": 400, "status": "INVALID_ARGUMENT"}),
}


@pytest.mark.parametrize("words", FATAL)
async def test_a_spent_quota_or_a_bad_key_stops_the_target_in_the_server_s_words(words):
    status, body = error(FATAL[words][0], words, **FATAL[words][1])
    with scripted(lambda request: (status, [body] if "status" in body["error"] else body)) as server:
        async with endpoint(server.url) as client:
            with pytest.raises(TargetStopped, match=rf"HTTP \d+: {words}"):
                await in_parallel(range(200), lambda n: OPENAI.ask(client, CHAT), 8)
        assert len(server.seen) <= 8
        async with endpoint(server.url) as client:
            await OPENAI.probe(client, 5)
            assert not client.stopped
            await client.attempt(*OPENAI.timed(replace(CASE, samples=1), client.target))  # as the latency suite does
            assert words in client.stopped


async def test_an_error_under_200_is_retried_and_keeps_its_status():
    response, seen = await ask_once(lambda request: (200, error(502, "Provider returned error", code=502)[1]))
    assert (response.failure.http_status, response.failure.message, len(seen)) == (502, "Provider returned error", 4)


async def test_a_refusal_is_the_model_s_answer():
    reply = chat_reply(None)
    reply["choices"][0]["message"]["refusal"] = "I cannot help with that."
    response, _ = await ask_once(lambda request: (200, reply))
    assert (response.text, response.declined, response.failure) == ("I cannot help with that.", True, None)


@pytest.mark.parametrize(("words", "kind"), [(1500, None), (6000, "context")])
async def test_a_prompt_that_is_cut_in_silence_counts_as_too_long(words, kind):
    text = "word " * words
    in_a_column = replace(CHAT, variables={"page": text})
    asked = [(replace(CASE, state=text), None), (Case("c", [{"role": "user", "content": text}], ()), None)]
    for case, prompt in (*asked, (in_a_column, "{page}")):
        response, _ = await ask_once(lambda request: ollama(request.json), case, prompt=prompt)
        assert (response.failure and response.failure.kind) == kind


@pytest.mark.parametrize("host", ["aiplatform.us.rep", "us-central1-aiplatform", "aiplatform"])
def test_each_form_of_vertex_host_gets_a_token(host):
    assert parse_target(f"a=https://{host}.googleapis.com/v1/x", "openai").google_auth == "access-token"


@pytest.mark.parametrize("header", [True, False])
async def test_a_cached_reply_is_no_repeat(header):
    count = itertools.count()

    def counting(body):
        return 200, plain(body)[1] | (chat_reply(str(next(count))) if body["messages"] == CHAT.state else {})

    with scripted(hosted(litellm(counting, header))) as server:
        async with endpoint(place("", server)) as client:
            assert [(await OPENAI.ask(client, CHAT)).text for _ in range(4)] == ["0", "1", "2", "3"]
    assert client.target.without == {CACHE} and len(server.seen) <= 6


@pytest.mark.parametrize("header", [True, False])
async def test_a_cache_that_cannot_be_passed_by_stops_the_target(header):
    with scripted(hosted(litellm(header=header, obeys=False))) as server:
        async with endpoint(place("", server)) as client:
            await OPENAI.ask(client, CHAT)
            with pytest.raises(TargetStopped, match="a cache serves its replies"):
                await OPENAI.ask(client, CHAT)


@pytest.mark.parametrize("stamps", [[1] * 9, [1, 1, 2, 2, 2, 3, 3]], ids=["one time", "a clock"])
async def test_one_id_for_every_reply_is_no_cache_even_with_one_case(stamps):
    stamps = iter(stamps)
    with scripted(lambda request: (200, one_id(request.json)[1] | {"created": next(stamps)})) as server:
        async with endpoint(server.url) as client:
            assert [(await OPENAI.ask(client, CHAT)).text for _ in range(5)] == ["A"] * 5
    assert len(server.seen) == 6 and not any("cache" in request.json for request in server.seen)


async def test_a_query_arrives_as_written_and_only_its_secrets_are_hidden():
    query = "subscription-key=s3cr3t%2Bk3y%2Fa%3D%3D&api-version=2024-10-21&pin=123"
    with scripted(lambda request: plain(request.json)) as server:
        async with endpoint(f"{server.url}/v1/chat/completions?{query}") as client:
            await OPENAI.ask(client, CHAT)
    assert server.seen[0].path == f"/v1/chat/completions?{query}"
    assert client.redactor.text(f"{query} s3cr3t+k3y/a==") == "subscription-key=<TOKEN>&<TOKEN>&<TOKEN> <TOKEN>"
    answer = "Your subscription 123 ends on 2024-10-21."
    assert client.redactor.text(answer) == answer
