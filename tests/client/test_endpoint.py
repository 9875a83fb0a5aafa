import asyncio
import time
from contextlib import aclosing
from email.utils import formatdate

import pytest

from dgem_matrix import limits
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.endpoint import Endpoint, Server
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import RetryPolicy, retry_after
from dgem_matrix.client.slots import Slots
from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import TargetStopped
from dgem_matrix.redact import Redactor
from dgem_matrix.suites.context import in_parallel
from tests.support.scripted import scripted


def endpoint(url, timeout=10):
    policy = RetryPolicy(backoff=0.001)
    return aclosing(Endpoint(parse_target(f"a={url}"), Credentials({}), Server(Slots(8)), Redactor(), policy, timeout))


def in_turn(*answers):
    answers = list(answers)
    return lambda request: answers.pop(0) if len(answers) > 1 else answers[0]


async def test_connections_are_kept_alive():
    with scripted(in_turn((200, {}))) as server:
        async with endpoint(server.url) as client:
            for _ in range(5):
                await client.request("/x", {})
    assert len({request.port for request in server.seen}) == 1


@pytest.mark.parametrize("fault", [(500, {}), (502, b"<html>"), (503, {}), (429, {}), (200, b'{"answ'), None])
async def test_a_passing_fault_is_retried(fault):
    with scripted(in_turn(fault, fault, (200, {"fine": 1}))) as server:
        async with endpoint(server.url) as client:
            assert (await client.request("/x", {})).body == {"fine": 1}
    assert len(server.seen) == 3


@pytest.mark.parametrize(
    ("status", "message"),
    [(422, "at most 26"), (400, "no"), (502, "upstream 400: bad image"), (500, "maximum context length is 4096")],
)
async def test_a_refusal_is_not_retried(status, message):
    with scripted(in_turn((status, {"error": {"message": message}}))) as server:
        async with endpoint(server.url) as client:
            assert (await client.request("/x", {})).error == message
    assert len(server.seen) == 1


async def test_retry_after_is_honoured_and_left_out_of_the_timing():
    with scripted(in_turn((429, {}, {"retry-after": "1"}), (200, {}))) as server:
        async with endpoint(server.url) as client:
            started = time.monotonic()
            reply = await client.request("/x", {})
            elapsed = time.monotonic() - started
    assert server.seen[1].at - server.seen[0].at >= 1
    assert reply.wall_ms / 1000 <= elapsed - 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [({"retry-after": "soon"}, 0), ({"retry-after": "9999"}, 120), ({"retry-after-ms": "1500"}, 1.5), ({}, 0)],
)
def test_forms_of_retry_after(headers, seconds):
    assert retry_after(Reply(429, 0, headers=headers)) == seconds


def test_retry_after_as_a_date():
    assert 30 < retry_after(Reply(429, 0, headers={"retry-after": formatdate(time.time() + 60, usegmt=True)})) <= 60


def test_backoff_doubles_with_jitter():
    waits = [{RetryPolicy().wait(Reply(503, 0, error="busy"), made) for _ in range(50)} for made in range(4)]
    assert waits[3] == {None}
    assert all(len(waits[n]) > 1 and 2**n / 2 <= min(waits[n]) and max(waits[n]) <= 2**n * 1.5 for n in range(3))


@pytest.mark.parametrize(("answer", "most"), [((401, {}), 8), ((500, {}), 64), (None, 64), ((429, {}), 128)])
async def test_a_dead_target_is_stopped_soon(answer, most):
    with scripted(in_turn(answer)) as server:
        async with endpoint(server.url) as client:
            with pytest.raises(TargetStopped):
                await in_parallel(range(1000), lambda n: client.request("/x", {"n": n}), 8)
    assert len(server.seen) <= most


async def test_a_late_answer_is_not_taken_for_the_next_one():
    def slow_first(request):
        time.sleep(0.6 * (request.json["n"] == 1))
        return 200, request.json

    with scripted(slow_first) as server:
        async with endpoint(server.url, timeout=0.4) as client:
            assert (await client.request("/x", {"n": 1})).timed_out
            await asyncio.sleep(0.3)
            assert (await client.request("/x", {"n": 2})).body == {"n": 2}


async def test_a_redirect_is_not_followed():
    with scripted(in_turn((200, {}))) as other, scripted(in_turn((307, {}, {"location": other.url}))) as server:
        async with endpoint(server.url) as client:
            assert (await client.request("/x", {})).status == 307
    assert other.seen == []


async def test_a_huge_response_is_an_error():
    with scripted(in_turn((200, b" " * (limits.RESPONSE_BYTES + 1)))) as server:
        async with endpoint(server.url) as client:
            assert "larger than 16 MiB" in (await client.attempt("/x", {})).error


async def test_a_network_error_names_no_address():
    with scripted(in_turn(None)) as server:
        url = server.url.replace("127.0.0.1", "localhost")
    async with endpoint(url) as client:
        error = (await client.attempt("/x", {})).error
    assert error.startswith("network error") and "127." not in error and "localhost" not in error
