"""A private Prefect server for one command. Everything that touches Prefect's internals is here.

Prefect's own temporary server takes twice as long to start, drops most task runs at exit and outlives a killed parent.
This one is a child process with a home of its own, since it would migrate the database of the user's own Prefect.
"""

import asyncio
import gc
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path

from dgem_matrix.errors import MatrixError
from dgem_matrix.flows.runtime.folders import RESULTS, own_folder, use_writable_folders
from dgem_matrix.proxies import keep_loopback_direct

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "HF_HUB_DISABLE_TELEMETRY": "1"}
_ROUTES = (
    "flows flow_runs task_runs logs events artifacts variables block_types block_schemas block_documents admin "
    "csrf_token"
)
_BATCH, _FLUSH = 500, 0.05  # events, and seconds
_PATIENCE = 15.0


def configure() -> None:
    """Call before Prefect is imported: it reads its settings once."""
    os.environ.update(NO_TELEMETRY)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # the server still gets every line
    keep_loopback_direct()
    use_writable_folders()


@contextmanager
def _importing() -> Iterator[None]:
    """Collecting garbage during Prefect's imports finds none, and takes a third of their time."""
    gc.disable()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # pydantic would wrap Ctrl-C in its own error
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class _Child:
    def __init__(self) -> None:
        self.password = f"dgem-matrix:{secrets.token_hex(16)}"  # other users of this machine can reach the port
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # The user's settings, in the environment or in the working directory, could name their own database.
        inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")}
        own = {"PREFECT_HOME": str(own_folder()), "PREFECT_SERVER_API_AUTH_STRING": self.password}
        with socket.create_server(("127.0.0.1", 0)) as listener:  # early requests wait in its backlog
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,  # closes when this process ends, however it ends
                stdout=self._log,
                stderr=self._log,
                cwd=own_folder(),
                env=inherited | NO_TELEMETRY | own,
                start_new_session=True,  # Ctrl-C must leave it up to record the interruption
            )

    def last_words(self) -> str:
        self._log.seek(0)
        return "".join(self._log.read().decode(errors="replace").strip().splitlines()[-1:])

    def stop(self) -> None:
        with self._log:
            self._process.communicate()


def _flush() -> None:
    from prefect.client.orchestration import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from dgem_matrix.tasks.common import task_runs

    EventsWorker.drain_all(timeout=_PATIENCE)
    APILogWorker.drain_all(timeout=_PATIENCE)
    ids = [str(id) for id in task_runs]
    task_runs.clear()
    query = {
        "task_runs": {"id": {"any_": ids}, "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    }
    deadline = time.monotonic() + _PATIENCE
    with suppress(Exception), get_client(sync_client=True) as client:  # history is not worth the verdict
        while ids and time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json=query).json() >= len(ids):
                break
            time.sleep(0.05)


def _require(child: _Child | None) -> None:
    from prefect.client.orchestration import get_client
    from prefect.settings import temporary_settings

    with temporary_settings({"client.max_retries": 1}), get_client(sync_client=True) as client:
        error = client.api_healthcheck()
    if error and child:
        raise MatrixError(f"the embedded Prefect server did not start: {child.last_words()}")
    if error:
        raise MatrixError(f"the Prefect server in PREFECT_API_URL does not answer ({type(error).__name__})")


_booting: ContextVar[_Child | None] = ContextVar("booting", default=None)


@contextmanager
def booting() -> Iterator[_Child | None]:
    """Starts the child before the profile is known, so that it boots while this process plans and imports."""
    configure()
    with ExitStack() as stack:
        if not (_booting.get() or os.environ.get("PREFECT_API_URL")):
            stack.callback((child := _Child()).stop)
            stack.callback(_booting.reset, _booting.set(child))
        yield None if os.environ.get("PREFECT_API_URL") else _booting.get()


@contextmanager
def prefect_server() -> Iterator[bool]:
    """The server that the environment or Prefect's profile names (True); without one, an embedded server (False)."""
    with booting() as child, ExitStack() as stack:
        with _importing():
            from prefect import settings

            import dgem_matrix.flows.tiers  # noqa: F401

        if child and settings.get_current_settings().api.url:
            child = None
        if child:
            stack.enter_context(
                settings.temporary_settings(
                    {
                        "api.url": child.url,
                        "api.auth_string": child.password,
                        "results.local_storage_path": own_folder() / RESULTS,
                    }
                )
            )
        _require(child)
        if child:
            stack.callback(_flush)
        yield child is None


@asynccontextmanager
async def _recording() -> AsyncIterator[None]:
    """Stores task runs and events. Prefect's own recorder takes no interval under 1 s, and an exit waits for it."""
    from prefect.server.events.services.event_persister import create_handler
    from prefect.server.services.task_run_recorder import consumer
    from prefect.server.utilities.messaging import create_consumer

    async with (
        consumer(_BATCH, _FLUSH) as task_runs,  # type: ignore[arg-type]
        create_handler(_BATCH, timedelta(seconds=_FLUSH)) as events,
        asyncio.TaskGroup() as readers,
    ):
        for group, handler in {"task-run-recorder": task_runs, "event-persister": events}.items():
            readers.create_task(create_consumer("events", group=group).run(handler))
        yield


def _serve(descriptor: int) -> None:
    """Only the routes and services that a flow run needs: the others would add half as much again to the start."""
    migrating = threading.Lock()

    def end_with_parent() -> None:
        os.read(0, 1)
        time.sleep(1.5 * _FLUSH)
        with migrating:  # a migration that is cut short would damage the database
            os._exit(0)  # all that matters is committed by now, and an orderly shutdown takes over a second

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()
    import uvicorn
    from alembic.util import CommandError
    from filelock import FileLock
    from prefect.server import api
    from prefect.server.database import provide_database_interface

    from dgem_matrix.flows.runtime.history import forget_old_runs

    api.server.API_ROUTERS = tuple(getattr(api, name).router for name in _ROUTES.split())
    app = api.server.create_app(ephemeral=True)

    async def serve() -> None:
        database = provide_database_interface()
        with FileLock("start.lock"), migrating:  # and so would two at once
            try:
                await database.create_db()
            except CommandError:  # a later Prefect has migrated it
                await (await database.engine()).dispose()
                aside = Path(tempfile.mkdtemp(prefix="migrated-", dir="."))
                for file in Path().glob("prefect.db*"):
                    file.rename(aside / file.name)
                await database.create_db()
            await forget_old_runs(database)
        async with _recording():
            gc.freeze()
            gc.enable()
            config = uvicorn.Config(app, log_level="error", lifespan="off")
            await uvicorn.Server(config).serve([socket.socket(fileno=descriptor)])

    asyncio.run(serve())


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
