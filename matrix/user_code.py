"""Calling a function that the user names as `module:function`: a target or a grader."""

import asyncio
import inspect
import pkgutil
import re
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from dgem_matrix import limits
from dgem_matrix.jsonio import sha256
from dgem_matrix.redact import Redactor

FUNCTION_NAME = r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*"
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION)S?(_|$)", re.IGNORECASE)
_SHORTEST_KEY = 8
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,9}://[^\s'\"<>]+|(?<=host=')[^']+", re.IGNORECASE)


def load_function(name: str, *arguments: object) -> Callable[..., Any]:
    """Raises whatever its module does, and TypeError if it does not take such arguments."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that a file here cannot replace a library that a flow needs
    function: Callable[..., Any] = pkgutil.resolve_name(name)
    inspect.signature(function).bind(*arguments)
    return function


def source_digest(name: str) -> str | None:
    """Of the file of a function that is loaded."""
    file = Path(getattr(sys.modules.get(name.partition(":")[0]), "__file__", None) or "")
    return sha256(file.read_bytes())[:16] if file.is_file() else None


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


async def called(function: Callable[..., Any], *arguments: object) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    result = await _in_thread(lambda: function(*arguments))
    return await result if inspect.isawaitable(result) else result


def describe(error: BaseException, redactor: Redactor) -> str:
    """Only the function knows its address, so every address is taken out."""
    return _ADDRESS.sub("<URL>", redactor.text(f"{type(error).__name__}: {error}"))[: limits.ERROR_CHARS]


def hide_keys(named: Iterable[tuple[str, str]], redactor: Redactor) -> None:
    """An SDK finds its key by itself, so every variable or parameter that is named like one counts."""
    for name, value in named:
        if _KEY_VARIABLE.search(name) and len(value) >= _SHORTEST_KEY:
            redactor.add_token(value.strip())
