import asyncio
import time

import pytest

from dgem_matrix.cases.model import Case
from dgem_matrix.client.credentials import credential_headers
from dgem_matrix.client.endpoint import Server
from dgem_matrix.client.slots import Slots
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.redact import Redactor
from dgem_matrix.store.rows import failed
from tests.client.asking import CASE, CHAT, OPENAI, TEAM, endpoint
from tests.support.scripted import chat_reply, scripted


@pytest.mark.parametrize(
    ("url", "base"),
    [
        ("http://h/", "http://h/v1"),
        ("http://h/v1beta/openai", "http://h/v1beta/openai"),
        ("http://h/v1/chat/completions", "http://h/v1"),
    ],
)
def test_the_path_is_kept_and_the_shared_token_withheld(url, base, monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "for-dgem")
    target = parse_target(f"a={url}#protocol=openai")
    assert (target.base, credential_headers(target)) == (base, {})


@pytest.mark.parametrize(
    ("content", "tokens", "answer"),
    [
        ("B", [{"B": 0.5, " B": 0.1, "A": 0.2, "The": 0.1}], {"billing": 0.25, "support": 0.75, "sales": 0}),
        ("**C**", [{"**": 0.9, "A": 0.1}, {"C": 0.6, "B": 0.4}], {"billing": 0, "support": 0.4, "sales": 0.6}),
        ("b", [{"b": 0.75, "A": 0.25}], {"billing": 0.25, "support": 0.75, "sales": 0}),
        ("The input is", [{"The": 0.9, "A": 0.01}], None),
        ("Sorry, I cannot", [{"Sorry": 0.01, "A": 0.99}], None),
        ("B", [{"B": 0.01, "A": 0.99}], "support"),
        (r"So: \boxed{B}", None, "support"),
        (r"$\boxed{\text{c}}$", None, "sales"),
        ("B is correct", None, "support"),
        ("a) billing", None, "billing"),
        ("a refund", None, None),
        ("<think>A?</think>B", [{"A": 1}, {"</think>": 1}, {"B": 1}], {"billing": 0, "support": 1, "sales": 0}),
        ("The answer is C.", None, "sales"),
        ("(B) support", None, "support"),
        ("A customer asks", None, None),
        ("Billing", None, "billing"),
        ("<think>A", [{"<think>": 0.9, "A": 0.1}], None),
        ("D", None, None),
    ],
)
def test_reading_a_letter(content, tokens, answer):
    found = OPENAI.decode(CASE, chat_reply(content, tokens), Redactor()).answers.get("q")
    assert found == (pytest.approx(answer) if isinstance(answer, dict) else answer)


async def test_a_server_that_refuses_logprobs_is_asked_for_labels():
    def script(request):
        return (400, {"error": "logprobs are not supported"}) if "logprobs" in request.json else (200, chat_reply("A"))

    with scripted(script) as server:
        async with endpoint(server.url) as client:
            assert await OPENAI.handshake(client, timed=False)
            server.seen.clear()
            assert [(await OPENAI.ask(client, CASE)).answers for _ in range(2)] == [{"q": "billing"}] * 2
    assert [request.path for request in server.seen] == ["/v1/chat/completions"] * 2
    assert client.target.without == {"logprobs"} and server.seen[-1].json["temperature"] == 0
    assert "A. billing: money\nB. support\nC. sales" in server.seen[0].json["messages"][1]["content"]


@pytest.mark.parametrize(
    ("answer", "refusal"),
    [
        ((400, {"error": {"message": "request (9000 tokens) exceeds the available context size"}}), "context"),
        ((400, {"message": "This model's maximum context length is 4096 tokens."}), "context"),
        (
            (400, {"message": "The input (5000 tokens) is longer than the model's context length (4096 tokens)."}),
            "context",
        ),
        ((500, {"error": "the input length exceeds the context length"}), "context"),
        ((200, {"error": {"message": "the prompt is too long"}}), "context"),
        ((200, chat_reply(None)), "error"),
        ((200, chat_reply("half an ans", finish="length")), "truncated"),
    ],
)
async def test_what_cannot_be_graded(answer, refusal):
    with scripted(lambda request: answer) as server:
        async with endpoint(server.url) as client:
            assert failed((await OPENAI.ask(client, CHAT)).failure)["refusal"] == refusal
    assert len(server.seen) == 1


def test_a_null_logprob_is_no_wrong_answer():
    reply = chat_reply("B", [{"B": 0.9, "A": 0.1}])
    reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"][0]["logprob"] = None
    assert OPENAI.decode(CASE, reply, Redactor()).answers.get("q") == "support"


@pytest.mark.parametrize("order", [("temperature", "mild"), ("mild", "temperature")])
async def test_an_error_that_quotes_a_case_drops_no_parameter(order):
    def script(request):
        text = request.json["messages"][1]["content"]
        return (400, {"error": f"blocked: {text}"}) if "temperature" in text else (200, chat_reply("A"))

    with scripted(script) as server:
        async with endpoint(server.url) as client:
            for text in (*order, "warm"):
                await OPENAI.ask(client, Case("c", text, (TEAM,)))
    assert {request.json["temperature"] for request in server.seen} == {0}


async def test_a_rate_limit_spaces_one_target_s_requests_and_not_its_neighbour_s():
    shared = Server(Slots(2))
    with scripted(lambda request: (200, chat_reply("A"))) as server:
        async with (
            endpoint(f"{server.url}#rpm=300&model=slow", shared) as slow,
            endpoint(f"{server.url}#model=free", shared) as free,
        ):
            started = time.monotonic()
            await asyncio.gather(*(OPENAI.ask(client, CHAT) for client in [slow] * 4 + [free] * 8))
    assert [request.json["model"] for request in server.seen][-2:] == ["slow"] * 2
    assert server.seen[-1].at - started >= 0.6
