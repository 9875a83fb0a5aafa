"""The simulated chat server, as the official client sees it."""

from contextlib import asynccontextmanager
from functools import partial

import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from dgem_matrix.standin.chat.server import ChatStandIn
from dgem_matrix.standin.hosting import serving
from tests.support.serving import chat_settings

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
        },
    }
]


@asynccontextmanager
async def client_of(**settings):
    async with (
        serving(server := ChatStandIn(chat_settings(**settings))),
        openai.AsyncOpenAI(
            base_url=f"{server.url}/v1", api_key="none", max_retries=0, _strict_response_validation=True
        ) as client,
    ):
        yield client


async def both_ways(client, messages, **body):
    """The choice of a plain reply, once a stream has given the same."""
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    call = partial(client.chat.completions.create, model="m", messages=messages, **{"temperature": 0} | body)
    plain, state = await call(), ChatCompletionStreamState()
    async for chunk in await call(stream=True, stream_options={"include_usage": True}):
        state.handle_chunk(chunk)
    streamed = state.current_completion_snapshot

    def said(completion):
        message = completion.choices[0].message
        calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or ()]
        return message.content or None, calls, completion.choices[0].finish_reason, completion.usage

    assert said(plain) == said(streamed)
    return plain.choices[0]


async def test_the_official_client_takes_replies_and_streams():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    async with client_of(noise=0, reasons=True) as client:
        assert [model.id async for model in client.models.list()] == ["simulated"]
        summed = await both_ways(client, "What is 19 + 23?")
        assert summed.message.content == "42" and summed.message.reasoning_content
        called = await both_ways(client, "How is the weather in Oslo?", tools=TOOLS)
        assert (called.finish_reason, called.message.tool_calls[0].function.arguments) == (
            "tool_calls",
            '{"city": "Oslo"}',
        )
        shaped = await both_ways(
            client, "Take 7.", response_format={"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
        )
        assert shaped.message.content == '{"n": 7}'
        assert (await both_ways(client, "Count from 1 to 9.", stop=[", 4"])).message.content == "1, 2, 3"
        assert (await both_ways(client, "Count from 1 to 99.", max_completion_tokens=30)).finish_reason == "length"
        tokens = (await both_ways(client, "Hi", logprobs=True, top_logprobs=5)).logprobs.content
        assert all(token.token == token.top_logprobs[0].token for token in tokens) and len(tokens[0].top_logprobs) == 5


async def test_the_answer_follows_from_all_of_the_request():
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}
    async with client_of(noise=0, context_tokens=100) as client:
        texts = {(await both_ways(client, messages)).message.content for messages in ([user], [user], [system, user])}
        hot = {(await both_ways(client, "Hi", temperature=1, seed=seed)).message.content for seed in range(4)}
        assert (len(texts), len(hot)) == (2, 4)
        with pytest.raises(openai.BadRequestError, match="maximum context length is 100"):
            await both_ways(client, "word " * 200)
        with pytest.raises(openai.BadRequestError, match="needs a `role`"):
            await both_ways(client, [{"content": "Hi"}])


def test_an_unknown_fault_is_refused(offline_command):
    assert "did you mean 'end-token'" in offline_command("stand-in", "--protocol=openai", "--fault=end-tokens").err
