"""A bad call exits 2 before any request."""

import pytest

from tests.support.scripted import own_matrix, says_yes, scripted


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tier", "T7"], "no tier 'T7'"),
        (["--baseline", "b"], "--baseline takes the name of a target: a"),
        (["--baseline", "a"], "no other target"),
        (["--target", "A=http://127.0.0.1:9"], "same name"),
        (["--workers", "0"], "--workers"),
        (["--latency-n", "many"], "--latency-n"),
        (["--label", "../up"], "--label"),
        (["--only", "itms"], "did you mean 'items'"),
        (["--matrix", "v9"], "no matrix 'v9'"),
        (["--matrix", "v2", "--tier", "T2"], "--confirm"),
        (["--matrix", "v2", "--tier", "T0"], "dgem-matrix fetch"),
        (["--token=hunter2"], "unknown flag --token"),
    ],
)
def test_a_bad_call(offline_command, tmp_path, flags, cause):
    with scripted(says_yes) as server:
        call = ["--matrix", own_matrix(tmp_path), "run", "--tier", "T1", "--target", f"a={server.url}", *flags]
        result = offline_command(*call)
    assert (result.code, server.seen) == (2, [])
    assert cause in result.err and "hunter2" not in result.err
    assert not (tmp_path / "benchmarks").exists()


def test_no_target(offline_command):
    assert "MATRIX_TARGETS" in offline_command("run", "--tier", "T0").err


def test_list(offline_command):
    lines = offline_command("list").out.splitlines()
    assert lines[0] == "T0: health, contract, calibration, massive_spot"
    assert lines[2].startswith("T2 (needs --confirm): health")
    assert next(line for line in lines if line.startswith("xnli")).split()[:3] == ["xnli", "systemone", "frozen"]


def test_plan_sends_nothing(offline_command, tmp_path, monkeypatch):
    with scripted(says_yes) as server:
        monkeypatch.setenv("MATRIX_TARGETS", f"a={server.url}, b={server.url}#protocol=systemone")
        result = offline_command("run", "--matrix", own_matrix(tmp_path), "--tier", "t1", "--plan")
    assert (result.code, server.seen) == (0, [])
    assert "20 cases" in result.out and "the protocol systemone cannot run it" in result.out
