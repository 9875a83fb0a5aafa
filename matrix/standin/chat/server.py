"""The routes of the simulated chat server. It batches: `max_inflight` replies are written at once, and others queue."""

import asyncio
import time
from random import Random

from aiohttp import web

from dgem_matrix.jsonio import Json, encode
from dgem_matrix.standin.base import BODY_BYTES, Simulated, check_keys, json_response
from dgem_matrix.standin.chat.model import ChatModel
from dgem_matrix.standin.chat.wire import Wire, parsed
from dgem_matrix.standin.identity import digest
from dgem_matrix.standin.parsing import parse_body
from dgem_matrix.standin.refusals import Refusal
from dgem_matrix.standin.settings import Settings

MODEL = "simulated"


class ChatStandIn(Simulated):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._model = ChatModel()

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        check_keys(request, self._settings)
        if self._loading:
            raise Refusal(503, "unavailable_error", "loading the model")
        if (request.method, request.path) == ("GET", "/v1/models"):
            listed = {
                "id": MODEL,
                "object": "model",
                "created": 0,
                "owned_by": MODEL,
                "max_model_len": self._settings.context_tokens,
            }
            return json_response({"object": "list", "data": [listed]})
        if (request.method, request.path) != ("POST", "/v1/chat/completions"):
            raise Refusal(404, None, "unknown route")
        if (request.content_length or 0) > BODY_BYTES:
            raise Refusal(413, "invalid_request_error", f"invalid body: over {BODY_BYTES} bytes")
        with self._counted():
            number, raw = self.requests, await request.content.read()
            self._inject_fault(raw, self._settings)
            async with self._place():
                return await self._complete(request, parse_body(raw), number)

    async def _wait(self, milliseconds: float) -> None:
        if seconds := milliseconds * self._settings.speed / 1000:
            await asyncio.sleep(seconds)

    async def _complete(self, request: web.BaseRequest, body: Json, number: int) -> web.StreamResponse:
        settings, draw = self._settings, Random(digest(self._settings.seed, number))
        faults, is_stream = (
            settings.faults if draw.random() < settings.fault_share else frozenset(),
            bool(body.get("stream")),
        )
        await self._wait(settings.first_token_ms)
        completion = self._model.delivered(self._model.complete(body, settings, faults, draw, self.in_flight), faults)
        head = {"id": f"chatcmpl-{settings.seed}-{number}", "created": int(time.time()), "model": MODEL}
        wire = Wire(parsed(completion, faults, is_stream), body, faults, head)
        if not is_stream:
            await self._wait(settings.token_ms * completion.length)
            return json_response(wire.reply())
        events = [b"data: %b\n\n" % encode(chunk) for chunk in wire.chunks()] + [b"data: [DONE]\n\n"]
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for event in events if settings.speed and settings.token_ms else [b"".join(events)]:
            await response.write(event)
            await self._wait(settings.token_ms)
        await response.write_eof()
        return response
