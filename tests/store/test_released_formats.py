"""What a release wrote opens in every later one. The samples are never regenerated; a new format gets a new folder."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from dgem_matrix.client.target import address_digest
from dgem_matrix.flows.api import load_run
from tests.support.command import SAMPLES, gates, read_json
from tests.support.scripted import HEALTHY, chat_reply, own_matrix, says_yes, scripted


def test_a_run_and_its_reference_of_format_1(offline_command, tmp_path):
    shutil.copytree(SAMPLES / "format-1/run", "run")
    assert offline_command("trends", "--source=run", "--out=trends").code == 0
    assert read_json("trends/trends.json")["runs"][0]["overall"] == {"prod": "FAIL"}
    run = load_run("run")
    assert (run.overall, run.answers.height, run.changed.height) == ({"prod": "FAIL"}, 48, 12)
    assert '{"n":3}' in offline_command("diff", "run").out
    call = ["--tier=T1", f"--matrix={own_matrix(tmp_path, cases=12)}", "--target=a=http://127.0.0.1:9", "--plan"]
    assert "would block a drop" in offline_command("run", *call, "--reference=run/reference.used.json").out


def test_a_ledger_of_format_1(offline_command):
    shutil.copytree(SAMPLES / "format-1/sweep", "sweep")
    assert "Never." in offline_command("report", "sweep").out
    assert Path("sweep/matrix.csv").read_text() == "case_id,a,b,class\nwindow,1,0,fragile\n"


def write_golden_matrix(needle="14 days", count=12):
    cases = ({"case_id": f"c{n}", "input": f"Window {n}?", "must_include": needle} for n in range(count))
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    suites = {"g": {"kind": "golden", "file": "cases.jsonl", "runs": 2}}
    Path("m.json").write_text(json.dumps({"version": "g-1", "tiers": {"T1": ["g"]}, "suites": suites}))


def answers(text):
    return lambda request: (200, {}) if request.method == "GET" else (200, chat_reply(text))


@pytest.mark.parametrize(("text", "verdict"), [("14 days.", "PASS"), ("Never.", "FAIL")])
def test_a_reference_without_text_pairs_on_its_stored_grades(command, text, verdict):
    write_golden_matrix()
    reference = SAMPLES / "format-1/golden-reference.json"
    with scripted(answers(text)) as server:
        target = f"--target=prod={server.url}#protocol=openai"
        result = command("run", "--matrix=m.json", "--tier=T1", target, f"--reference={reference}", "--out-dir=run")
    assert result.verdicts == {"prod": verdict} and "on its stored grades" in Path("run/report.md").read_text()


def test_a_run_of_format_1_is_a_recording_whose_text_is_graded_again(command):
    shutil.copytree(SAMPLES / "format-1/golden", "old")
    write_golden_matrix("within", count=13)
    with scripted(answers("14 days.")) as server:
        result = command("compare", "old", server.url, "--cases=cases.jsonl", "--out-dir=run")
    assert result.verdicts == {"new": "FAIL"} and "1 added" in gates("run", "new")["pairing"]["detail"]


def moved_to(server, file, salt):
    """The samples' server listened on another port."""
    digest = address_digest(server.url + "/v1" * (salt == "sweep"), salt)
    Path(file).write_text(re.sub(r'("address_digest": ?)"\w+"', rf'\1"{digest}"', Path(file).read_text()))


def test_a_killed_run_of_format_1_resumes(command, tmp_path):
    shutil.copytree(SAMPLES / "format-1/killed-run", "run")
    with scripted(says_yes) as server:
        moved_to(server, "run/manifest.json", read_json("run/manifest.json")["address_salt"])
        matrix = own_matrix(tmp_path, cases=12)
        command("run", f"--matrix={matrix}", "--tier=T1", f"--target=prod={server.url}", "--out-dir=run", "--resume")
    assert len(server.posts) == 24 - 17 and load_run("run").answers["accurate"].to_list() == [True] * 24


def test_a_killed_sweep_of_format_1_resumes(command):
    shutil.copytree(SAMPLES / "format-1/killed-sweep", "sweep")
    write_golden_matrix()
    with scripted(answers("14 days.")) as server:
        moved_to(server, "sweep/ledger.json", "sweep")
        call = ("--cases=cases.jsonl", "--trials=2", f"--target=a={server.url}", "--out-dir=sweep", "--resume")
        assert command("sweep", *call).code == 0
    assert len(server.posts) == 24 - 17 and Path("sweep/matrix.csv").read_text().count(",1,stable") == 12


@pytest.mark.parametrize(
    ("options", "count", "digest"),
    [
        ("", 219, "30aea9152e3b0ce1"),
        ("#protocol=systemone", 160, "a56854281752c391"),
        ("#protocol=openai&model=m", 200, "ecb0c5a4368935ba"),
    ],
)
def test_requests_are_those_that_released_references_were_made_with(command, options, count, digest):
    with scripted(lambda request: (200, HEALTHY if request.method == "GET" else {})) as server:
        command("run", "--matrix=builtin", "--tier=T0", f"--target=a={server.url}{options}", "--skip=latency")
    skipped = re.compile(rb"1 \+ 1 = 2|data:image")  # the handshake; and an image, whose bytes follow Pillow's version
    sent = sorted(
        {request.path.encode() + request.content for request in server.posts if not skipped.search(request.content)}
    )
    assert (len(sent), hashlib.sha256(b"\n".join(sent)).hexdigest()[:16]) == (count, digest)
