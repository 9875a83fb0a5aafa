"""Is the server up, is its model loaded, and which version is it?"""

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from dgem_matrix import limits
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import is_transient
from dgem_matrix.definition.suite import Result, Suite
from dgem_matrix.findings import Finding, Verdict
from dgem_matrix.jsonio import Json, dig, present

if TYPE_CHECKING:
    from dgem_matrix.scoring.run import RunScores

VERSION_KEYS = ("version", "revision", "vllm_commit")
_KEPT = ("status", "server", *VERSION_KEYS, "vllm_ready", "warmed", "phase")
_TIMEOUT = 60.0


async def probe(endpoint: Endpoint, patience: float = 0) -> Reply | None:
    """Waits up to `patience` seconds for a server that is loading. None if its protocol has no health call."""
    protocol, deadline, retries = endpoint.target.protocol, time.monotonic() + patience, 0
    while reply := await protocol.probe(endpoint, _TIMEOUT):
        if protocol.is_loading(reply):
            left = deadline - time.monotonic()
            wait = min(max(2 * endpoint.policy.backoff, 0.05), left) if left > 0 else None
        else:  # one timeout is forgiven: Cloud Run holds a request while an instance starts
            wait = endpoint.policy.wait(replace(reply, timed_out=reply.timed_out and retries > 0), retries)
            retries += 1
        if wait is None:
            break
        await asyncio.sleep(wait)
    return reply


def _body(endpoint: Endpoint, reply: Reply) -> Json:
    body = reply.body if reply.status == 200 and isinstance(reply.body, dict) else {}
    return {
        key: value if isinstance(value, bool | None) else endpoint.redactor.text(str(value))[: limits.ERROR_CHARS]
        for key, value in body.items()
        if key in _KEPT
    }


def version_of(endpoint: Endpoint, reply: Reply) -> Json:
    body = _body(endpoint, reply)
    return {key: body.get(key) for key in VERSION_KEYS} if body.keys() & set(VERSION_KEYS) else {}


def health_receipt(endpoint: Endpoint, reply: Reply, patience: float) -> Json:
    """Also stops a target that cannot answer."""
    protocol = endpoint.target.protocol
    if protocol.is_loading(reply):
        fault = f"still loading after {patience:g} s"
    elif reply.status in (404, 405):
        fault = f"HTTP {reply.status}: no /health route{protocol.hint_if_not_found}"
    elif reply.error is not None:
        fault = reply.fault
    else:
        fault = "" if dig(reply.body, "status") == "ok" else "the status is not ok"
    if protocol.is_loading(reply) or (is_transient(reply) and reply.status != 200) or reply.status in (401, 403):
        endpoint.stop(fault)
    about = {"kind": "health", "target": endpoint.target.name, "target_kind": endpoint.target.kind}
    return (
        about | {"status": reply.status, "ok": not fault, "body": _body(endpoint, reply)} | present(error=fault or None)
    )


class Readiness(Result):
    ok: bool = False
    status: int | str | None = None
    error: str | None = None


class Health(Suite):
    """The session makes the call in any case, so this kind only keeps and gates it."""

    needs = "health"
    stage = "health"
    place = 0
    gated_on_all = True
    result_type = Readiness

    def gate(self, scores: RunScores, name: str, target: str, baseline: str | None) -> Finding:
        health = cast(Readiness, scores.results[name, target])
        if health.ok:
            return Finding(Verdict.PASS, "ready")
        status = "no reply" if health.status is None else f"status {health.status}"
        detail = f"{status}: {health.error}" if health.error else status
        return Finding(Verdict.FAIL, detail, "Check the server's address, token and log, then run again.")
