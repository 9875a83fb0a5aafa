"""Each v2 gate on both sides of its thresholds."""

import pytest

from tests.support.runs import ACCURACY, Run, row


def wrong(count, total=100):
    return ("-" * count).ljust(total, "+")


@pytest.mark.parametrize(
    ("new", "old", "verdict"),
    [
        # One run a side: the floor is 0.94, and at n = 100 the allowance is 0.0675.
        (wrong(7), wrong(0), "PASS"),  # p = 0.016
        (wrong(8), wrong(0), "REVIEW"),  # p = 0.008
        (wrong(12), wrong(0), "REVIEW"),
        (wrong(13), wrong(0), "FAIL"),
        (wrong(0), wrong(13), "FAIL"),  # v2 ignores direction
        (wrong(12).replace("-", "x"), wrong(12), "PASS"),
        (wrong(13).replace("-", "x"), wrong(13), "REVIEW"),
        # Identical repeats: the floor is 1, and the allowance 0.02.
        ([wrong(2)] * 2, [wrong(0)] * 2, "PASS"),
        ([wrong(3)] * 2, [wrong(0)] * 2, "REVIEW"),
        ([wrong(4)] * 2, [wrong(0)] * 2, "FAIL"),
        ("+r", "r+", "REVIEW"),
    ],
)
def test_against_a_baseline(tmp_path, new, old, verdict):
    assert Run(tmp_path).add("items", new=new, old=old).verdicts()["items"] == verdict


@pytest.mark.parametrize(
    ("basis", "header", "errors", "verdict"),
    [
        ("exact", {}, 0, "PASS"),
        ("exact", {}, 14, "PASS"),
        ("exact", {}, 15, "REVIEW"),
        ("exact", {}, 16, "REVIEW"),
        ("exact", {}, 17, "FAIL"),
        ("indicative", {}, 20, "PASS"),  # two standard errors below 0.86 is 0.7906
        ("indicative", {}, 21, "REVIEW"),
        ("indicative", {}, 23, "FAIL"),
        ("exact", {"unpinned_suites": ["items"]}, 17, "PASS"),
        ("binary", {"clients": {"items": "binary"}}, 17, "FAIL"),
        ("binary", {"clients": {"items": "own"}}, 17, "PASS"),
        ("reported", {}, 90, "INFO"),
    ],
)
def test_against_a_reference(tmp_path, basis, header, errors, verdict):
    run = Run(tmp_path, baseline=None, reference={"suites": {"items": {"accuracy": [0.86, 0.9], "basis": basis}}})
    for name, value in header.items():
        setattr(run.header, name, value)
    verdicts = run.add("items", new=wrong(errors)).verdicts()
    assert (verdicts["items"], verdicts["overall"]) == (verdict, verdict.replace("INFO", "REVIEW"))


@pytest.mark.parametrize(("thai", "verdict"), [(wrong(6, 20), "PASS"), (wrong(7, 20), "FAIL"), ("r" * 20, "FAIL")])
def test_every_subset_must_reach_the_floor(tmp_path, thai, verdict):
    rows = [row(i, mark, subset="th" if i < 20 else "es") for i, mark in enumerate(thai + "+" * 80)]
    run = Run(tmp_path, {"spot": ACCURACY | {"subset_floor": True}}, None)
    assert run.add("spot", new={"kind": "systemone", "cases": rows}).verdicts()["spot"] == verdict


@pytest.mark.parametrize(
    ("perm", "flips", "verdict"), [("random", 7, "PASS"), ("random", 8, "REVIEW"), ("reverse", 50, "INFO")]
)
def test_order_is_gated_on_net_flips_under_shuffling(tmp_path, perm, flips, verdict):
    run = Run(tmp_path, {"order": {"kind": "systemone", "permutes": ["none", "none2", perm]}})
    for name, count in {"none": 0, "none2": 2, perm: flips}.items():
        run.add("order", name, new=wrong(count), old=wrong(0))
    assert run.verdicts()["order"] == verdict


def latency(p50=100, rps=100, errors=0):
    return {"modes": {"q1": {"wall_p50": p50}}, "sweep": {"q1/w16": {"wall_p50": 1, "rps": rps, "errors": errors}}}


def contract(**case):
    return {"cases": {"one": {"status": 200} | case}}


PROBES = {"cases": [{"name": "a", "ok": True}, {"name": "b", "ok": False, "info_only": True}]}


@pytest.mark.parametrize(
    ("kind", "new", "old", "verdict"),
    [
        *(
            ("latency", latency(ms), latency(), v)
            for ms, v in {110: "PASS", 111: "REVIEW", 125: "REVIEW", 126: "FAIL"}.items()
        ),
        ("latency", latency(rps=90), latency(), "PASS"),
        ("latency", latency(rps=89), latency(), "REVIEW"),
        ("latency", latency(errors=1), None, "FAIL"),
        ("contract", contract(wrong=True), None, "FAIL"),
        ("contract", contract(status=None), None, "FAIL"),
        ("contract", contract(body="<html>"), None, "FAIL"),
        ("contract", contract(expected_status=400), contract(), "FAIL"),
        ("contract", contract(status=400), contract(), "FAIL"),
        ("contract", contract(status=400, expected_status=400), contract(), "PASS"),
        ("adapter_probes", PROBES, None, "PASS"),
        ("adapter_probes", {"cases": [{"name": "a", "ok": False}]}, None, "FAIL"),
        ("kit_compat", {"skipped": True}, None, "INFO"),
        ("kit_compat", {"counts": {"ok": 85, "unsupported": 1}}, None, "PASS"),
        ("kit_compat", {"counts": {"ok": 85, "error": 1}}, None, "FAIL"),
        ("kit_compat", {"counts": {"unsupported": 86}}, None, "FAIL"),
        ("kit_compat", {"counts": {"ok": 1, "timeout": 85}}, None, "REVIEW"),
    ],
)
def test_gates_on_the_server(tmp_path, kind, new, old, verdict):
    run = Run(tmp_path, {"it": {"kind": kind}}, old and "old").add("it", new=new, **({"old": old} if old else {}))
    assert run.verdicts()["it"] == verdict
