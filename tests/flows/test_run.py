"""Whole runs through the command, on a real Prefect server."""

import threading
import time
from collections import Counter
from itertools import groupby

import pytest

from tests.support.command import gates, read_json
from tests.support.scripted import HEALTHY, own_matrix, says_yes, scripted


@pytest.fixture
def pair(command, tmp_path):
    """Runs a healthy baseline against a candidate's script."""

    def run(script, *flags, baseline=says_yes, **matrix):
        with scripted(baseline) as old, scripted(script) as new:
            targets = ["--target", f"old={old.url}", "--target", f"new={new.url}", "--baseline", "old"]
            call = ["--tier", "T1", "--matrix", own_matrix(tmp_path, **matrix), "--out-dir", "run", *targets]
            result = command("run", *call, *flags)
        result.old, result.new = old, new
        return result

    return run


def on_posts(answer):
    return lambda request: answer(request) if request.method == "POST" else says_yes(request)


def test_a_run_and_its_events(pair, command):
    result = pair(says_yes, "--log-json", "--note", "hello")
    assert result.code == 0 and result.verdicts == {"new": "PASS"}
    kinds = [kind for kind, _ in groupby(event["matrix_event"] for event in result.events)]
    assert kinds == [f"dgem.matrix.{name}" for name in ("start", "suite", "gate", "done")]
    assert list(result.events[0]) == ["matrix_event", "run_id", "tier", "targets", "suites"]
    assert list(result.events[1])[2:] == ["suite", "target", "run", "perm", "seconds", "status"]
    assert result.events[-1]["overall"] == '{"new": "PASS"}'
    manifest = read_json("run/manifest.json")
    assert (manifest["notes"], len(manifest["receipts"])) == ("hello", 6)
    assert manifest["matrix"]["targets"][0]["health"]["revision"] == "abc"
    summary = read_json("run/summary.json")
    assert command("report", "run").code == 0 and read_json("run/summary.json") == summary


def test_repeats_are_real(pair):
    for label in ("first", "second"):
        result = pair(says_yes, "--out-dir", label, runs=3)
        for server in (result.old, result.new):
            assert Counter(request.json["state"]["n"] for request in server.posts) == dict.fromkeys(range(20), 3)


def test_a_regression_fails(pair):
    result = pair(on_posts(lambda request: (200, {"answers": {"q": {"noul": 0.1}}})))
    assert result.code == 1 and gates("run", "new")["items"]["verdict"] == "FAIL"


@pytest.mark.parametrize(("answer", "cause"), [((401, {"error": "who?"}), "401"), (None, "in a row failed")])
def test_a_target_that_dies_fails_with_the_cause(pair, answer, cause):
    result = pair(on_posts(lambda request: answer), "--log-json", cases=500)
    gate = gates("run", "new")["items"]
    assert (result.code, gate["verdict"]) == (1, "FAIL") and cause in gate["detail"]
    assert len(result.new.posts) < 100
    assert any(event.get("status") == "error" and ".py:" in event["where"] for event in result.events)


def test_a_broken_baseline_lets_no_candidate_pass(pair):
    result = pair(says_yes, "--fail-on", "review", baseline=lambda request: (500, {}))
    assert result.code == 1 and read_json("run/summary.json")["overall"]["new"] != "PASS"


def test_fail_fast_writes_no_report(pair, tmp_path):
    result = pair(on_posts(lambda request: (401, {})), "--fail-fast")
    assert result.code == 1 and "401" in result.err and not (tmp_path / "run/report.md").exists()


def test_a_step_is_retried_for_just_the_failed_requests(pair):
    failures = Counter()

    def flaky(request):
        failures[request.json["state"]["n"]] += 1
        return (500, {}) if request.json["state"]["n"] == 3 and failures[3] <= 8 else says_yes(request)

    assert pair(on_posts(flaky), runs=1).verdicts == {"new": "PASS"}
    assert failures == dict.fromkeys(range(20), 1) | {3: 9}


def test_errors_refusals_and_wrong_answers_stay_apart(pair):
    answers = {0: (500, {}), 1: (502, {"error": "upstream 400: maximum context length"}), 2: (422, {"detail": "no"})}
    pair(on_posts(lambda request: answers.get(request.json["state"]["n"]) or says_yes(request)), runs=1)
    block = read_json("run/summary.json")["suites"]["items"]["new"]
    assert (block["refusals"], block["accuracy"]) == ({"error": 1, "context": 1, "capacity": 1}, 1)
    assert gates("run", "new")["coverage"]["verdict"] == "REVIEW"


def test_health_waits_for_a_server_that_is_loading(pair):
    probes = []

    def loading(request):
        probes.append(request.path)
        return (200, HEALTHY | {"vllm_ready": False}) if len(probes) < 4 else says_yes(request)

    assert pair(loading).code == 0 and probes[:4] == ["/health"] * 4


def test_a_server_that_never_loads_is_not_asked(pair):
    result = pair(lambda request: (200, HEALTHY | {"vllm_ready": False}), "--health-wait", "0.1")
    assert (result.code, result.new.posts) == (1, [])
    assert "still loading" in gates("run", "new")["health"]["detail"]


def test_a_version_that_changes_in_mid_run_fails(pair):
    versions = iter(["v1", "v2"])
    result = pair(lambda r: (200, HEALTHY | {"version": next(versions)}) if r.method == "GET" else says_yes(r))
    assert result.code == 1 and gates("run", "new")["version"]["verdict"] == "FAIL"


def test_targets_on_one_server_share_its_places(command, tmp_path):
    lock, flying = threading.Lock(), [0]

    def counting(request):
        with lock:
            flying.append(flying[-1] + 1)
        time.sleep(0.03)
        with lock:
            flying.append(flying[-1] - 1)
        return says_yes(request)

    with scripted(counting) as server:
        targets = ["--target", f"a={server.url}", "--target", f"b={server.url}/v1#layout=schema_first"]
        result = command("run", "--tier", "T1", "--matrix", own_matrix(tmp_path), *targets)
    assert max(flying) == 8
    assert sum(request.json.get("layout") == "schema_first" for request in server.posts) == 40
    assert result.verdicts == {"a": "REVIEW", "b": "REVIEW"}  # nothing to compare them with


def test_latency_runs_last_alone_and_in_turns(pair, monkeypatch):
    monkeypatch.setattr("dgem_matrix.suites.latency.THROUGHPUT_REQUESTS", 32)

    def anything(request):
        answer = {"noul": 1, "probabilities": {"billing": 1, "0": 1}}
        return 200, {"answers": dict.fromkeys(request.json["questions"], answer)}

    script = on_posts(anything)
    result = pair(script, "--latency-n", "6", baseline=script, suites=["latency", "items"])
    posts = sorted((r.at, name, "seed" in r.json) for name in ("old", "new") for r in getattr(result, name).posts)
    assert [timed for timed, _ in groupby(timed for *_, timed in posts)] == [False, True]
    assert len(list(groupby(name for _, name, timed in posts if timed))) > 50
    latency = read_json("run/latency__new__r1.json")
    assert list(latency["modes"]) == ["q1", "q5", "q10", "long_q1", "q5_s4"]
    assert [cell["ok"] for cell in latency["modes"].values()] == [6] * 5
    assert list(latency["sweep"]) == ["q1/w16", "q1/w32", "q5/w16", "q5/w32"]
