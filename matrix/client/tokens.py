"""Keeps a Google token fresh, for all the targets that take the same one."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from dgem_matrix.client import google
from dgem_matrix.client.google import NoToken, Token

MARGIN = 20.0  # a token with fewer seconds left might expire on its way
PAUSE_AFTER_FAILURE = 10.0


class Keeper:
    def __init__(self, audience: str | None) -> None:
        self._audience = audience
        self._source: Callable[[], Token] | None = None
        self._token: Token | None = None
        self._due = 0.0
        self._refresh: Future[Token] | None = None
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="token")

    def _mint(self) -> Token:
        try:
            self._source = self._source or google.find_source(self._audience)
            token = self._source()
        except Exception as error:  # google-auth lets errors of requests, JSON and cryptography through
            self._due = time.time() + PAUSE_AFTER_FAILURE
            raise NoToken(str(error) or type(error).__name__) from None
        # Halfway leaves time to ride out a failing source, and gives a child process a token that lasts.
        self._token, self._due = token, max((time.time() + token.expires) / 2, time.time() + 1)
        return token

    def _refreshing(self, at_once: bool = False) -> Future[Token]:
        """The latest refresh. A new one starts if it is due and none is under way."""
        with self._lock:
            if self._refresh is None or (self._refresh.done() and (at_once or time.time() >= self._due)):
                self._refresh = self._thread.submit(self._mint)
            return self._refresh

    def _usable(self) -> Token | None:
        return self._token if self._token and time.time() < self._token.expires - MARGIN else None

    def check(self) -> None:
        if not self._usable():
            self._refreshing(at_once=True).result()

    async def token(self) -> str:
        """Waits only when there is no valid token."""
        refresh = self._refreshing()
        return (self._usable() or await _shared(refresh)).value

    async def replace(self, rejected: str) -> None:
        if self._token and self._token.value == rejected:
            await _shared(self._refreshing(at_once=True))


async def _shared(refresh: Future[Token]) -> Token:
    return await asyncio.shield(asyncio.wrap_future(refresh))  # one cancelled request must not cancel it for all


@cache
def keeper(audience: str | None) -> Keeper:
    return Keeper(audience)
