"""Help, schemas, progress and Ctrl-C."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from dgem_matrix.cli import progress
from dgem_matrix.cli.files import schema_text
from dgem_matrix.cli.main import COMMANDS, make_parser
from dgem_matrix.engine.loader import PUBLISHED
from tests.support.command import COMMAND, read_json, start
from tests.support.scripted import Stalling, own_matrix, says_yes, scripted

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example_that_the_command_takes(offline_command, name):
    lines = offline_command(name, "--help").out.splitlines()
    program, *words = shlex.split(lines[lines.index("example:") + 1])
    assert (program, words[0]) == ("dgem-matrix", name) and make_parser(words).parse_args(words).execute


@pytest.mark.parametrize("name", ["matrix", "case", "golden-case", "models", "ledger", "summary"])
def test_each_schema_is_one(offline_command, name):
    printed = json.loads(offline_command("schema", name).out)
    jsonschema.Draft202012Validator.check_schema(printed)
    assert not jsonschema.Draft202012Validator(printed).is_valid({"misspelt": 1})


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("matrix", PUBLISHED.values()),
        ("case", [EXAMPLES / "tickets/tickets.jsonl"]),
        ("golden-case", [EXAMPLES / "sweep/cases.jsonl"]),
    ],
)
def test_the_schemas_accept_our_own_files(name, files):
    validator = jsonschema.Draft202012Validator(json.loads(schema_text(name)))
    for file in files:
        for text in file.read_text().splitlines() if file.suffix == ".jsonl" else [file.read_text()]:
            assert list(validator.iter_errors(json.loads(text))) == []


def slowly(request):
    time.sleep(0.05)
    return says_yes(request)


def test_without_a_terminal_progress_is_plain_lines(command, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.1)
    with scripted(slowly) as server:
        err = command("run", "--tier=T1", f"--matrix={own_matrix(tmp_path, cases=100)}", f"--target=a={server.url}").err
    assert any(
        line.startswith("progress: a ") and re.search(r" s left, \d+ in flight$", line) for line in err.splitlines()
    )
    assert "\x1b" not in err and "\r" not in err and "prefect" not in err.lower()


@pytest.mark.slow
@pytest.mark.sampled
def test_a_terminal_gets_a_bar_for_each_target(command, tmp_path):
    reader, terminal = pty.openpty()
    shown = b""
    with scripted(slowly) as server:
        call = [COMMAND, "run", "--tier=T1", f"--matrix={own_matrix(tmp_path)}", f"--target=canary={server.url}"]
        with subprocess.Popen(call, stderr=terminal, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
            os.close(terminal)
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert b"100%" in shown and "━" in shown.decode() and b"event=" not in shown


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
@pytest.mark.sampled
def test_an_interruption_prints_the_command_that_resumes(command, tmp_path, interruption):
    stalling = Stalling(says_yes, 100)
    with scripted(stalling) as server:
        call = ["run", "--tier", "T1", "--matrix", own_matrix(tmp_path, cases=100), "--target", f"a={server.url}"]
        with start(*call) as process:
            assert stalling.halfway.wait(60)
            process.send_signal(interruption)
            err = process.communicate(timeout=60)[1]
        stalling.go_on.set()
        assert process.returncode == 130 and "Traceback" not in err and "127.0.0.1" not in err
        words = shlex.split(err.splitlines()[-1].replace("<self-hosted:a>", server.url))
        assert words[-1] == "--resume" and command(*words[1:]).code == 0
    assert len(server.posts) <= 208
    assert read_json(Path(words[-2], "summary.json"))["overall"] == {"a": "REVIEW"}


def test_init_writes_a_matrix_and_replaces_nothing(offline_command):
    Path("my: data.csv").write_text("Text;Label\n" + "".join(f"ticket {n};team {n % 30}\n" for n in range(60)))
    result = offline_command("init", "my: data.csv", "--question", 'Who: "takes" it? #1', "--out", "sub/m.yaml")
    assert result.code == 0 and "60 cases; the text is 'text' and the label is 'label', with 30 labels" in result.out
    plan = offline_command(
        "run", "--matrix", "sub/m.yaml", "--tier", "T1", "--target", "a=http://127.0.0.1:9", "--plan"
    )
    assert "60 cases x 3, 360 requests" in plan.out  # 30 options are asked in two rounds
    assert "exists" in offline_command("init", "my: data.csv", "--out", "sub/m.yaml").err
