"""One machine: record, upgrade, compare."""

import json
import re
import sys
from pathlib import Path

import pytest

from dgem_matrix.flows import api
from tests.support.chat import adds, chat_server, last_message, sums, write_lines
from tests.support.command import gates, read_json
from tests.support.pages import visible_text
from tests.support.scripted import scripted


@pytest.fixture
def good():
    with scripted(chat_server(adds)) as server:
        yield server


@pytest.fixture
def bad():
    with scripted(chat_server(lambda request: "no idea")) as server:
        yield server


@pytest.fixture
def monday(command, good):
    result = command("record", good.url, "--cases", write_lines(sums()), "--out-dir=monday", "--parameter=seed=7")
    assert (result.code, result.verdicts, len(good.posts)) == (0, {}, 90)
    good.seen.clear()


def test_a_recording_brings_its_cases_and_settings(command, monday, good, bad):
    Path("cases.jsonl").unlink()
    assert command("compare", "monday", good.url).verdicts == {"new": "PASS"}
    assert {(request.json["seed"], request.json["model"]) for request in good.posts} == {(7, "m")}
    result = command("compare", "monday", bad.url, "--out-dir=run")
    assert (result.code, result.verdicts) == (1, {"new": "FAIL"})
    assert re.search(r"input: 0 \+ 1\n +old +✓✓✓ '1'\n +new +✗✗✗ 'no idea'", command("diff", "run").out)


def test_two_recordings_compare_with_no_request_under_a_mended_label(command, good, bad):
    wrong = [case | {"equals": "no idea"} for case in sums()]
    for name, server in {"monday": good, "tuesday": bad}.items():
        command("record", server.url, "--cases", write_lines(wrong), f"--out-dir={name}")
        server.seen.clear()
    assert command("compare", "monday", "tuesday").verdicts != {"new": "FAIL"}
    assert command("compare", "monday", "tuesday", "--cases", write_lines(sums())).verdicts == {"new": "FAIL"}
    assert good.seen == bad.seen == []


def test_changed_cases_are_left_out_and_counted(command, monday, good):
    cases = sums(31)[1:]
    cases[0]["input"] = "Please: 1 + 1"
    result = command("compare", "monday", good.url, "--cases", write_lines(cases), "--out-dir=run")
    assert result.verdicts == {"new": "PASS"} and "on 28 case" in result.err
    assert "1 added, 1 removed, 1 reworded" in gates("run", "new")["pairing"]["detail"]
    assert command("compare", "monday", good.url, "--cases", write_lines(sums(40))).verdicts == {"new": "REVIEW"}
    good.seen.clear()
    refused = command("compare", "monday", good.url, "--cases", write_lines(sums(70)))
    assert refused.code == 2 and "40 of 70 do not pair" in refused.err and not good.seen


def test_a_recording_with_gaps_is_mended_by_resume(command):
    with scripted(chat_server(lambda r: (500, {}) if last_message(r) == "3 + 1" else adds(r))) as server:
        call = ("record", server.url, "--cases", write_lines(sums()), "--out-dir=monday")
        assert command(*call).code == 1
        server.script, server.seen = chat_server(adds), []
        assert command(*call, "--resume").code == 0 and len(server.posts) == 3


def test_a_run_directory_is_a_reference_and_a_failed_run_can_be_accepted(command, monday, bad):
    call = ("run", "--cases=cases.jsonl", f"--target=prod={bad.url}#protocol=openai")
    assert command(*call, "--reference=monday", "--out-dir=run").verdicts == {"prod": "FAIL"}
    assert command("reference", "run", "--out=pinned.json").code == 2
    assert command("reference", "run", "--out=pinned.json", "--accept=a new house style").code == 0
    command(*call, "--reference=pinned.json", "--out-dir=later")
    assert re.search(r"accepted on 20\d\d-\d\d-\d\d: a new house style", Path("later/report.md").read_text())


def test_two_prompts_on_one_endpoint_get_a_verdict(command):
    with scripted(chat_server(lambda r: "?" if "French" in str(r.json["messages"]) else adds(r))) as server:
        models = {"plain": {"url": server.url}, "french": {"url": server.url, "system": "In French."}}
        Path("models.json").write_text(json.dumps({"prompt": "Sum: {input}", "models": models}))
        result = command("compare", "plain", "french", "--config=models.json", "--cases", write_lines(sums()))
    assert result.verdicts == {"french": "FAIL"} and all(last_message(r).startswith("Sum: ") for r in server.posts)


def test_a_function_is_a_target_of_run(command, monkeypatch, good):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_model.py").write_text("def ask(model, messages, parameters):\n    return parameters['say']\n")
    targets = (f"--target=old={good.url}#protocol=openai", "--target=new=my_model:ask")
    result = command("run", "--cases", write_lines(sums()), *targets, "--baseline=old", "--parameter=say=x")
    assert result.verdicts == {"new": "FAIL"}


def test_the_python_interface_takes_cases_as_a_list(command, good, bad):
    recorded = api.record(good.url, sums(), trials=1)
    assert recorded.overall == {} and recorded.answers["accurate"].all()
    assert api.compare(recorded.directory, bad.url).overall == {"new": "FAIL"}
    grid = api.sweep({"a": good.url, "b": bad.url}, sums(2), trials=1)
    assert grid.rows() == [("c0", "1", "0", "fragile"), ("c1", "1", "0", "fragile")]


@pytest.mark.parametrize("cases", [["--cases=cases.jsonl"], ["--matrix=builtin", "--tier=T0"]])
def test_a_run_on_chat_targets_says_nothing_of_dgem(command, bad, cases):
    write_lines(sums())
    call = ("compare", bad.url, bad.url, *cases, "--out-dir=run")
    said = [(result := command(*call, "--plan")).out, (result := command(*call)).out, result.err]
    said += [command("diff", "run").out, visible_text(Path("run/report.html").read_text())]
    said += [Path("run", name).read_text() for name in ("report.md", "comment.md", "junit.xml")]
    text = re.sub(r"dgem[-.]matrix", "", "\n".join(said))
    assert re.findall(r"(?i).{,30}(?:dgem|noul|systemone|T-cal|rule v2).{,30}", text) == []
    assert read_json("run/summary.json")["overall"]
