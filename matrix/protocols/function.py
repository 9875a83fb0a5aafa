"""`module:function`: a user's own `(model, messages, parameters) -> str`, sync or async, in place of a server."""

import asyncio
import inspect
import json
import os
import pkgutil
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from dgem_matrix import limits
from dgem_matrix.cases.model import Case
from dgem_matrix.client.credentials import credential_headers
from dgem_matrix.client.endpoint import Endpoint
from dgem_matrix.client.reply import Reply, Sender
from dgem_matrix.client.target import Target
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, sha256
from dgem_matrix.protocols.openai import OpenAI
from dgem_matrix.redact import Redactor
from dgem_matrix.response import Failure, Response

_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION)S?(_|$)", re.IGNORECASE)
_SHORTEST_KEY = 8
_URL = re.compile(r"https?://[^\s\[\]]+", re.IGNORECASE)
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,9}://[^\s'\"<>]+|(?<=host=')[^']+", re.IGNORECASE)


async def _in_thread(call: Callable[[], Any]) -> Any:
    """A daemon thread, unlike a pool's, cannot keep the process alive when a call never returns."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except StopIteration:  # which no future can carry
            future.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def _describe(error: BaseException, redactor: Redactor) -> str:
    """Only the function knows its address, so every address is taken out."""
    return _ADDRESS.sub("<URL>", redactor.text(f"{type(error).__name__}: {error}"))[: limits.ERROR_CHARS]


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text among the parameters, at any depth, with its key."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(item, key)


def _load(target: Target, redactor: Redactor) -> Callable[..., Any]:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a file here cannot replace a library that a flow needs
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(target.base)
        inspect.signature(function).bind("model", [], {})
    except (Exception, SystemExit) as error:
        _hide_keys(target, redactor)
        raise InputError(
            f"target {target.name}: the adapter should be a function (model, messages, parameters) that can be "
            f"imported from the working directory: {_describe(error, redactor)}"
        ) from None
    return function


def _hide_keys(target: Target, redactor: Redactor) -> None:
    """An SDK finds its key by itself, so every variable or parameter that is named like one counts."""
    for name, value in (*os.environ.items(), *_texts(target.parameters)):
        if name == target.options.key_env or (_KEY_VARIABLE.search(name) and len(value) >= _SHORTEST_KEY):
            redactor.add_token(value.strip())
    for url in target.protocol.addresses(target):
        redactor.add_address(url, "<URL>")


class _Caller:
    """An exception is not retried: an SDK does that itself, and only it knows which of its errors pass."""

    def __init__(self, target: Target, redactor: Redactor) -> None:
        self._function, self._name, self._redactor = _load(target, redactor), target.name, redactor

    async def _call(self, parameters: Json) -> object:
        arguments = parameters.pop("model", self._name), parameters.pop("messages"), parameters
        if inspect.iscoroutinefunction(self._function):
            return await self._function(*arguments)
        result = await _in_thread(lambda: self._function(*arguments))
        return await result if inspect.isawaitable(result) else result

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply:
        reply, deadline = Reply(200, 0.0, sent_at=time.time()), asyncio.timeout(timeout)
        started = time.perf_counter()
        try:
            async with deadline:
                said = await self._call(json.loads(content or b""))
            if not isinstance(said, str | None):
                reply.body = {"error": f"the adapter returned {type(said).__name__}, not text"}
            elif len(said or "") > limits.RESPONSE_BYTES:
                reply.body = {"error": f"answer larger than {limits.RESPONSE_BYTES // limits.MIB} MiB"}
            else:
                reply.body = {"choices": [{"message": {"content": said}}]}
        except (Exception, SystemExit) as error:
            reply.body = {"error": _describe(error, self._redactor)}
        if deadline.expired():
            reply = Reply(None, 0.0, error=f"no answer within {timeout:g} s", timed_out=True)
        reply.wall_ms = (time.perf_counter() - started) * 1000
        return reply

    async def aclose(self) -> None:
        pass


class Function(OpenAI):
    offers = frozenset({"chat", "decisions", "rounds"})
    optional = {"temperature": {"temperature": 0}}

    def addresses(self, target: Target) -> list[str]:
        """It may be told where to go by a parameter, such as `base_url`."""
        return [text for _, text in _texts(target.parameters) if _URL.fullmatch(text)]

    def identity(self, target: Target) -> dict[str, str | None]:
        file = Path(getattr(sys.modules.get(target.base.partition(":")[0]), "__file__", None) or "")
        return {"adapter": target.base, "adapter_digest": sha256(file.read_bytes())[:16] if file.is_file() else None}

    def hide_secrets(self, target: Target, redactor: Redactor) -> None:
        _load(target, redactor)  # its module may read a file of keys into the environment
        credential_headers(target)  # refuses a `key_env` that is not set
        _hide_keys(target, redactor)

    def connect(self, target: Target, redactor: Redactor) -> Sender:
        return _Caller(target, redactor)

    def decode(self, case: Case, body: Any, redactor: Redactor) -> Response:
        if error := body.get("error"):  # whatever its words, it may be a bug that a resumed run has mended
            return Response(failure=Failure("error", error))
        return super().decode(case, body, redactor)

    async def probe(self, endpoint: Endpoint, timeout: float) -> Reply | None:
        return None
