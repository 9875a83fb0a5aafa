"""The seam with the dgem binary and the Decision Index kit, on small executables that follow their documentation."""

import json
import time
from pathlib import Path

import pytest

from dgem_matrix.standin.key import AnswerKey
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings
from tests.support.command import SAMPLES, executable, gates, has_ended, read_json, start, stored_bytes
from tests.support.scripted import own_matrix

TOKEN = "tok-93be07c1"
SUITES = {
    "calibration": {"kind": "dgem", "args": ["bench-calibration"], "accuracy": True},
    "items": {"kind": "systemone", "file": "items.jsonl", "via": "adapter", "accuracy": True},
    "kit": {"kind": "kit_compat"},
}


@pytest.fixture
def call(command, tmp_path, monkeypatch):
    executable(tmp_path / "tools/dgem", (Path(__file__).parents[1] / "support/fake_dgem.py").read_text())
    monkeypatch.setenv("FAKE_DGEM_CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", TOKEN)
    monkeypatch.setenv("DGEM_URL", "http://127.0.0.1:9")
    own_matrix(tmp_path).write_text(json.dumps({"version": "m", "tiers": {"T1": list(SUITES)}, "suites": SUITES}))
    with running(AnswerKey(), Settings(speed=0, api_key=TOKEN)) as server:
        target = f"a={server.url}#layout=schema_first&catch_all=final"
        yield [
            "run",
            "--tier=T1",
            "--matrix=own.json",
            "--out-dir=run",
            "--dgem-repo",
            SAMPLES / "dgem",
            "--target",
            target,
        ]
        assert TOKEN.encode() not in (stored := stored_bytes("run")) and server.url[7:].encode() not in stored


def calls():
    return {call["command"][0]: call for call in map(json.loads, Path("calls").read_text().splitlines())}


def test_suites_go_through_the_binary(command, call):
    assert command(*call, "--dgem", "tools/dgem").code == 0
    bench, adapter = calls()["bench-calibration"], calls()["systemone"]
    assert (bench["w"], bench["k"], bench["cwd"]) == ("4", TOKEN, str(SAMPLES / "dgem"))
    assert (adapter["host"], adapter["prompt_layout"], adapter["catch_all"]) == ("127.0.0.1", "schema_first", "final")
    assert "DGEM_URL" not in bench["env"] and has_ended(adapter["pid"])
    assert read_json("run/calibration__a__r1.json")["target_url"] == "<self-hosted:a>/v1"
    assert set(read_json("run/manifest.json")["matrix"]["clients"].values()) == {"binary"}
    assert [suite["a"]["runs"][0]["n"] for suite in read_json("run/summary.json")["suites"].values()] == [7, 20]
    assert "dgem binary" in Path("run/report.md").read_text()


def test_without_the_binary_our_own_client_asks(command, call):
    assert command(*call).code == 0 and not Path("calls").exists()
    assert set(read_json("run/manifest.json")["matrix"]["clients"].values()) == {"own"}
    assert gates("run", "a")["kit"]["detail"].startswith("skipped")


def test_a_binary_that_crashes_fails_its_suites(command, call, monkeypatch):
    monkeypatch.setenv("FAKE_DGEM_FAULT", "crash")
    assert command(*call, "--dgem", "tools/dgem").code == 1
    assert "exited 3" in gates("run", "a")["calibration"]["detail"]
    assert "did not start: asking <self-hosted:a>/v1 with <TOKEN>" in gates("run", "a")["items"]["detail"]


def test_the_binary_does_not_outlive_a_killed_run(call):
    with start(*call, "--dgem", "tools/dgem", FAKE_DGEM_FAULT="hang") as process:
        while process.poll() is None and not (Path("calls").exists() and len(calls()) == 2):
            time.sleep(0.05)
        process.kill()
    assert [has_ended(child["pid"]) for child in calls().values()] == [True, True]


KIT = """
import json, os, sys, urllib.request
words = sys.argv
url = next(word[9:] for word in words if word.startswith("base_url=")) + "/v1/systemone"
with open(words[words.index("--out") + 1] + "/results.jsonl", "w") as results:
    for line in open(words[words.index("--rows") + 1]):
        key = {"authorization": "Bearer " + os.environ["DECISION_INDEX_API_KEY"]}
        try:
            json.load(urllib.request.urlopen(urllib.request.Request(url, line.encode(), key)))["answers"]["q"]["noul"]
            row = {"status": "ok"}
        except urllib.error.HTTPError as error:
            row = {"status": "unsupported" if error.code == 422 else "error", "error": error.read().decode()}
        print(json.dumps(row), file=results)
"""


@pytest.mark.parametrize(
    ("states", "verdict", "detail"),
    [
        (["short", "long " * 9000], "PASS", "ok 1, unsupported 1, error 0"),
        (["short", None], "FAIL", "ok 1, unsupported 0, error 1"),
        ([], "FAIL", "with 0 results"),
    ],
)
def test_the_kit(command, call, tmp_path, monkeypatch, states, verdict, detail):
    executable(tmp_path / "kit/.venv/bin/python", KIT)
    rows = [{"state": state, "questions": {"q": {"type": "noul" if state else "box"}}} for state in states]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    monkeypatch.setenv("DGEM_DI_KIT_DIR", "kit")
    monkeypatch.setenv("DGEM_DI_COMPAT_ROWS", "rows.jsonl")
    command(*call, "--only", "kit")
    gate = gates("run", "a")["kit"]
    assert gate["verdict"] == verdict and detail in gate["detail"]
