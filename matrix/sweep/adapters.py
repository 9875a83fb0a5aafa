"""`module:function`: a user's own `(model, messages, parameters) -> str`, sync or async."""

import asyncio
import inspect
import os
import pkgutil
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dgem_matrix import jsonio, limits
from dgem_matrix.errors import InputError
from dgem_matrix.redact import Redactor
from dgem_matrix.sweep.models import Model

_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION)S?(_|$)", re.IGNORECASE)
_SHORTEST_KEY = 8
_URL = re.compile(r"https?://[^\s\[\]]+", re.IGNORECASE)
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,9}://[^\s'\"<>]+|(?<=host=')[^']+", re.IGNORECASE)


@dataclass(frozen=True)
class Adapter:
    function: Callable[..., Any]
    digest: str | None  # of its module's file

    async def __call__(self, model: Model, messages: list[jsonio.Json]) -> object:
        arguments = model.model or model.name, deepcopy(messages), deepcopy(model.parameters)
        if inspect.iscoroutinefunction(self.function):
            return await self.function(*arguments)
        result = await _in_thread(lambda: self.function(*arguments))
        return await result if inspect.isawaitable(result) else result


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


def describe_error(error: BaseException, redactor: Redactor) -> str:
    """Only the adapter knows its address, so every address is taken out."""
    return _ADDRESS.sub("<URL>", redactor.text(f"{type(error).__name__}: {error}"))[: limits.ERROR_CHARS]


def _texts(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text among the parameters, at any depth, with its key."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _texts(item, key)


def addresses(model: Model) -> list[str]:
    """An adapter may be told where to go by a parameter, such as `base_url`."""
    return [text for _, text in _texts(model.parameters) if _URL.fullmatch(text)]


def hide_secrets(model: Model, redactor: Redactor) -> None:
    """An SDK finds its key by itself, so every variable or parameter that is named like one counts."""
    if model.key_env and not os.environ.get(model.key_env, "").strip():
        raise InputError(f"target {model.name}: the variable that `key_env` names is not set")
    for name, value in (*os.environ.items(), *_texts(model.parameters)):
        if name == model.key_env or (_KEY_VARIABLE.search(name) and len(value) >= _SHORTEST_KEY):
            redactor.add_token(value.strip())
    for url in addresses(model):
        redactor.add_address(url, "<URL>")


def load_adapter(model: Model, redactor: Redactor) -> Adapter:
    name = str(model.adapter)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a file here cannot replace a library that a flow needs
    try:
        function = pkgutil.resolve_name(name)
        inspect.signature(function).bind("model", [], {})
    except (Exception, SystemExit) as error:
        hide_secrets(model, redactor)
        raise InputError(
            f"target {model.name}: the adapter should be a function (model, messages, parameters) that can be imported "
            f"from the working directory: {describe_error(error, redactor)}"
        ) from None
    file = Path(getattr(sys.modules.get(name.partition(":")[0]), "__file__", None) or "")
    return Adapter(function, jsonio.sha256(file.read_bytes())[:16] if file.is_file() else None)
