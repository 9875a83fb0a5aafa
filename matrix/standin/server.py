"""A simulated dgem server: the real routes, limits and errors in front of a simulated model."""

import asyncio
import time
from contextlib import AbstractContextManager

from aiohttp import BodyPartReader, web

from dgem_matrix import jsonio
from dgem_matrix.jsonio import Json
from dgem_matrix.standin import envelopes, parsing, timing
from dgem_matrix.standin.base import BODY_BYTES, Simulated, check_keys, json_response
from dgem_matrix.standin.engine import Decision, Engine
from dgem_matrix.standin.hosting import hosted
from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.refusals import BadSchema, EngineRefusal, Refusal, invalid
from dgem_matrix.standin.settings import Settings

SYSTEMONE, CHAT = "/v1/systemone", "/v1/chat/completions"
ALIASES = ("/predict", "/rawPredict")
LOAD_WAIT_SECONDS = 180


class StandIn(Simulated):
    def __init__(self, key: AnswerKey, settings: Settings | None = None) -> None:
        super().__init__(settings or Settings())
        self._engine, self._gpu = Engine(key), timing.Gpu()

    async def _route(self, request: web.BaseRequest) -> web.Response:
        path, later = request.raw_path, self._settings.generation == "later"
        if request.method == "POST":
            if path in (SYSTEMONE, CHAT, *ALIASES):
                with self._counted():
                    return await self._post_decision(request, later)
            check_keys(request, self._settings)
            if later and path == "/v1/raw/chat/completions":
                raise Refusal(410, "route_removed", "free generation was removed")
        if request.method == "GET" and path in ("/health", "/", "/invoke/health"):
            return json_response(self._health())
        if later and request.method in ("GET", "POST") and path in ("/health", "/ready"):
            return json_response(self._health(), 503 if path == "/ready" and self._loading else 200)
        raise Refusal(404, None, "unknown route")

    def _health(self) -> Json:
        loading = self._loading
        return {
            "status": "ok",
            "server": "dgem-structured-server",
            "version": self._settings.version,
            "revision": "simulated",
            "vllm_commit": "",
            "vllm_ready": not loading,
            "phase": "loading_vllm_siglip" if loading else "ready",
            "bytes_staged_gb": 0.0,
            "boot_ts": self._boot,
            **({} if loading else {"warmed": True, "warmup_s": 0.0}),
            "simulated": True,
            "note": "This is a simulation of a dgem server. No model is behind it.",
        }

    async def _post_decision(self, request: web.BaseRequest, later: bool) -> web.Response:
        settings = self._settings
        check_keys(request, settings)
        raw, uploads = await _read(request)
        if settings.speed:
            await asyncio.sleep(timing.NETWORK_MS * settings.speed / 1000)
        self._inject_fault(raw, settings)
        body = parsing.parse_body(raw)
        by_body = later and request.raw_path in ALIASES
        if by_body and body.get("health") is True:
            return json_response(self._health())
        direct = request.raw_path == SYSTEMONE or (by_body and isinstance(body.get("questions"), dict))
        try:
            asked = parsing.from_systemone(body, later, uploads) if direct else parsing.from_chat(body, later)
            decision, ms = await self._decide(asked)
        except (BadSchema, EngineRefusal) as error:
            raise _refusal(error, direct, later) from None
        headers = {"Server-Timing": f"decide;dur={ms:.2f}", "X-Inference-Time-Ms": f"{ms:.2f}"}
        if direct:
            return json_response(envelopes.systemone(decision, ms, later), headers=headers)
        return json_response(envelopes.chat(decision, ms, later, body.get("model")), headers=headers)

    async def _decide(self, request: parsing.DecisionRequest) -> tuple[Decision, float]:
        """The decision, and the milliseconds that it took once it had a place."""
        async with self._place():
            give_up = time.monotonic() + LOAD_WAIT_SECONDS
            while self._loading:
                if time.monotonic() > give_up:
                    raise Refusal(500, "server_error", "the engine is not ready")
                await asyncio.sleep(0.02)
            started = time.perf_counter()
            decision = self._engine.decide(request, self._settings)
            if seconds := self._gpu.book(decision, self._settings):
                await asyncio.sleep(seconds)
            return decision, 1000 * (seconds or time.perf_counter() - started)


async def _read(request: web.BaseRequest) -> tuple[bytes, list[bytes]]:
    """The JSON, and any images uploaded beside it."""
    if request.content_length is None:
        raise invalid("invalid body: Content-Length is required")
    if request.content_length > BODY_BYTES:
        raise Refusal(413, "invalid_request_error", f"invalid body: over {BODY_BYTES} bytes")
    if request.content_type != "multipart/form-data":
        return await request.content.read(), []
    raw, images = b"", []
    try:
        async for part in await request.clone(client_max_size=BODY_BYTES).multipart():
            if isinstance(part, BodyPartReader) and part.name == "request":
                raw = bytes(await part.read())
            elif isinstance(part, BodyPartReader) and part.headers.get("Content-Type", "").startswith("image/"):
                images.append(bytes(await part.read()))
    except ValueError as error:
        raise invalid(f"invalid body: {error}") from None
    return raw, images


def _refusal(error: BadSchema | EngineRefusal, direct: bool, later: bool) -> Refusal:
    message = str(error)
    if isinstance(error, EngineRefusal):
        message = "upstream 400: " + jsonio.encode({"error": {"message": message, "code": 400}}).decode()
        if not later:
            return Refusal(502, "server_error", message)
    return Refusal(422, "validation_error", message) if direct else invalid(message)


def running(key: AnswerKey, settings: Settings | None = None, port: int = 0) -> AbstractContextManager[StandIn]:
    return hosted(StandIn(key, settings), port)
