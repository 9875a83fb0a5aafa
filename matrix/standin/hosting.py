"""Serving a simulated server on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from threading import Thread

from aiohttp import web

from dgem_matrix import limits
from dgem_matrix.errors import InputError
from dgem_matrix.standin.base import Simulated

KEEP_ALIVE_SECONDS = 120


@asynccontextmanager
async def serving(stand_in: Simulated, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[None]:
    """Serve in the running event loop, and set `stand_in.url`. Port 0 is any free one."""
    ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"the stand-in cannot listen on that host and port: {error}") from None
    server = web.Server(stand_in.handle, access_log=None, auto_decompress=False, keepalive_timeout=KEEP_ALIVE_SECONDS)
    runner = web.ServerRunner(server, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=2 * limits.WORKERS).start()
        stand_in.url = f"http://{f'[{host}]' if ipv6 else host}:{listener.getsockname()[1]}"
        yield
    finally:
        await runner.cleanup()


@contextmanager
def hosted[Server: Simulated](stand_in: Server, port: int = 0) -> Iterator[Server]:
    """On a free loopback port, served from a background thread."""
    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="stand-in", daemon=True)
    service = serving(stand_in, port=port)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(service.__aenter__(), loop).result()
        try:
            yield stand_in
        finally:
            asyncio.run_coroutine_threadsafe(service.__aexit__(None, None, None), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(_cancel_handlers(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _cancel_handlers() -> None:
    """Those whose client hung up outlive the server's own clean-up."""
    handlers = asyncio.all_tasks() - {asyncio.current_task()}
    for handler in handlers:
        handler.cancel()
    await asyncio.gather(*handlers, return_exceptions=True)
