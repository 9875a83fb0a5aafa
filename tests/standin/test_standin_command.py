import argparse
import signal
import subprocess
import sys

import httpx
import pytest

from dgem_matrix.cli import standin
from dgem_matrix.errors import InputError
from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.server import running

PROGRAM = """
import argparse, sys
from dgem_matrix.cli import standin
parser = argparse.ArgumentParser()
parser.add_argument("--matrix")
standin.add_arguments(parser)
sys.exit(standin.execute(parser.parse_args()))
"""


@pytest.fixture
def matrix(tmp_path):
    (tmp_path / "cases.jsonl").write_text(
        '{"id": "1", "state": "s", "questions": {"q": {"type": "noul"}}, "expected": {"q": "no"}}\n'
    )
    path = tmp_path / "matrix.yaml"
    path.write_text("{version: m, tiers: {T1: [own]}, suites: {own: {kind: systemone, file: cases.jsonl}}}")
    return str(path)


def execute(matrix, *flags):
    parser = argparse.ArgumentParser()
    standin.add_arguments(parser)
    return standin.execute(parser.parse_args(flags, argparse.Namespace(matrix=matrix)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_until_a_signal(matrix, stop):
    command = [sys.executable, "-c", PROGRAM, "--matrix", matrix, "--port", "0", "--version", "v9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert "simulation" in line
            assert httpx.get(line.split()[-1] + "/health").json()["version"] == "v9"
        finally:
            process.send_signal(stop)
        assert (process.communicate(), process.returncode) == (("", ""), 0)


@pytest.mark.parametrize(
    "flags",
    [
        ["--errors", "5"],
        ["--speed", "nan"],
        ["--cold-start", "inf"],
        ["--temperature", "0"],
        ["--max-inflight", "0"],
        ["--only", "nothing"],
        ["--server-key", "k", "--generation", "0.3"],
    ],
)
def test_bad_values_are_refused_by_name(matrix, flags):
    with pytest.raises(InputError, match=flags[0]):
        execute(matrix, *flags)


def test_a_port_in_use_is_refused(matrix):
    with running(AnswerKey()) as other, pytest.raises(InputError, match="cannot listen"):
        execute(matrix, "--port", other.url.rpartition(":")[2])
