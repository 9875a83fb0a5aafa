"""`prefect server start` on loopback, set up as the runbook says, and the processes around it."""

import os
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from cryptography.fernet import Fernet

BIN = Path(sys.executable).parent
QUICK = {
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
    "PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY": "PT1S",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(look, patience=180):
    """The first true value of `look()`."""
    deadline = time.monotonic() + patience
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return found


def kill(process):
    """As if its machine had lost power: the process and all that it started."""
    rows = [line.split() for line in subprocess.check_output(["ps", "-eo", "pid=,ppid="], text=True).splitlines()]
    family = [process.pid] if process.poll() is None else []
    for parent in family:
        family += [int(pid) for pid, ppid in rows if int(ppid) == parent]
    for pid in family:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


class _Client(httpx.Client):
    def send(self, request, **options):
        """A 503 says that SQLite was busy; Prefect's own client also tries again."""
        send = super().send
        return eventually(lambda: (response := send(request, **options)).status_code != 503 and response)


class PrefectServer:
    def __init__(self, folder, stack):
        self.folder, self.logs, self._stack = folder, folder / "logs", stack
        self.logs.mkdir()
        self.port, self.password = free_port(), f"admin:{secrets.token_hex(8)}"
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PREFECT_API_URL": f"{self.url}/api", "PREFECT_API_AUTH_STRING": self.password}
        self.key = Fernet.generate_key().decode()
        self.http = stack.enter_context(
            _Client(base_url=f"{self.url}/api", auth=tuple(self.password.split(":")), timeout=60)
        )

    def start(self, name, program, *args, **env):
        """A process with a home and a working directory of its own, as on another machine."""
        home = self.folder / name
        home.mkdir(exist_ok=True)
        own = {"PREFECT_HOME": str(home), "DGEM_MATRIX_CACHE": str(home / "cache"), "TMPDIR": str(home)}
        polling = {"PREFECT_WORKER_QUERY_SECONDS": "1"}
        env = os.environ | self.env | own | polling | env
        env.pop("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", None)  # the logs are searched for secrets
        with (self.logs / f"{name}.out").open("ab") as out, (self.logs / f"{name}.err").open("ab") as err:
            process = subprocess.Popen([BIN / program, *args], cwd=home, env=env, stdout=out, stderr=err)
        self._stack.callback(kill, process)
        return process

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def all(self, kind):
        return {found["name"]: found for found in self.post(f"/{kind}/filter")}

    def run(self, deployment, **parameters):
        id = self.all("deployments")[deployment]["id"]
        return self.post(f"/deployments/{id}/create_flow_run", parameters=parameters)["id"]

    def states(self, run):
        history = sorted(self.get(f"/flow_run_states/?flow_run_id={run}"), key=lambda state: state["timestamp"])
        return [state["name"] for state in history]

    def final_state(self, run):
        def look():
            state = self.get(f"/flow_runs/{run}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CANCELLED", "CRASHED") and state

        return eventually(look)

    def clear(self):
        for kind in ("automations", "deployments", "flow_runs", "block_documents"):
            for found in self.post(f"/{kind}/filter"):
                self.http.delete(f"/{kind}/{found['id']}").raise_for_status()
        for name in self.all("work_pools"):
            self.http.delete(f"/work_pools/{name}").raise_for_status()

    def dump(self):
        with closing(sqlite3.connect(self.folder / "server/prefect.db")) as database:
            return "\n".join(database.iterdump())

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success


@contextmanager
def real_server(folder, ui=False, **env):
    with ExitStack() as stack:
        server = PrefectServer(folder, stack)
        env |= QUICK | {
            "PREFECT_SERVER_API_AUTH_STRING": server.password,
            "PREFECT_SERVER_ENCRYPTION_KEY": server.key,
            "PREFECT_UI_URL": server.url,
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        }
        flags = ["--host=127.0.0.1", f"--port={server.port}", "--ui" if ui else "--no-ui"]

        def boot():
            server.process = process = server.start("server", "prefect", "server", "start", *flags, **env)
            eventually(lambda: server.is_up() or process.poll() is not None)
            assert process.poll() is None, (server.logs / "server.err").read_text()

        server.boot = boot
        boot()
        yield server


@contextmanager
def postgres():
    """The URL of an empty database on a PostgreSQL server of this test's own."""
    if not shutil.which("initdb"):
        pytest.skip("PostgreSQL's initdb is not on PATH")
    user, port = "nobody" if os.getuid() == 0 else None, free_port()  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        where = {"user": user, "cwd": data, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run(["initdb", "-D", data, "-U", "prefect", "-A", "trust", "-E", "UTF8", "--no-sync"], **where)
        options = f"-h 127.0.0.1 -p {port} -k {data} -F"
        subprocess.run(["pg_ctl", "-D", data, "-o", options, "-l", f"{data}/log", "start"], **where)
        try:
            yield f"postgresql://prefect@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run(["pg_ctl", "-D", data, "-m", "immediate", "stop"], **where)
