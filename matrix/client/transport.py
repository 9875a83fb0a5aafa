"""One HTTP attempt: httpx on aiohttp's connection pool, with a deadline and a size limit."""

import asyncio
import json
import os
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from functools import cache

import httpx
from httpx_aiohttp import AiohttpTransport
from httpx_sse import EventSource

from dgem_matrix import limits
from dgem_matrix.client.reply import END_OF_STREAM, Reply, quoted_error
from dgem_matrix.proxies import proxy_for
from dgem_matrix.redact import Redactor

_HEADERS = {
    "user-agent": "dgem-matrix",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "cache-control": "no-cache, no-store",
}
_EVENT_STREAM = "text/event-stream"
_LINGER = 0.2  # seconds to wait for the end of a body after its last event, so that the connection can be used again
_CONNECT_TIMEOUT = {"timeout": {"connect": 20.0}}


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _cause(error: BaseException) -> str:
    """In our words: a library's own text holds the host's numeric address, which the redactor cannot know."""
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else "the host name was not found"
    return type(error).__name__


class _TooLarge(Exception):
    pass


async def _chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.aiter_raw():
        if (size := size + len(chunk)) > limits.RESPONSE_BYTES:
            raise _TooLarge
        yield chunk


def _is_stream(response: httpx.Response) -> bool:
    return response.status_code == 200 and _EVENT_STREAM in response.headers.get("content-type", "")


async def _events(response: httpx.Response, elapsed: Callable[[], float]) -> list[tuple[float, str]]:
    """Under headers of our own, so that nothing is unpacked and the text is UTF-8, with or without a mark."""
    headers = {"content-type": f"{_EVENT_STREAM}; charset=utf-8-sig"}
    source = EventSource(httpx.Response(200, headers=headers, content=_chunks(response)))
    events = []
    async with aclosing(source.aiter_sse()) as arriving:
        async for event in arriving:
            events.append((elapsed(), event.data))
            if event.data == END_OF_STREAM:
                break
        with suppress(Exception):  # the reply is whole, however the connection ends
            async with asyncio.timeout(_LINGER):
                async for _ in arriving:
                    pass
    return events


class Transport:
    """Keeps connections alive. It follows no redirect and keeps no cookie, so secrets reach only the named host."""

    def __init__(self, base: str, redactor: Redactor, query: str = "") -> None:
        url, proxy = httpx.URL(base), proxy_for(base)
        self._base = base
        self._redactor = redactor
        self._url = cache(lambda path: httpx.URL(f"{base}{path}?{query}" if query else base + path))
        self._pool = AiohttpTransport(
            verify=_tls() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            proxy=httpx.Proxy(proxy) if proxy else None,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=30),
        )

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def send(self, path: str, content: bytes | None, headers: Mapping[str, str], timeout: float) -> Reply:
        method = "GET" if content is None else "POST"
        request = httpx.Request(
            method, self._url(path), headers={**_HEADERS, **headers}, content=content, extensions=_CONNECT_TIMEOUT
        )
        started, sent_at = time.perf_counter(), time.time()

        def elapsed() -> float:
            return (time.perf_counter() - started) * 1000

        try:
            # Leaving the block drops the connection, so a late answer is never read.
            async with asyncio.timeout(timeout):
                response = await self._pool.handle_async_request(request)
                async with aclosing(response):
                    if _is_stream(response):
                        events, data = await _events(response, elapsed), b""
                    else:
                        events, data = None, b"".join([chunk async for chunk in _chunks(response)])
        except TimeoutError:
            return Reply(None, elapsed(), error=f"no answer within {timeout:g} s", timed_out=True)
        except _TooLarge:
            size = f"{limits.RESPONSE_BYTES // limits.MIB} MiB"
            return Reply(None, elapsed(), error=f"response larger than {size}", too_large=True)
        except Exception as error:  # the transport lets some of aiohttp's errors through unmapped
            return Reply(None, elapsed(), error=f"network error: {_cause(error)}")
        wall_ms = events[-1][0] if events else elapsed()
        reply = Reply(response.status_code, wall_ms, headers=response.headers, sent_at=sent_at, events=events)
        return self._parse(reply, data) if events is None else reply

    def _parse(self, reply: Reply, data: bytes) -> Reply:
        text = data.decode(errors="replace")
        try:
            reply.body = json.loads(text)
        except ValueError, RecursionError:
            text = f"not JSON: {text}" if reply.status == 200 else text
        if reply.status != 200 or reply.body is None:
            reply.error = quoted_error(reply.body, text, self._redactor) or f"HTTP {reply.status}"
        return reply
