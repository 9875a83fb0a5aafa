"""`module:function`: a user's own `(model, messages, parameters) -> str`, sync or async, in place of a server."""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.model import Case
from dgem_matrix.client.credentials import credential_headers
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply, Sender
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, as_text
from dgem_matrix.protocols.openai import OpenAI
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response
from dgem_matrix.user_code import called, describe, hide_keys, load_function, source_digest

_URL = re.compile(r"https?://[^\s\[\]]+", re.IGNORECASE)


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text among the parameters, at any depth, with its key."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(item, key)


def _load(target: Target, redactor: Redactor) -> Callable[..., Any]:
    try:
        return load_function(target.base, "model", [], {})
    except (Exception, SystemExit) as error:
        _hide_keys(target, redactor)
        raise InputError(
            f"target {target.name}: the adapter should be a function (model, messages, parameters) that can be "
            f"imported from the working directory: {describe(error, redactor)}"
        ) from None


def _hide_keys(target: Target, redactor: Redactor) -> None:
    hide_keys((*os.environ.items(), *_texts(target.parameters)), redactor)
    if target.options.key_env:
        redactor.add_token(os.environ.get(target.options.key_env, "").strip())
    for url in target.protocol.addresses(target):
        redactor.add_address(url, "<URL>")


def _completion(said: Any) -> Json:
    """From text, a message or a whole completion, which may be an SDK's object."""
    said = said.model_dump(mode="json") if hasattr(said, "model_dump") else said
    if isinstance(said, str | None):
        said = {"content": said}
    if not (isinstance(said, dict) and said.keys() & {"choices", "content", "tool_calls"}):
        return {"raised": f"the adapter returned {type(said).__name__}, not text"}
    if len(as_text(said.get("content") or "")) > limits.RESPONSE_BYTES:
        return {"raised": f"answer larger than {limits.RESPONSE_BYTES // limits.MIB} MiB"}
    return said if "choices" in said else {"choices": [{"message": said}]}


class _Caller:
    """An exception is not retried: an SDK does that itself, and only it knows which of its errors pass."""

    def __init__(self, target: Target, redactor: Redactor) -> None:
        self._function, self._name, self._redactor = _load(target, redactor), target.name, redactor

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply:
        reply, deadline = Reply(200, 0.0, sent_at=time.time()), asyncio.timeout(timeout)
        started = time.perf_counter()
        parameters = json.loads(content or b"")
        arguments = parameters.pop("model", self._name), parameters.pop("messages"), parameters
        try:
            async with deadline:
                reply.body = _completion(await called(self._function, *arguments))
        except (Exception, SystemExit) as error:
            reply.body = {"raised": describe(error, self._redactor)}
        if deadline.expired():
            reply = Reply(None, 0.0, error=f"no answer within {timeout:g} s", timed_out=True)
        reply.wall_ms = (time.perf_counter() - started) * 1000
        return reply

    async def aclose(self) -> None:
        pass


class Function(OpenAI):
    offers = frozenset({"chat", "decisions", "rounds"})
    has_handshake = batches = False
    for_decisions = {"temperature": 0}

    def addresses(self, target: Target) -> list[str]:
        """It may be told where to go by a parameter, such as `base_url`."""
        return [text for _, text in _texts(target.parameters) if _URL.fullmatch(text)]

    def identity(self, target: Target) -> dict[str, str | None]:
        return {"adapter": target.base, "adapter_digest": source_digest(target.base)}

    def hide_secrets(self, target: Target, redactor: Redactor) -> None:
        _load(target, redactor)  # its module may read a file of keys into the environment
        credential_headers(target)  # refuses a `key_env` that is not set
        _hide_keys(target, redactor)

    def connect(self, target: Target, redactor: Redactor) -> Sender:
        return _Caller(target, redactor)

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        if error := body.get("raised"):  # whatever its words, it may be a bug that a resumed run has mended
            return Response(failure=Failure("error", error))
        return super().decode(case, body, redactor)

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply | None:
        return None
