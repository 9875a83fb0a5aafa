"""Copies what a run writes to its bucket, in order, on a thread of its own."""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from dgem_matrix.errors import StoreError
from dgem_matrix.store.location import Location

PAUSE_AFTER_FAILURE = 60.0


class Mirror:
    """A bucket that fails does not stop the run: its files wait, and are tried again later and by `flush`."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._waiting: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="mirror")
        self._paused_until: float | None = None

    def send(self, name: str, data: bytes) -> None:
        """A version that is still waiting is dropped: Cloud Storage takes about one write a second to an object."""
        with self._lock:
            self._waiting.pop(name, None)
            self._waiting[name] = data
        self._thread.submit(self._try_upload)

    async def settled(self) -> None:
        """Returns when all that was sent is in the bucket, or the bucket is failing."""
        if self._paused_until is None:
            await asyncio.wrap_future(self._thread.submit(self._try_upload))

    def flush(self) -> None:
        self._thread.submit(self._upload).result()

    def _try_upload(self) -> None:
        if self._paused_until is not None and time.monotonic() < self._paused_until:
            return
        try:
            self._upload()
        except StoreError as error:
            self._paused_until = time.monotonic() + PAUSE_AFTER_FAILURE
            logging.getLogger(__name__).warning("%s; this is tried again later", error)

    def _upload(self) -> None:
        with self._lock:
            batch = list(self._waiting.items())
        for name, data in batch:
            (self._location / name).write(data)
            with self._lock:
                if self._waiting.get(name) is data:
                    del self._waiting[name]
        self._paused_until = None
