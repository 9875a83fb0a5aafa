"""Our own adapter behind /v1/systemone on loopback, for the probes and the Decision Index kit."""

import json
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from aiohttp import web

from dgem_matrix import jsonio, limits
from dgem_matrix.cases.model import Case, Question
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.dgem.chat import DgemChat
from dgem_matrix.errors import TargetStopped
from dgem_matrix.jsonio import Json
from dgem_matrix.protocols.rounds import ask_adapted
from dgem_matrix.response import Answer, top_label


def _question(id: str, asked: Any) -> Question:
    criteria = asked.get("criteria")
    if asked["type"] == "noul" and criteria:
        criteria = {{"yes": "true", "no": "false"}.get(key, key): meaning for key, meaning in criteria.items()}
    question = Question(id, asked["type"], asked.get("instructions"), criteria)
    if question.type not in ("noul", "choice", "score") or not question.labels:
        raise ValueError("not a question")
    return question


def _answer(question: Question, answer: Answer) -> Json:
    shares = {answer: 1.0} if isinstance(answer, str) else answer
    if question.type == "noul":
        return {"type": "noul", "noul": shares.get("yes", 0.0)}
    probabilities = {label: shares.get(label, 0.0) for label in question.labels}
    if question.type == "choice":
        return {"type": "choice", "choice": top_label(answer, question.labels), "probabilities": probabilities}
    return {"type": "score", "score": sum(int(n) * p for n, p in shares.items()), "probabilities": probabilities}


async def _handle(endpoint: Endpoint, key: str, request: web.BaseRequest) -> web.Response:
    if not secrets.compare_digest(
        request.headers.get("Authorization", "").encode(errors="replace"), f"Bearer {key}".encode()
    ):
        return web.Response(status=401, text="wrong key")
    try:
        body = json.loads(await request.clone(client_max_size=limits.RESPONSE_BYTES).read())
        case = Case("", body["state"], tuple(_question(id, asked) for id, asked in body["questions"].items()))
    except ValueError, LookupError, TypeError, AttributeError:
        return web.Response(status=400, text="not a /v1/systemone request")
    try:
        response = await ask_adapted(partial(DgemChat().ask, endpoint), endpoint.target, 1.0, case)
    except TargetStopped as stop:
        return web.Response(status=500, text=str(stop))
    if failure := response.failure:
        status = 500 if failure.kind in ("error", "bad_answer") else 422
        return web.Response(status=status, text=f"server returned error HTTP {failure.http_status}: {failure.message}")
    answers = {q.id: _answer(q, response.answers[q.id]) for q in case.questions if q.id in response.answers}
    return web.Response(body=jsonio.encode({"answers": answers}), content_type="application/json")


@asynccontextmanager
async def own_adapter(endpoint: Endpoint, key: str) -> AsyncIterator[str]:
    runner = web.ServerRunner(web.Server(partial(_handle, endpoint, key), access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        await runner.cleanup()
