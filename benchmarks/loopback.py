"""A server that does nothing but wait, so that all other cost is the client's."""

import asyncio
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

CHOICE = {"index": 0, "message": {"role": "assistant", "content": "Within 14 days."}, "finish_reason": "stop"}
USAGE = {"prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 34}
# It also serves as a health report.
BODY = json.dumps(
    {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [CHOICE], "usage": USAGE}
    | {"status": "ok"}
).encode()


EVENT = b'data: {"id": "1", "model": "m", "choices": [{"index": 0, "delta": {"content": " 14 days"}}]}\n\n'


def _answer(question: dict[str, Any]) -> dict[str, Any]:
    first = next(iter(question["criteria"])) if question["type"] == "choice" else "0"
    return {"noul": 0.9, "probabilities": {first: 1}}


@dataclass
class Loopback:
    delay: float
    slots: asyncio.Semaphore  # the others queue
    url: str = ""
    arrivals: list[float] = field(default_factory=list)  # of POSTs, on the monotonic clock
    answered_at: float = 0.0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.method == "POST":
            self.arrivals.append(time.monotonic())
            try:
                asked = json.loads(await request.read())
            except ValueError:  # as the contract suite sends
                return web.Response(status=400)
            async with self.slots:
                await asyncio.sleep(self.delay)
            self.answered_at = time.monotonic()
            if asked.get("stream"):
                return web.Response(
                    body=EVENT * asked["max_tokens"] + b"data: [DONE]\n\n", content_type="text/event-stream"
                )
            if "questions" in asked:
                return web.json_response({"answers": {id: _answer(one) for id, one in asked["questions"].items()}})
        return web.Response(body=BODY, content_type="application/json")


@contextmanager
def loopback(delay: float, slots: int = 10_000) -> Iterator[Loopback]:
    server, loop = Loopback(delay, asyncio.Semaphore(slots)), asyncio.new_event_loop()

    async def start() -> web.ServerRunner:
        await (runner := web.ServerRunner(web.Server(server.handle, access_log=None))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return runner

    runner = loop.run_until_complete(start())
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
