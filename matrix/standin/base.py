"""What the simulated servers share: their settings, their queue, and their passing faults."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from dgem_matrix import jsonio, limits
from dgem_matrix.jsonio import Json
from dgem_matrix.standin.identity import digest, draw
from dgem_matrix.standin.refusals import HangUp, Refusal
from dgem_matrix.standin.settings import Settings

BODY_BYTES = 64 * limits.MIB
OUTAGES = (
    (500, "server_error", "simulated fault: the engine is unreachable"),
    (502, "server_error", "upstream 500: simulated fault"),
    (503, "overloaded", "server busy: simulated fault"),
)


class Simulated:
    """`settings` may be replaced at any time. `peak_in_flight` counts queued requests too."""

    def __init__(self, settings: Settings) -> None:
        self.url = ""
        self.requests = 0
        self.peak_in_flight = 0
        self._settings = settings
        self._boot = time.time()
        self.in_flight = 0
        self._places = asyncio.Semaphore(settings.max_inflight)
        self._attempts: Counter[int] = Counter()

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

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._route(request)
        except Refusal as refusal:
            response = json_response(refusal.body, refusal.status, refusal.headers)
            if refusal.status == 401:
                response.force_close()
            return response
        except HangUp, ConnectionError:
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        raise NotImplementedError

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self.requests += 1
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            yield
        finally:
            self.in_flight -= 1

    @asynccontextmanager
    async def _place(self) -> AsyncIterator[None]:
        places, settings = self._places, self._settings
        try:
            async with asyncio.timeout(settings.queue_wait if places.locked() else None):
                await places.acquire()
        except TimeoutError:
            raise Refusal(503, "overloaded", f"server busy: {settings.max_inflight} decisions in flight") from None
        try:
            yield
        finally:
            places.release()

    @property
    def _loading(self) -> bool:
        return time.time() < self._boot + self._settings.cold_start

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


def check_keys(request: web.BaseRequest, settings: Settings) -> None:
    if settings.api_key and request.headers.get("Authorization") != f"Bearer {settings.api_key}":
        raise Refusal(401, "authentication_error", "missing or wrong bearer token")
    if settings.server_key:
        keys = {key.strip() for key in settings.server_key.split(",")} - {""}
        if request.headers.get("X-DGem-Key") not in keys:
            raise Refusal(401, "authentication_error", "missing or wrong X-DGem-Key")


def json_response(body: Json, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=jsonio.encode(body), status=status, headers=headers, content_type="application/json")
