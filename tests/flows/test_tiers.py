"""Whole tiers of the published matrices, and each gate tripped by its own fault in the stand-in."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pytest

from dgem_matrix.engine.loader import load_matrix
from dgem_matrix.standin.key import key_for
from dgem_matrix.standin.server import running
from dgem_matrix.standin.settings import Settings
from tests.support.command import COMMAND, SAMPLES, gates, read_json
from tests.support.data import data_folder
from tests.support.scripted import own_matrix, says_yes, scripted


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    real = os.environ.get("DGEM_MATRIX_TEST_DATA")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DGEM_MATRIX_DATA", str(data_folder(tmp_path_factory.mktemp("data"), real and Path(real))))
        yield key_for("v2")


@pytest.fixture
def run(command, data):
    """A healthy baseline against a candidate with the given faults; returns the candidate's verdicts."""

    def call(tier, *flags, baseline=True, speed=0, **faults):
        faulty = Settings(seed=2, **{"speed": speed * faults.pop("slower", 1)} | faults)
        with running(data, Settings(seed=1, speed=speed)) as old, running(data, faulty) as new:
            targets = ["--target", f"new={new.url}"]
            targets += ["--target", f"old={old.url}", "--baseline", "old"] * baseline
            call.result = command("run", "--matrix=v2", "--tier", tier, "--out-dir=run", *targets, *flags)
        jsonschema.validate(read_json("run/summary.json"), read_json(SAMPLES / "format-1/summary.schema.json"))
        return {name: gate["verdict"] for name, gate in gates("run", "new").items()}

    return call


@pytest.mark.slow
@pytest.mark.sampled
def test_a_healthy_stand_in_passes_t1(run):
    verdicts = run("T1", "--skip", "latency")
    assert set(verdicts.values()) == {"PASS", "INFO"} and run.result.code == 0
    assert set(load_matrix("v2").tiers["T1"]) - {"latency"} < set(verdicts)
    noted = {"di_catchall_oos_rate", "rag_dev_yes_bias", "gate_mixed_noul_coupling", "di_confidence_cap"}
    assert noted | {"di_probe_noul_criteria", "di_probe_wide_catchall_151"} < set(verdicts)
    assert len(read_json("run/summary.json")["di_probes"]["new"]) == 12


@pytest.mark.slow
@pytest.mark.sampled
def test_the_suites_of_t2_alone(run):
    verdicts = run("T2", "--confirm", "--only", "typed", "bbox", "decision_index", "di_kit_compat")
    assert [verdicts[name] for name in ("typed", "bbox", "decision_index")] == ["PASS", "INFO", "INFO"]
    summary = read_json("run/summary.json")
    assert 0.2 < summary["summary_only"]["bbox"]["new"]["mean_expectation_iou"] <= 1
    assert 50 < summary["summary_only"]["decision_index"]["old"]["headline_decision_index"] <= 100
    assert 0 < summary["suites"]["typed"]["new"]["case_exact"] < summary["suites"]["typed"]["new"]["accuracy"]


@pytest.mark.parametrize(
    ("gate", "verdict", "flags", "faults"),
    [
        ("health", "FAIL", ["--only", "health", "--health-wait", "0"], {"cold_start": 60}),
        ("contract", "FAIL", ["--only", "contract"], {"garble": True}),
        ("massive_spot", "FAIL", ["--only", "massive_spot"], {"broken": 50, "only": "th"}),
        ("di_wide", "FAIL", ["--only", "di_wide"], {"broken": 25}),
        ("di_wide", "FAIL", ["--only", "di_wide"], {"broken": 25, "baseline": False}),
        ("coverage", "REVIEW", ["--only", "massive_spot"], {"refuse": 0.1}),
        ("coverage", "REVIEW", ["--only", "massive_spot"], {"refuse": 0.1, "generation": "0.3", "baseline": False}),
        ("order", "REVIEW", ["--only", "order"], {"order_bias": 1.5}),
        ("di_probes", "FAIL", ["--only", "di_probes"], {"context_tokens": 400}),
        ("latency", "FAIL", ["--only", "latency", "--latency-n", "5"], {"errors": 0.05}),
        ("latency", "FAIL", ["--only", "latency", "--latency-n", "5"], {"speed": 0.02, "slower": 15}),
    ],
)
def test_each_gate_trips_on_its_fault(run, monkeypatch, gate, verdict, flags, faults):
    monkeypatch.setattr("dgem_matrix.suites.latency.THROUGHPUT_REQUESTS", 32)
    assert run("T2", "--confirm", *flags, **faults)[gate] == verdict


