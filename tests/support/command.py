"""Fixtures that run the command against a real Prefect server."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

COMMAND = str(Path(sys.executable).with_name("dgem-matrix"))
SAMPLES = Path(__file__).parents[1] / "samples"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def verdicts(self):
        return last_verdicts(self.err)

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]


def last_verdicts(text):
    """By target, from the lines that a run ends with."""
    return dict(re.findall(r"^  (\S+): (PASS|REVIEW|FAIL)\. ", text.rpartition("report.md\n")[2], re.MULTILINE))


def read_json(path):
    return json.loads(Path(path).read_text())


def gates(directory, target):
    summary = read_json(Path(directory) / "summary.json")
    return {gate["gate"]: gate for gate in summary["gates"] if gate["target"] == target}


def start(*args, **env):
    """The command as a process of its own. A variable set to None is removed."""
    env = {name: value for name, value in (os.environ | env).items() if value is not None}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([COMMAND, *map(str, args)], env=env, text=True, **pipes)


@pytest.fixture(scope="session")
def prefect_api():
    """One server for the whole test process; commands find it through the environment."""
    from dgem_matrix.flows.runtime.embedded import prefect_server

    with prefect_server(), pytest.MonkeyPatch.context() as patch:
        from prefect.settings import get_current_settings

        api = get_current_settings().api
        patch.setenv("PREFECT_API_URL", api.url)
        patch.setenv("PREFECT_API_AUTH_STRING", api.auth_string.get_secret_value())
        yield api.url


@pytest.fixture
def offline_command(capsys, tmp_path, monkeypatch):
    """Calls the command in this process, in an empty folder. For calls that run no flow."""
    from dgem_matrix.cli.main import main

    monkeypatch.chdir(tmp_path)

    def call(*args):
        capsys.readouterr()
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
        return Result(code, *capsys.readouterr())

    return call


@pytest.fixture
def command(prefect_api, offline_command):
    return offline_command


def has_ended(pid):
    """Waits up to 30 s. A zombie has ended."""
    for _ in range(600):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        if state[:1] in ("", "Z"):
            return True
        time.sleep(0.05)
    return False


def stored_bytes(*folders):
    return b"".join(file.read_bytes() for folder in folders for file in Path(folder).rglob("*") if file.is_file())


def executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{script}")
    path.chmod(0o755)
    return path
