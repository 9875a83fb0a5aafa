"""One run at a time on a target, so that one run's load cannot spoil another's latency.

On a shared server the lock is a Prefect variable that its holder keeps rewriting. Prefect's own concurrency slots will
not do: their leases live in the server's memory, so a slot held across a restart would never come free.
"""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Literal

import httpx
from filelock import FileLock, Timeout
from prefect.client.orchestration import PrefectClient, get_client

from dgem_matrix.client.target import Target, address_digest
from dgem_matrix.flows.runtime.folders import own_folder


def _lease() -> float:
    return float(os.environ.get("DGEM_MATRIX_LOCK_SECONDS", 60))


@asynccontextmanager
async def _file_lock(name: str, waiting: Callable[[], None]) -> AsyncIterator[None]:
    lock = FileLock(own_folder() / "locks" / name, blocking=False)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            waiting()
            await asyncio.sleep(0.2)
    try:
        yield
    finally:
        lock.release()


async def _take(client: PrefectClient, name: str, holder: str, waiting: Callable[[], None]) -> str:
    """Returns the variable's id. Names are unique and deletion is by id, so only one waiter can win."""
    seen, since = None, 0.0
    while True:
        try:
            created = await client.request("POST", "/variables/", json={"name": name, "value": f"{holder}:0"})
            return str(created.json()["id"])
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.CONFLICT:
                raise
        if (held := await client.read_variable_by_name(name)) is None:
            continue
        if held.value != seen:  # timed on this clock alone, since machines' clocks differ
            seen, since = held.value, time.monotonic()
        if str(seen).startswith(f"{holder}:") or time.monotonic() - since > _lease():
            await _send(client, "DELETE", str(held.id))
        else:
            waiting()
            await asyncio.sleep(_lease() / 30)


async def _send(client: PrefectClient, method: Literal["PATCH", "DELETE"], id: str, value: str | None = None) -> None:
    with suppress(httpx.HTTPError):  # the server may be restarting, and a lock that is left behind expires
        await client.request(method, "/variables/{id}", path_params={"id": id}, json=value and {"value": value})


@asynccontextmanager
async def _server_lock(name: str, holder: str, waiting: Callable[[], None]) -> AsyncIterator[None]:
    async def renew() -> None:
        while True:
            await asyncio.sleep(_lease() / 4)
            await _send(client, "PATCH", id, f"{holder}:{secrets.token_hex(4)}")

    async with get_client() as client:
        id = await _take(client, name, holder, waiting)
        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(_send(client, "DELETE", id), 5)


@asynccontextmanager
async def exclusive(
    targets: Iterable[Target], holder: str, shared_server: bool, waiting: Callable[[str], None]
) -> AsyncIterator[None]:
    """`holder` is the same when a run is resumed, so that it need not wait for its own dead self."""
    names = {
        f"dgem-matrix-lock-{address_digest(address, 'lock')}": target.name
        for target in targets
        for address in target.protocol.addresses(target)
    }
    told: set[str] = set()
    async with AsyncExitStack() as held:
        for name in sorted(names):  # one order for everyone, or two runs could wait for each other

            def tell(name: str = name) -> None:
                if name not in told:
                    told.add(name)
                    waiting(names[name])

            await held.enter_async_context(
                _server_lock(name, holder, tell) if shared_server else _file_lock(name, tell)
            )
        yield