def test_ranges_are_exact_only_for_dgem_s_own_requests(run):
    verdicts = run("T1", "--only", "di_wide", "gate_mixed_noul", baseline=False, coupling=1, only="gate_mixed_noul")
    found = gates("run", "new")
    assert (verdicts["di_wide"], verdicts["gate_mixed_noul"]) == ("PASS", "INFO")
    widened = "0.779–0.953" if os.environ.get("DGEM_MATRIX_TEST_DATA") else "0.720–1.000"  # the sample is smaller
    assert f"reference {widened}" in found["di_wide"]["detail"] and "indicative" in found["di_wide"]["detail"]


@pytest.mark.slow
def test_tc_compares_competitors_and_gives_them_no_verdict(run, data, tmp_path, monkeypatch):
    profile = {"schema": "dgem.competitor/v1", "serving": {"model_field": "rival-2b", "concurrency_safe": False}}
    (tmp_path / "benchmarks/competitors").mkdir(parents=True)
    (tmp_path / "benchmarks/competitors/rival.json").write_text(json.dumps(profile))
    monkeypatch.setenv("DGEM_MATRIX_TOKEN", "only-for-dgem")
    with running(data, Settings(speed=0, accuracy_drop=30)) as weak, scripted(says_yes) as plain:
        rivals = ["--competitor", f"weak={weak.url}#max_options=26", "--competitor", f"plain={plain.url}#profile=rival"]
        run("TC", "--skip", "latency", *rivals)
    summary = read_json("run/summary.json")
    assert summary["overall"] == {"new": "PASS"}
    spot = summary["competitors"]["weak"]["massive_spot"]
    assert spot["ref"] == "old" and spot["only_ref"] > spot["only_competitor"] and spot["mcnemar_p"] < 0.01
    assert summary["competitors"]["plain"]["gate_coupling"] == [51, 51, 51]
    assert {(r.path, r.json["model"], r.headers["authorization"]) for r in plain.seen} == {
        ("/v1/systemone", "rival-2b", None)
    }
    assert not any({"samples", "seed", "layout"} & set(request.json) for request in plain.seen)


def test_t_cal_needs_only_the_receipts(run, real_data):
    from dgem_matrix.flows.calibration import t_cal

    run("T0", "--only", "massive_spot", temperature=0.4)
    rows = {row["target"]: row for row in t_cal("run")}
    assert min(rows["new"]["temperatures"]) > max(rows["old"]["temperatures"])
    assert rows["new"]["nll_heldout"] < rows["new"]["nll_raw"]


def test_the_t2_flow_itself_refuses_without_confirm(prefect_api, tmp_path, monkeypatch):
    import asyncio

    from dgem_matrix.flows.tiers import t2

    monkeypatch.setenv("MATRIX_TARGETS", "a=http://127.0.0.1:9")
    state = asyncio.run(t2(["a"], matrix=str(own_matrix(tmp_path, tiers={"T2": ["items"]})), return_state=True))
    assert state.name == "Refused" and "confirm" in state.message


PEAK = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); print(resource.getrusage(-1).ru_maxrss)"


@pytest.mark.slow
@pytest.mark.parametrize("matrix", ["v2", "builtin"])
@pytest.mark.sampled
def test_a_whole_t2_on_two_targets_stays_under_a_gibibyte(command, data, matrix):
    from dgem_matrix.standin.subprocesses import running_in_subprocess

    with ExitStack() as stack:
        urls = stack.enter_context(
            running_in_subprocess(matrix, {"old": Settings(speed=0), "new": Settings(seed=1, speed=0)})
        )
        targets = [f"--target={name}={url}" for name, url in urls.items()]
        call = [COMMAND, "run", "--matrix", matrix, "--tier=T2", "--confirm", "--out-dir=run", "--baseline=old"]
        peak_kib = int(subprocess.check_output([sys.executable, "-c", PEAK, *call, *targets]))
    print(f"peak {peak_kib / 1024:.0f} MiB")
    verdicts = {name: gate["verdict"] for name, gate in gates("run", "new").items()}
    assert set(load_matrix(matrix).tiers["T2"]) < set(verdicts) and peak_kib < 1024**2
    # Without delays, a stand-in's latency is only the machine's noise.
    assert {verdict for name, verdict in verdicts.items() if name != "latency"} == {"PASS", "INFO"}
