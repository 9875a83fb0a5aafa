"""One HTTP attempt: httpx on aiohttp's connection pool, with a deadline and a size limit."""

import asyncio
import json
import os
import ssl
import time
from collections.abc import Mapping
from functools import cache

import httpx
from httpx_aiohttp import AiohttpTransport

from dgem_matrix import limits
from dgem_matrix.client.reply import Reply, error_text
from dgem_matrix.proxies import proxy_for
from dgem_matrix.redact import Redactor

_HEADERS = {
    "user-agent": "dgem-matrix",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "cache-control": "no-cache, no-store",
}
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


class Transport:
    """Keeps connections alive. It follows no redirect and keeps no cookie, so secrets reach only the named host."""

    def __init__(self, base: str, redactor: Redactor) -> None:
        url, proxy = httpx.URL(base), proxy_for(base)
        self._base = base
        self._redactor = redactor
        self._url = cache(lambda path: httpx.URL(base + path))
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
                data = await self._read(response)
        except TimeoutError:
            return Reply(None, elapsed(), error=f"no answer within {timeout:g} s", timed_out=True)
        except Exception as error:  # the transport lets some of aiohttp's errors through unmapped
            return Reply(None, elapsed(), error=f"network error: {_cause(error)}")
        if len(data) > limits.RESPONSE_BYTES:
            return Reply(None, elapsed(), error=f"response larger than {limits.RESPONSE_BYTES // limits.MIB} MiB")
        return self._parse(Reply(response.status_code, elapsed(), headers=response.headers, sent_at=sent_at), data)

    @staticmethod
    async def _read(response: httpx.Response) -> bytearray:
        data = bytearray()
        try:
            async for chunk in response.aiter_raw():
                data += chunk
                if len(data) > limits.RESPONSE_BYTES:
                    break
        finally:
            await response.aclose()
        return data

    def _parse(self, reply: Reply, data: bytearray) -> Reply:
        text = data.decode(errors="replace")
        try:
            reply.body = json.loads(text)
        except (ValueError, RecursionError):
            text = f"not JSON: {text}" if reply.status == 200 else text
        if reply.status != 200 or reply.body is None:
            # The margin is longer than any secret, so the first cut cannot leave half of one for the second.
            said = error_text(reply.body, text)[: 64 * 1024]
            reply.error = self._redactor.text(said)[: limits.ERROR_CHARS] or f"HTTP {reply.status}"
        return reply
