"""The ways to start a run, and to take it up again after a blow."""

import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from dgem_matrix.store.location import Location
from tests.support.command import last_verdicts, start
from tests.support.prefect_server import eventually, kill

PATIENCE = 180  # seconds; past this, an attempt has hung


def descendants(pid):
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def fill_the_disk(pids):
    """From now on no file of theirs can grow."""
    for pid in pids:
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, 0))


class Command:
    """`run` or `sweep` with `--resume`, on the embedded server or, given `server`, on a shared one."""

    def __init__(self, matrix, urls, place, server, env):
        self.place, self.said, self._server = place, "", server
        targets = (f"--target={name}={url}" for name, url in urls.items())
        run, sweep = ["run", "--tier=T1", f"--matrix={matrix}", "--baseline=old"], ["sweep", f"--cases={matrix}"]
        self._call = [*(sweep if matrix.suffix == ".jsonl" else run), *targets, "--timeout=1", "--resume"]
        self._env = env | (server.env if server else {"PREFECT_API_URL": None, "PREFECT_API_AUTH_STRING": None})
        self._processes = []
        self.blows = {
            "kill -9": lambda: self._processes[0].kill(),
            "SIGTERM": lambda: self._processes[0].terminate(),
            "Ctrl-C": lambda: self._processes[0].send_signal(signal.SIGINT),
            "full disk": lambda: fill_the_disk([self._processes[0].pid]),
            "second run in the directory": self.start,
            "Prefect server killed": self._kill_server,
        }

    def _kill_server(self):
        if self._server:
            kill(self._server.process)
            return self._server.boot()
        for child in descendants(self._processes[0].pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        return None

    def start(self):
        self._processes.append(start(*self._call, f"--out-dir={self.place}", **self._env))

    def is_over(self):
        return self._processes[0].poll() is not None

    def wait(self):
        """Whether it gave a verdict, or a whole pass matrix."""
        said = ""
        try:
            for process in self._processes:
                said += "".join(process.communicate(timeout=PATIENCE))
        finally:
            for process in self._processes:
                kill(process)
            self._processes, self.said = [], self.said + said
        return bool(last_verdicts(said)) or " 0 incomplete" in said

    def close(self):
        for process in self._processes:
            kill(process)


class Worker:
    """A deployment's run under `serve`. After a blow the worker starts again, and the run is retried."""

    def __init__(self, matrix, urls, place, server, env):
        self._output, self._server, self._env = place, server, env
        self._run = self._worker = None
        server.clear()
        flags = [f"--matrix={matrix}", "--baseline=old", f"--output={place}", "--t0-schedule=off", "--t1-schedule=off"]
        targets = (f"--target={name}={url}" for name, url in urls.items())
        with start("deploy", *targets, *flags, **server.env, **env) as deploy:
            self.said = "".join(deploy.communicate(timeout=PATIENCE))
        assert deploy.returncode == 0, self.said
        self.blows = {"worker killed": lambda: kill(self._worker)}

    @property
    def place(self):
        manifests = (name for name in Location(self._output).files() if name.endswith("manifest.json"))
        return f"{self._output}/{next(manifests, '').removesuffix('manifest.json')}"

    def start(self):
        if self._run:
            retry = {"type": "SCHEDULED", "name": "AwaitingRetry"}
            self._server.post(f"/flow_runs/{self._run}/set_state", state=retry, force=True)
        self._run = self._run or self._server.run("t1")
        self._worker = self._server.start("worker", "dgem-matrix", "serve", **self._env)

    def _state(self):
        return self._server.get(f"/flow_runs/{self._run}")["state"]

    def is_over(self):
        return self._worker.poll() is not None or self._state()["type"] in ("COMPLETED", "FAILED", "CRASHED")

    def wait(self):
        eventually(self.is_over, PATIENCE)
        self._worker.terminate()
        self._worker.wait(PATIENCE)
        return self._state()["name"] in ("Passed", "NeedsReview", "Regressed")

    def close(self):
        if self._worker:
            kill(self._worker)


def marked_processes(mark):
    """Those that still carry the run's mark in their environment, given 10 s to end."""
    for _ in range(100):
        found = subprocess.run(f"grep -lsF {mark} /proc/[0-9]*/environ", shell=True, capture_output=True).stdout.split()
        if not found:
            break
        time.sleep(0.1)
    return found
