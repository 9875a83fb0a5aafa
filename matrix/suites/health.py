"""GET /health: is the server up, is its model loaded, and which version is it?"""

import asyncio
import time
from dataclasses import replace

from dgem_matrix import limits
from dgem_matrix.client.endpoint import OTHER_PROTOCOLS, Endpoint, describe
from dgem_matrix.client.reading import dig
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_passing
from dgem_matrix.jsonio import Json

VERSION_KEYS = ("version", "revision", "vllm_commit")
_KEPT = ("status", "server", *VERSION_KEYS, "vllm_ready", "warmed", "phase")
_TIMEOUT = 60.0


def _is_loading(reply: Reply) -> bool:
    """dgem says so in a 200. Vertex answers 429 while no replica is up, and other servers 503 with the word."""
    if reply.status == 503:
        return "loading" in str(reply.error).lower()
    return reply.status == 429 or (reply.status == 200 and dig(reply.body, "vllm_ready") is False)


async def _probe(endpoint: Endpoint) -> Reply:
    retries = 0
    while True:
        reply = await endpoint.attempt("/models" if endpoint.target.is_openai else "/health", timeout=_TIMEOUT)
        if endpoint.target.is_openai and reply.status in (
            200,
            403,
            404,
            405,
        ):  # not every server or key may list models
            return Reply(200, reply.wall_ms, {"status": "ok"})
        if reply.status in (404, 405) and endpoint.target.kind == "vertex":  # newer endpoints pass on only POST
            reply = await endpoint.attempt("/health", {}, timeout=_TIMEOUT)
        # One timeout is forgiven: Cloud Run holds a request while an instance starts.
        wait = endpoint.policy.wait(replace(reply, timed_out=reply.timed_out and retries > 0), retries)
        if wait is None or _is_loading(reply):
            return reply
        await asyncio.sleep(wait)
        retries += 1


def _body(endpoint: Endpoint, reply: Reply) -> Json:
    body = reply.body if reply.status == 200 and isinstance(reply.body, dict) else {}
    return {
        key: value if isinstance(value, bool | None) else endpoint.redactor.text(str(value))[: limits.ERROR_CHARS]
        for key, value in body.items()
        if key in _KEPT
    }


def version_of(body: Json) -> Json:
    return {key: body.get(key) for key in VERSION_KEYS} if body.keys() & set(VERSION_KEYS) else {}


async def read_version(endpoint: Endpoint) -> Json:
    return version_of(_body(endpoint, await _probe(endpoint)))


def _fault(reply: Reply, patience: float) -> str | None:
    if _is_loading(reply):
        return f"still loading after {patience:g} s"
    if reply.status in (404, 405):
        return f"HTTP {reply.status}: no /health route; {OTHER_PROTOCOLS}"
    if reply.error is not None:
        return describe(reply)
    return None if dig(reply.body, "status") == "ok" else "the status is not ok"


async def check(endpoint: Endpoint, patience: float) -> Json:
    """Waits up to `patience` seconds for a server that is loading, and stops a target that cannot answer."""
    deadline = time.monotonic() + patience
    while _is_loading(reply := await _probe(endpoint)) and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(max(2 * endpoint.policy.backoff, 0.05), left))
    fault = _fault(reply, patience)
    if fault and (_is_loading(reply) or (is_passing(reply) and reply.status != 200) or reply.status in (401, 403)):
        endpoint.stop(fault)
    return {
        "kind": "health",
        "target": endpoint.target.name,
        "target_kind": endpoint.target.kind,
        "status": reply.status,
        "ok": fault is None,
        "body": _body(endpoint, reply),
        **({"error": fault} if fault else {}),
    }
