import re
from dataclasses import replace

import pytest

from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings
from tests.support.command import gates, read_json
from tests.support.scripted import own_matrix, says_yes, scripted


@pytest.fixture
def matrix(tmp_path):
    return own_matrix(tmp_path, cases=300, runs=3)


@pytest.fixture
def server(matrix):
    with running(key_for(str(matrix)), Settings(speed=0)) as server:
        yield server


@pytest.fixture
def run(command, matrix, server):
    def call(name, *flags):
        return command("run", "--tier=T1", "--matrix", matrix, f"--target=a={server.url}", "--out-dir", name, *flags)

    return call


@pytest.mark.slow
def test_a_pinned_reference_gates_a_single_target(command, run, server, tmp_path, bucket):
    assert run("good").verdicts == {"a": "REVIEW"}  # nothing to compare it with yet
    assert command("reference", "good", "--out", f"{bucket}/pinned.json").code == 0
    pinned = f"--reference={bucket}/pinned.json"
    assert run("same", pinned).verdicts == {"a": "PASS"}
    planned = float(re.search(r"a drop of ([\d.]+) points", run("none", pinned, "--plan").out)[1])
    found = read_json("same/summary.json")["changes"]["a"]["accuracy"]
    assert planned == pytest.approx(100 * found["detectable_drop"], rel=0.25)

    server.settings = replace(server.settings, broken=8)
    assert run("worse", pinned).code == run("worse-quick", pinned, "--quick").code == 1
    assert gates("worse", "a")["accuracy"]["detail"].startswith("Worse than the reference beyond chance")
    summary = read_json("worse/summary.json")
    assert command("report", "worse").code == 1 and read_json("worse/summary.json") == summary

    for runs, cause in ((["worse"], "failed"), (["worse-quick"], "--quick"), (["good", "good"], "twice")):
        refusal = command("reference", *runs, "--out", "bad.json")
        assert refusal.code == 2 and cause in refusal.err
    (tmp_path / "items.jsonl").write_text((tmp_path / "items.jsonl").read_text().replace("Is it so?", "Is it?"))
    refusal = run("reworded", pinned)
    assert refusal.code == 2 and "other cases or wording" in refusal.err


def test_a_partial_or_broken_run_cannot_become_a_reference(command, run, server):
    run("partial", "--skip", "health")
    server.settings = replace(server.settings, api_key="other")
    run("broken")
    assert "partial" in command("reference", "partial", "--out", "r.json").err
    assert "items failed" in command("reference", "broken", "--out", "r.json").err


def test_quick_repeats_only_the_cases_that_differ(command, tmp_path):
    def wrong_on_three(request):
        wrong = request.method == "POST" and request.json["state"]["n"] < 3
        return (200, {"answers": {"q": {"noul": 0.1}}}) if wrong else says_yes(request)

    with scripted(says_yes) as old, scripted(wrong_on_three) as new, scripted(says_yes) as same:
        targets = [f"--target=old={old.url}", f"--target=new={new.url}", f"--target=same={same.url}", "--baseline=old"]
        command("run", "--tier=T1", "--matrix", own_matrix(tmp_path, 200, 3), "--out-dir=run", "--quick", *targets)
    assert [len(server.posts) for server in (old, new, same)] == [206, 206, 200]
    summary = read_json("run/summary.json")
    assert summary["overall"]["same"] == "PASS" and summary["overall_by_rule_v2"] is None
    assert set(summary["noise_floor"].values()) == {None}
    assert [(run["n"], run["correct"]) for run in summary["suites"]["items"]["new"]["runs"]] == [(200, 197)]


@pytest.mark.slow
@pytest.mark.sampled
def test_the_plan_counts_the_requests_that_are_sent(command):
    with running(key_for("builtin"), Settings(speed=0)) as server:
        suites = ["--only", "contract", "builtin_wide", "probes", "builtin_chat", "latency", "--latency-n=2"]
        call = ["run", "--tier=T1", "--matrix=builtin", f"--target=a={server.url}", *suites]
        planned = command(*call, "--plan").out
        command(*call)
    assert f"in all: {server.requests:,} requests" in planned
