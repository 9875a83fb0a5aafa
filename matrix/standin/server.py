"""A simulated dgem server: the real routes, limits and errors in front of a simulated model."""

import asyncio
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from threading import Thread

from aiohttp import BodyPartReader, web

from dgem_matrix import jsonio, limits
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.standin import envelopes, parsing, timing
from dgem_matrix.standin.engine import Decision, Engine
from dgem_matrix.standin.identity import digest, draw
from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.refusals import BadSchema, EngineRefusal, HangUp, Refusal, invalid
from dgem_matrix.standin.settings import Settings

SYSTEMONE, CHAT = "/v1/systemone", "/v1/chat/completions"
ALIASES = ("/predict", "/rawPredict")
BODY_BYTES = 64 * limits.MIB
LOAD_WAIT_SECONDS = 180
KEEP_ALIVE_SECONDS = 120
OUTAGES = (
    (500, "server_error", "simulated fault: the engine is unreachable"),
    (502, "server_error", "upstream 500: simulated fault"),
    (503, "overloaded", "server busy: simulated fault"),
)


class StandIn:
    """`settings` may be replaced at any time. `peak_in_flight` counts queued decisions too."""

    def __init__(self, key: AnswerKey, settings: Settings | None = None) -> None:
        self.url = ""
        self.requests = 0
        self.peak_in_flight = 0
        self._settings = settings or Settings()
        self._boot = time.time()
        self.in_flight = 0
        self._places = asyncio.Semaphore(self._settings.max_inflight)
        self._attempts: Counter[int] = Counter()
        self._engine, self._gpu = Engine(key), timing.Gpu()

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings.cold_start != self._settings.cold_start:
            self._boot = time.time()
        if settings.max_inflight != self._settings.max_inflight:
            self._places = asyncio.Semaphore(settings.max_inflight)
        self._settings = settings

    async def handle(self, request: web.BaseRequest) -> web.Response:
        try:
            return await self._route(request)
        except Refusal as refusal:
            response = _json(refusal.body, refusal.status, refusal.headers)
            if refusal.status == 401:
                response.force_close()
            return response
        except (HangUp, ConnectionError):
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _route(self, request: web.BaseRequest) -> web.Response:
        path, later = request.raw_path, self._settings.generation == "later"
        if request.method == "POST":
            if path in (SYSTEMONE, CHAT, *ALIASES):
                self.requests += 1
                self.in_flight += 1
                self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
                try:
                    return await self._post_decision(request, later)
                finally:
                    self.in_flight -= 1
            _check_keys(request, self._settings)
            if later and path == "/v1/raw/chat/completions":
                raise Refusal(410, "route_removed", "free generation was removed")
        if request.method == "GET" and path in ("/health", "/", "/invoke/health"):
            return _json(self._health())
        if later and request.method in ("GET", "POST") and path in ("/health", "/ready"):
            return _json(self._health(), 503 if path == "/ready" and self._loading else 200)
        raise Refusal(404, None, "unknown route")

    @property
    def _loading(self) -> bool:
        return time.time() < self._boot + self._settings.cold_start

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
        _check_keys(request, settings)
        raw, uploads = await _read(request)
        if settings.speed:
            await asyncio.sleep(timing.NETWORK_MS * settings.speed / 1000)
        self._inject_fault(raw, settings)
        body = parsing.parse_body(raw)
        by_body = later and request.raw_path in ALIASES
        if by_body and body.get("health") is True:
            return _json(self._health())
        direct = request.raw_path == SYSTEMONE or (by_body and isinstance(body.get("questions"), dict))
        try:
            asked = parsing.from_systemone(body, later, uploads) if direct else parsing.from_chat(body, later)
            decision, ms = await self._decide(asked)
        except (BadSchema, EngineRefusal) as error:
            raise _refusal(error, direct, later) from None
        headers = {"Server-Timing": f"decide;dur={ms:.2f}", "X-Inference-Time-Ms": f"{ms:.2f}"}
        if direct:
            return _json(envelopes.systemone(decision, ms, later), headers=headers)
        return _json(envelopes.chat(decision, ms, later, body.get("model")), headers=headers)

    def _inject_fault(self, raw: bytes, settings: Settings) -> None:
        """Drawn from the body and its attempt, so that the order in which requests arrive changes nothing."""
        if not (settings.rate_limit or settings.errors):
            return
        body = digest(jsonio.sha256(raw))
        self._attempts[body] += 1
        lot = draw(settings.seed, body, self._attempts[body])
        if lot < settings.rate_limit:
            wait = settings.retry_after
            headers = {} if wait is None else {"Retry-After": f"{wait:.12g}"}
            raise Refusal(429, "rate_limited", "simulated fault: too many requests", headers)
        if lot < settings.rate_limit + settings.errors:
            raise Refusal(*OUTAGES[digest(lot) % len(OUTAGES)])

    async def _decide(self, request: parsing.DecisionRequest) -> tuple[Decision, float]:
        """The decision, and the milliseconds that it took once it had a place."""
        places, settings = self._places, self._settings
        try:
            async with asyncio.timeout(settings.queue_wait if places.locked() else None):
                await places.acquire()
        except TimeoutError:
            raise Refusal(503, "overloaded", f"server busy: {settings.max_inflight} decisions in flight") from None
        try:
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
        finally:
            places.release()


def _check_keys(request: web.BaseRequest, settings: Settings) -> None:
    if settings.api_key and request.headers.get("Authorization") != f"Bearer {settings.api_key}":
        raise Refusal(401, "authentication_error", "missing or wrong bearer token")
    if settings.server_key:
        keys = {key.strip() for key in settings.server_key.split(",")} - {""}
        if request.headers.get("X-DGem-Key") not in keys:
            raise Refusal(401, "authentication_error", "missing or wrong X-DGem-Key")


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


def _json(body: Json, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=jsonio.encode(body), status=status, headers=headers, content_type="application/json")


@asynccontextmanager
async def serving(stand_in: StandIn, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[None]:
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
def running(key: AnswerKey, settings: Settings | None = None, port: int = 0) -> Iterator[StandIn]:
    """A stand-in on a free loopback port, served from a background thread."""
    stand_in, loop = StandIn(key, settings), asyncio.new_event_loop()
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
