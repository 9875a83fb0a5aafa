"""Input past each limit, in a child process whose memory and CPU time are capped."""

import gzip
import re
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dgem_matrix import limits
from dgem_matrix.limits import MIB
from tests.support.scripted import scripted

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]) * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from pathlib import Path
from dgem_matrix.errors import MatrixError
given = sys.argv[1]
try:
    {}
except MatrixError as error:
    print(type(error).__name__, error)
"""
DECISION = "from dgem_matrix.cases.files import read_cases; print(len(read_cases(Path(given))))"
MATRIX = "from dgem_matrix.engine.loader import load_matrix; load_matrix(given)"
GOLDEN = "from dgem_matrix.cases.golden.reader import read_golden; cases = read_golden(Path(given))"
GRADE = GOLDEN + (
    "; from dgem_matrix.response import Response"
    "; print(next(iter(cases[0].checks[0].grade(cases[0], Response(text={})))).detail)"
)
ASK = """import asyncio
    from dgem_matrix.client.transport import Transport
    from dgem_matrix.redact import Redactor
    async def ask():
        transport = Transport(given, Redactor())
        print(ascii((await transport.send("/", None, dict(), 60)).error))
        await transport.aclose()
    asyncio.run(ask())"""


def capped(code, given, mib=400, stdin=None):
    command = [sys.executable, "-c", CHILD.format(code), str(given), str(mib)]
    child = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=120)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout


def laughs(levels):
    return "l0: &l0 ha\n" + "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(levels))


def golden(check):
    return f'{{"input": "x", {check}}}'


def doubling_schema():
    parts = ", ".join(
        f'"{n}": {{"allOf": [{{"$ref": "#/$defs/{n + 1}"}}, {{"$ref": "#/$defs/{n + 1}"}}]}}' for n in range(40)
    )
    return golden(f'"json_schema": {{"items": {{"$ref": "#/$defs/0"}}, "$defs": {{{parts}, "40": true}}}}')


PAST_A_LIMIT = {
    "nesting.jsonl": (DECISION, lambda: "[" * 5_000_000, "1: nested deeper than the limit of 64"),
    "nesting.json": (MATRIX, lambda: '{"a":' * 65 + "1" + "}" * 65, "1: nested deeper"),
    "nesting.yaml": (GOLDEN, lambda: "[" * 5_000_000, "1: .*(nested deeper|nesting depth)"),
    "alias-nesting.yaml": (
        MATRIX,
        lambda: f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}",
        "2: nested deeper",
    ),
    "aliases.yaml": (MATRIX, lambda: laughs(30), "aliases expand the file more than 100 times"),
    "padded-aliases.yaml": (GOLDEN, lambda: "#" * 20 * MIB + "\n" + laughs(30), "by more than 128 MiB"),
    "cell.csv": (DECISION, lambda: "text,label\n" + "a" * (limits.FIELD_CHARS + 1), "2: a cell is longer"),
    "columns.csv": (DECISION, lambda: "text,label," + ",".join(map(str, range(50_000))), "1,000 columns"),
    "labels.csv": (DECISION, lambda: "text,label" + "".join(f"\na,{n}" * 2 for n in range(10_001)), "10,000 labels"),
    "repeats.jsonl": (GOLDEN, lambda: golden('"regex": "((a{999}){999}){999}"'), "over 10,000 characters"),
    "pattern.jsonl": (
        GRADE.format("'a' * 80 + '!'"),
        lambda: golden('"regex": "^(a|aa)+$"'),
        "GraderError .* past 1 s",
    ),
    "schema.jsonl": (GRADE.format("'[1]'"), doubling_schema, "GraderError the JSON Schema ran past 1 s"),
    "deep-output.jsonl": (GRADE.format("'[' * 10**6"), lambda: golden('"json_fields": "a"'), "GraderError .* nested"),
    "open-fence.jsonl": (GRADE.format("'```json' + 'a' * 10**6"), lambda: golden('"json_fields": "a"'), "not JSON"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit(tmp_path, name):
    code, text, message = PAST_A_LIMIT[name]
    (tmp_path / name).write_text(text())
    assert re.search(message, capped(code, tmp_path / name))


@pytest.mark.parametrize(
    ("code", "name", "limit"), [(DECISION, "c.csv", 512), (GOLDEN, "c.yaml", 512), (MATRIX, "m", 1)]
)
def test_a_huge_file_is_not_read(tmp_path, code, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit * MIB + 1)
    assert f"{name}: larger than the limit of {limit} MiB" in capped(code, tmp_path / name)


def test_an_endless_pipe():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
        assert "larger than the limit of 512 MiB" in capped(GOLDEN, "/dev/stdin", 1000, writer.stdout)


@pytest.mark.slow
@pytest.mark.sampled
def test_too_many_cases(tmp_path):
    (tmp_path / "c.csv").write_text("text,label\n" + "a,x\n" * (limits.CASES_PER_SUITE + 1))
    assert "c.csv:1000002: more than the limit of 1,000,000 cases" in capped(DECISION, tmp_path / "c.csv")


def test_a_large_file_within_the_limits_is_read(tmp_path):
    (tmp_path / "c.csv").write_text("text,label\n" + "".join(f"ticket {n},team {n % 200}\n" for n in range(100_000)))
    assert capped(DECISION, tmp_path / "c.csv") == "100000\n"


@pytest.mark.parametrize(
    ("body", "headers", "message"),
    [
        (lambda: b" " * (limits.RESPONSE_BYTES + 1), {}, "response larger than 16 MiB"),
        (lambda: gzip.compress(b" " * MIB) * 2000, {"content-encoding": "gzip"}, "not JSON"),  # never unpacked
        (lambda: b"[" * MIB, {}, "not JSON"),
    ],
    ids=["huge", "compressed", "nested"],
)
def test_a_response_past_a_limit(body, headers, message):
    with scripted(lambda request: (200, body(), headers)) as server:
        assert message in capped(ASK, server.url)


class Endless(BaseHTTPRequestHandler):
    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while True:
                self.wfile.write(b" " * MIB)


def test_an_endless_response():
    with HTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "response larger than 16 MiB" in capped(ASK, f"http://127.0.0.1:{server.server_port}")
