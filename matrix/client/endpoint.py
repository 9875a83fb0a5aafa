"""A target being asked: slots in flight, retries, and stopping when it is no use to go on."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from dgem_matrix import jsonio
from dgem_matrix.client.credentials import Credentials
from dgem_matrix.client.reply import Reply
from dgem_matrix.client.retry import RetryPolicy, is_transient
from dgem_matrix.client.slots import Slots
from dgem_matrix.client.target import Target
from dgem_matrix.errors import TargetStopped
from dgem_matrix.redact import Redactor

GIVE_UPS_BEFORE_STOP = 8  # different requests that used up their retries, with no answer in between


@dataclass
class Traffic:
    sent: int = 0
    retried: Counter[str] = field(default_factory=Counter)  # by cause


# Steps overlap on an endpoint, so each counts its own requests.
traffic: ContextVar[Traffic] = ContextVar("traffic")


def _cause(reply: Reply) -> str:
    """Without the server's words, which may differ for each request, or repeat a held-out case."""
    if reply.status is None:
        return "no reply"
    return "a broken reply" if reply.status == 200 else f"HTTP {reply.status}"


@dataclass
class Server:
    """What targets with the same base URL share."""

    slots: Slots
    in_flight: int = 0
    replies: dict[str, tuple[int, str]] = field(
        default_factory=dict
    )  # by id: a hash of the request, and the time stamp
    shared_ids: set[str] = field(default_factory=set)  # given to the replies of different requests

    def __post_init__(self) -> None:
        self._reserving = asyncio.Lock()

    @asynccontextmanager
    async def reserved(self, count: int) -> AsyncIterator[None]:
        """Slots for a child process that sends requests of its own."""
        async with AsyncExitStack() as held:
            async with self._reserving:  # two that each held some would wait for ever
                for _ in range(min(count, self.slots.limit)):
                    await held.enter_async_context(self.slots)
            yield


class Endpoint:
    def __init__(
        self,
        target: Target,
        credentials: Credentials,
        server: Server,
        redactor: Redactor,
        policy: RetryPolicy,
        timeout: float,
    ) -> None:
        self.target = target
        self.credentials = credentials
        self.server = server
        self.redactor = redactor
        self.policy = policy
        self.stopped: str | None = None
        self.on_served_model: Callable[[str], None] = lambda name: None
        self.on_change: Callable[[Target], None] = lambda target: None
        self._turn = asyncio.Lock()
        self._next_start = 0.0
        self._timeout = timeout
        self._transport = target.protocol.connect(target, redactor)
        self._given_up: set[int] = set()
        self._in_a_row = 0
        self._stop = asyncio.Event()

    async def aclose(self) -> None:
        await self._transport.aclose()

    def learn(self, target: Target) -> None:
        """Takes the target as the server has shown it to be."""
        self.target = target
        self.on_change(target)

    def stop(self, cause: str) -> None:
        self.stopped = self.stopped or f"target stopped: {cause}"
        self._stop.set()

    @property
    def is_failing(self) -> bool:
        """Whether its last request was given up."""
        return self._in_a_row > 0

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise TargetStopped(self.stopped)

    async def attempt(self, path: str, body: object = None, timeout: float | None = None) -> Reply:
        """One request, at once: no slot is waited for, and only a token that was rejected earns a second try."""
        content = body if body is None or isinstance(body, bytes) else jsonio.encode(body)
        seconds = min(timeout or self._timeout, self._timeout)
        self.server.in_flight += 1
        in_flight = self.server.in_flight
        try:
            headers = await self.credentials.headers()
            reply = await self._transport.send(path, content, headers, seconds)
            if reply.status == 401 and (renewed := await self.credentials.renewed(headers)):
                reply = await self._transport.send(path, content, renewed, seconds)
            reply.in_flight = max(in_flight, self.server.in_flight)
        except TargetStopped as error:
            self.stop(str(error))
            return Reply(None, 0.0, error=str(error))
        finally:
            self.server.in_flight -= 1
        reply = self.target.protocol.review(reply, self.redactor)
        if reply.is_fatal and content is not None:  # a key that may not list models may still chat
            self._stop_for(reply)
        return reply

    def _stop_for(self, reply: Reply) -> None:
        self.stop(f"{reply.fault}; {self.credentials.rejection_hint}" if reply.status == 401 else reply.fault)

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        """`rpm` is this target's own, so it waits out its pace without holding one of the server's slots."""
        rpm = self.target.options.rpm
        async with AsyncExitStack() as held:
            async with self._turn if rpm else nullcontext():
                if (early := self._next_start - time.monotonic()) > 0:
                    await self._sleep(early)
                await held.enter_async_context(self.server.slots)
                await self.server.slots.due(self._sleep)
                self.raise_if_stopped()
                self._next_start = time.monotonic() + 60 / rpm if rpm else 0.0
            yield

    async def request(self, path: str, body: object = None) -> Reply:
        """Waits for a slot, and retries what may pass."""
        content = body if body is None or isinstance(body, bytes) else jsonio.encode(body)
        retries, counts = 0, traffic.get(Traffic())
        while True:
            async with self._slot():
                ended = self.server.slots.started()
                ended(reply := await self.attempt(path, content))
            counts.sent += 1
            wait = self.policy.wait(reply, retries)
            if wait is None:
                self.observe(reply, hash(content))
                return reply
            if await self._sleep(wait):
                counts.retried[_cause(reply)] += 1
            retries += 1

    def observe(self, reply: Reply, request: int) -> None:
        """Takes a request's last reply. The same few cases failing again and again do not make a target dead."""
        if reply.status == 401 or reply.is_fatal:
            self._stop_for(reply)
            self.raise_if_stopped()
        if not is_transient(reply) and reply.status not in (403, 404, 405):
            self._in_a_row = 0
            return
        self._in_a_row += request not in self._given_up
        self._given_up.add(request)
        if self._in_a_row >= GIVE_UPS_BEFORE_STOP:
            hint = self.target.protocol.hint_if_not_found if reply.status in (404, 405) else ""
            self.stop(f"{self._in_a_row} requests in a row failed, the last with {reply.fault}{hint}")
            self.raise_if_stopped()

    async def _sleep(self, seconds: float) -> bool:
        """False if the target was stopped."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stop.wait(), seconds)
        return not self.stopped
