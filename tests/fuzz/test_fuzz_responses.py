import asyncio
import json
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgem_matrix import jsonio
from dgem_matrix.cases.golden.entry import golden_case
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.retry import RetryPolicy
from dgem_matrix.client.slots import Slots
from dgem_matrix.dgem.chat import DgemChat
from dgem_matrix.dgem.systemone import SystemOne
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.protocols.openai import OpenAI
from dgem_matrix.redact import Redactor
from dgem_matrix.store.rows import facts_of
from dgem_matrix.suites.golden import graded
from tests.fuzz.strategies import damaged, mistyped
from tests.support.scripted import chat_reply, scripted

TOKEN = "sk-hidden0123456789"
CHOICE = Question("c", "choice", None, {"a": None, "b": None})
CASE = Case("1", "x", (CHOICE, Question("n", "noul"), Question("s", "score", None, ["a", "b"])))
SHARES = {"probabilities": {"a": 0.7, "b": 0.3, "0": 0.5, "1": 0.5}, "choice": "a", "level": "a"}
ANSWERS = {"answers": {"c": SHARES, "n": {"noul": 0.9, "label": "yes"}, "s": dict(SHARES)}, "latency_ms": 3}


@pytest.fixture(scope="module")
def server():
    with scripted(None) as server:
        yield server


def answered(server, data, bodies, ask):
    """What `ask` makes of a damaged answer, or of an error that repeats the address and the token."""
    echo = {"error": {"message": f"no {server.url} for {TOKEN}"}, "model": TOKEN}
    body = data.draw(bodies.map(json.dumps) | damaged(echo).map(json.dumps) | mistyped(json.dumps(ANSWERS)))
    status = data.draw(st.sampled_from([200, 200, 200, 400]))
    server.script = lambda request: (status, body.encode())

    async def asking():
        target, policy = parse_target(f"a={server.url}"), RetryPolicy(backoff=0)
        redactor = Redactor()
        redactor.add_token(TOKEN)
        redactor.add_address(target.base, target.placeholder)
        async with aclosing(Endpoint(target, Credentials({}), Server(Slots(1)), redactor, policy, 10)) as endpoint:
            return await ask(endpoint)

    result = asyncio.run(asking())
    stored = jsonio.encode(result).decode()
    assert TOKEN not in stored
    assert server.url not in stored
    return result


@pytest.mark.parametrize(
    ("route", "case", "bodies"),
    [
        (SystemOne(), CASE, damaged(ANSWERS)),
        (DgemChat(), CASE, damaged(ANSWERS).map(json.dumps).map(chat_reply) | damaged(chat_reply(json.dumps(ANSWERS)))),
        (OpenAI(), Case("1", "x", (CHOICE,)), damaged(chat_reply("A", [{"A": 0.7, "B": 0.3}]))),
    ],
    ids=["systemone", "chat", "lettered"],
)
@given(data=st.data())
def test_a_reading_holds_labels_of_the_case_or_an_error(server, route, case, bodies, data):
    reading = answered(server, data, bodies, lambda endpoint: route.ask(endpoint, case))
    assert not (reading.failure and reading.answers)
    assert reading.server_ms is None or reading.server_ms >= 0
    for question in case.questions:
        answer = reading.answers.get(question.id)
        if isinstance(answer, dict):
            assert set(answer) == set(question.labels)
            assert min(answer.values()) >= 0
            assert sum(answer.values()) == pytest.approx(1)
        else:
            assert answer in (None, *question.labels)


@given(data=st.data())
def test_a_completion_has_text_or_an_error(server, data):
    bodies = damaged(chat_reply([{"type": "text", "text": f"Hi {TOKEN}"}]) | {"model": "m"})

    async def stored(endpoint):
        case = golden_case({"input": "x", "json_fields": "a"})
        response = await OpenAI().ask(endpoint, case)
        assert response.text or response.failure
        return facts_of(response) | graded(case, response, endpoint.redactor)

    assert "status" in answered(server, data, bodies, stored)
