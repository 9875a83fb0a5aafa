"""`diff`, `request`, the files for CI and the Python interface, on text that is hard to show."""

import asyncio
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from dgem_matrix.errors import InputError
from dgem_matrix.flows.api import load_run, run_tier
from tests.support.scripted import own_matrix, says_yes, scripted

HOSTILE = "</script><b>|x|\x1b[31m\x00\n# '\"$(touch made) ]]> \ufffe"
TOKEN = "a-token-of-some-length"


def damaged(request):
    """Wrong on cases 0 to 14, and refuses case 15."""
    number = request.json["state"]["n"] if request.method == "POST" else None
    if number == 15:
        return 422, {"error": HOSTILE}
    if number in range(15):
        return 200, {"answers": {"q": {"type": "noul", "noul": 0.2}}}
    return says_yes(request)


@pytest.fixture(scope="module")
def run(prefect_api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    matrix, file = own_matrix(folder, cases=60), folder / "items.jsonl"
    cases = [json.loads(line) for line in file.read_text().splitlines()]
    for number, case in enumerate(cases):
        case |= {"subset": HOSTILE if number < 20 else "plain", "state": {"n": number, "text": HOSTILE}}
    file.write_text("\n".join(map(json.dumps, cases)))
    with scripted(says_yes) as old, scripted(damaged) as new, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DGEM_MATRIX_TOKEN", TOKEN)
        result = run_tier("T1", {"old": old.url, "new": new.url}, baseline="old", matrix=matrix, out_dir=folder / "run")
        yield SimpleNamespace(result=result, path=folder / "run", new=new, matrix=matrix)


def is_printable(text):
    return text.replace("\n", "").isprintable()


def test_diff_lists_the_worst_cases_with_every_repeat(run, offline_command):
    out = offline_command("diff", run.path, "--limit", 2).out
    assert "15 broken" in out and "1 unanswered" in out and "14 more" in out
    assert "old  ✓ yes 0.90   ✓ yes 0.90\n    new  ✗ no 0.80   ✗ no 0.80" in out
    assert is_printable(out) and "</script><b>|x|\\x1b[31m" in out


def test_diff_filters(run, offline_command):
    out = offline_command("diff", run.path, "--kind", "unanswered").out
    assert "UNANSWERED  c15" in out and "BROKEN" not in out
    assert offline_command("diff", run.path, "--subset", "plain").out == "No case changed.\n"
    assert offline_command("diff", run.path, "--suite", "item").code == 2


def test_a_printed_request_is_the_one_that_was_sent(run, offline_command):
    sent = next(post.json for post in run.new.posts if post.json["state"]["n"] == 3)
    assert json.loads(offline_command("request", run.path, "c3").out) == sent
    script = offline_command("request", run.path, "c3", "--curl").out
    assert is_printable(script) and TOKEN not in script and "127.0.0.1" not in script
    env = os.environ | {"URL": run.new.url, "TOKEN": "another"}
    answer = subprocess.run(["sh"], input=script, env=env, text=True, capture_output=True, check=True).stdout
    assert json.loads(answer)["answers"]["q"]["noul"] == 0.2
    assert (run.new.posts[-1].json, run.new.posts[-1].headers["authorization"]) == (sent, "Bearer another")
    assert not Path("made").exists()
    assert "no case 'c333'" in offline_command("request", run.path, "c333").err


def test_junit_has_a_test_for_each_gate(run):
    (suite,) = ElementTree.parse(run.path / "junit.xml").getroot()
    failed = {test.get("name"): test.find("failure") for test in suite if test.find("failure") is not None}
    assert (len(suite), suite.get("failures")) == (run.result.gates.filter(target="new").height, str(len(failed)))
    assert set(failed) == set(run.result.gates.filter(verdict="FAIL")["gate"])
    assert "</script><b>|x|" in failed["items"].get("message")


@pytest.mark.parametrize("name", ["comment.md", "report.md"])
def test_markup_stays_text_in_markdown(run, name):
    from markdown_it import MarkdownIt

    text = (run.path / name).read_text()
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert is_printable(text) and "<b>" not in html and "&lt;/script&gt;&lt;b&gt;|x|" in html


def test_a_run_loads_as_frames(run):
    loaded = load_run(run.path)
    assert loaded.overall == run.result.overall == {"new": "FAIL"}
    assert loaded.answers.height == 2 * 2 * 60
    assert loaded.answers.filter(target="new")["accurate"].sum() == 2 * 44
    assert set(loaded.changed.filter(kind="broken")["case"]) == {f"c{number}" for number in range(15)}


def test_python_refuses_what_the_command_refuses(run):
    with pytest.raises(InputError, match=r"basline.*baseline"):
        run_tier("T1", {"new": run.new.url}, basline="new", matrix=run.matrix)


def test_a_tier_runs_inside_an_event_loop(run, tmp_path):
    async def notebook():
        return run_tier("T1", {"new": run.new.url}, matrix=run.matrix, out_dir=tmp_path)

    assert asyncio.run(notebook()).overall == {"new": "REVIEW"}
